package model

// wave is convolutions of one layer that go through each stage together. The host takes one at a time, which keeps
// its rows in the cache. A Grouper takes many, and then needs one launch for each stage.
type wave []convolution

// A wave's edges bound the memory that it works in. A layer of the benchmark's batch trains as one wave.
// Evaluation keeps nothing beyond a wave, and takes less, as its batches are often larger.
const (
	trainingWaveEdges   = 4 << 20
	evaluationWaveEdges = 1 << 20
)

// nextWave splits the first wave off.
func (m *Model) nextWave(convolutions []convolution) (w wave, rest []convolution) {
	most := evaluationWaveEdges
	if m.training {
		most = trainingWaveEdges
	}
	count, edges := 1, convolutions[0].attention.Block.Src.Len
	for m.grouper != nil && count < len(convolutions) {
		edges += convolutions[count].attention.Block.Src.Len
		if edges > most {
			break
		}
		count++
	}
	return convolutions[:count], convolutions[count:]
}

func (w wave) forward(m *Model) {
	w.firstTile()
	w.each((*convolution).takeOutput)
	mark := m.arena.Mark()
	w.together(m, (*convolution).prepare)
	w.each((*convolution).projectSources)
	w.each((*convolution).projectDestinations)
	for more := true; more; more = w.nextTile() {
		w.together(m, (*convolution).attend)
		w.each((*convolution).projectSums)
	}
	if !m.training {
		m.arena.Release(mark)
	}
}

func (w wave) backward(m *Model) {
	w.firstTile()
	w.each((*convolution).takeInputGradients)
	mark := m.arena.Mark()
	w.together(m, (*convolution).prepareBackward)
	for more := true; more; more = w.nextTile() {
		w.each((*convolution).projectSumsBackward)
		w.together(m, (*convolution).attendBackward)
		w.each((*convolution).addWeightGradient)
	}
	w.firstTile()
	if m.Kind.Attends {
		w.each((*convolution).projectDestinationsBackward)
		// Both folds add to one weight's gradient, so they cannot be in one group.
		w.together(m, (*convolution).foldDstBackward)
		w.together(m, (*convolution).foldSrcBackward)
	}
	m.arena.Release(mark)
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
