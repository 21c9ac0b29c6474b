package model

// wave is convolutions of one layer that are worked on together. A Grouper takes them through each stage together, and so
// needs one launch for each. A Forker runs them side by side. One thread takes one at a time, which keeps its rows in the cache.
type wave []convolution

// A wave's edges bound the memory that it works in. On a GPU, a layer of the benchmark's batch trains as one wave.
// Evaluation keeps nothing beyond a wave, and takes less, as its batches are often larger.
const (
	trainingWaveEdges   = 4 << 20
	evaluationWaveEdges = 1 << 20
	// helperWaveEdges are for each of a Forker's threads but the first.
	helperWaveEdges = 1 << 15
)

// nextWave splits the first wave off.
func (m *Model) nextWave(convolutions []convolution) (w wave, rest []convolution) {
	most := evaluationWaveEdges
	if m.training {
		most = trainingWaveEdges
	}
	if m.forker != nil {
		most = min(most, (m.forker.Threads()-1)*helperWaveEdges)
	}
	count, edges := 1, convolutions[0].attention.Block.Src.Len
	for (m.grouper != nil || m.forker != nil) && count < len(convolutions) {
		edges += convolutions[count].attention.Block.Src.Len
		if edges > most {
			break
		}
		count++
	}
	return convolutions[:count], convolutions[count:]
}

func (w wave) forward(m *Model) {
	w.begin(m)
	w.each((*convolution).takeOutput)
	mark := m.arena.Mark()
	w.run(m, wave.forwardStages)
	if !m.training {
		m.arena.Release(mark)
	}
}

func (w wave) backward(m *Model) {
	w.begin(m)
	w.each((*convolution).takeInputGradients)
	mark := m.arena.Mark()
	w.run(m, wave.backwardStages)
	m.arena.Release(mark)
}

func (w wave) begin(m *Model) {
	for i := range w {
		w[i].model = m
	}
	w.firstTile()
}

func (w wave) run(m *Model, stages func(wave, *Model)) {
	w.dealTurns(m)
	m.split(0, len(w), func(m *Model, first, end int) {
		part := w[first:end]
		part.begin(m)
		part.each((*convolution).takeTurns)
		stages(part, m)
	})
}

func (w wave) forwardStages(m *Model) {
	w.together(m, (*convolution).prepare)
	w.each((*convolution).projectSources)
	w.each((*convolution).projectDestinations)
	for more := true; more; more = w.nextTile() {
		w.together(m, (*convolution).attend)
		w.each((*convolution).projectSums)
		w.each((*convolution).endDstTurn)
	}
}

func (w wave) backwardStages(m *Model) {
	w.together(m, (*convolution).prepareBackward)
	for more := true; more; more = w.nextTile() {
		w.each((*convolution).projectSumsBackward)
		w.together(m, (*convolution).attendBackward)
		w.each((*convolution).endDstTurn)
		w.each((*convolution).projectSourcesBackward)
		w.each((*convolution).endSrcTurn)
		w.each((*convolution).addWeightGradient)
	}
	w.firstTile()
	if m.Kind.Attends {
		w.each((*convolution).projectDestinationsBackward)
		// Both folds add to one weight's gradient, so they cannot be in one group.
		w.together(m, (*convolution).foldDstBackward)
		w.together(m, (*convolution).foldSrcBackward)
	}
}

// each runs a stage for the convolutions that have destinations in their tile.
func (w wave) each(stage func(*convolution)) {
	for i := range w {
		if c := &w[i]; c.attention.From < c.attention.To {
			stage(c)
		}
	}
}

func (w wave) together(m *Model, stage func(*convolution)) {
	m.beginGroup()
	w.each(stage)
	m.endGroup()
}

func (w wave) firstTile() {
	for i := range w {
		w[i].moveTile(0)
	}
}

func (w wave) nextTile() (more bool) {
	for i := range w {
		a := &w[i].attention
		w[i].moveTile(a.To)
		more = more || a.From < a.To
	}
	return more
}
