package plan

import (
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/tuning"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/loader/sample"
	"github.com/rgat/rgat/internal/model"
)

// rehearsal is one rank's real loader, model and optimiser, on batches that have counts but no content.
// Its devices must not compute: they are dry, or in tests emulated and idle.
type rehearsal struct {
	job    *Job
	parts  *standIns
	loader *loader.Loader
	queue  device.Queue
	// The rest is absent where batches are only loaded.
	model  *model.Model
	adam   *model.Adam
	totals device.Buffer
}

func (j *Job) newRehearsal(training, loading device.Device, copied []bool, opened *undo.Stack) (*rehearsal, error) {
	tuned, err := tuning.Read()
	if err != nil {
		return nil, err
	}
	parts := loader.Options{Device: loading, Label: func(int32) int32 { return 0 }}
	for queue, d := range map[*device.Queue]device.Device{&parts.Consumer: training, &parts.SamplerQueue: loading, &parts.Queue: loading} {
		if *queue, err = d.NewQueue(); err != nil {
			return nil, err
		}
		opened.AddCloser(*queue)
	}
	if training != loading {
		parts.ConsumerDevice = training
	}
	if j.Nodes > 1 && j.onGPUs() {
		parts.Ahead = tuned.BatchesAhead
	}
	r := &rehearsal{job: j, queue: parts.Consumer, parts: j.newStandIns(parts, copied, tuned.ExchangePieces)}
	opened.AddCloser(r.parts)
	parts.Sampler, parts.Gatherer = r.parts, r.parts
	r.loader = loader.New(parts)
	opened.AddCloser(r.loader)
	if j.Model.Classes == 0 || j.Rows == nil {
		return r, nil
	}
	if r.model, err = model.New(training, r.queue, j.Model); err != nil {
		return nil, err
	}
	opened.Add(r.model.Close)
	if r.totals, err = training.Alloc(device.Local, 8); err != nil {
		return nil, err
	}
	opened.Add(func() { training.Free(r.totals) })
	r.adam, err = model.NewAdam(r.model, 0)
	return r, err
}

// run takes so many steps, or evaluates so many batches. If after is set, it follows each.
func (r *rehearsal) run(seeds, batches int, training bool, after func(index int) error) error {
	stream, err := r.loader.Stream(loader.Schedule{Seeds: make([]int32, seeds), BatchSize: seeds, World: 1, Training: training}, loader.Buffering{})
	if err != nil {
		return err
	}
	for batch, err := range stream.Batches(0, batches) {
		if err == nil && r.model != nil {
			err = r.step(batch, training)
		}
		if err == nil && after != nil {
			err = after(batch.Index)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rehearsal) step(batch *loader.Batch, training bool) error {
	r.model.Loss(r.model.Forward(&batch.Batch, model.Pass{Training: training}), 1, r.totals)
	if training {
		r.model.Backward(func(int) {})
		r.adam.Step()
	}
	return r.queue.Sync()
}

// standIns is the sampler and the gatherer of a rehearsal. The real ones need data and other machines to learn their counts.
type standIns struct {
	job    *Job
	copied []bool
	pieces int
	// next gives the counts of the next batch of so many seeds.
	next func(seeds int) device.Subgraph

	sampling, fetching, questions, handing *device.Arena
	outboxes                               []*device.Arena
	// arenas has all of those.
	arenas []*device.Arena
}

func (j *Job) newStandIns(parts loader.Options, copied []bool, pieces int) *standIns {
	s := &standIns{job: j, copied: copied, pieces: pieces}
	arena := func(q device.Queue) *device.Arena {
		s.arenas = append(s.arenas, device.NewArena(parts.Device, q, device.Local))
		return s.arenas[len(s.arenas)-1]
	}
	s.sampling, s.fetching, s.questions, s.handing = arena(parts.SamplerQueue), arena(parts.Queue), arena(parts.Queue), arena(parts.Queue)
	for range min(pieces, 2) {
		s.outboxes = append(s.outboxes, arena(parts.Queue))
	}
	return s
}

func workIn(arena *device.Arena, bytes int) {
	arena.Reset()
	arena.Alloc(bytes)
}

const (
	// hostSamplerBytes is for each edge, over the batches that the host samples side by side, with the slack of Go's heap.
	hostSamplerBytes = 100
	// questionBytes is for each node that another machine is asked for: five lists of ids and places.
	questionBytes = 20
)

// Sample implements device.Sampler.
func (s *standIns) Sample(requests []device.Request, into []device.Subgraph, arena *device.Arena) error {
	j := s.job
	for i := range into {
		counts := s.next(len(requests[i].Seeds))
		// A GPU's sampler allocates list by list.
		sample.CopyCounts(&into[i], &counts)
		for list := range sample.Lists(&into[i]) {
			*list = arena.Ints(list.Len)
		}
		switch {
		case !j.onGPUs():
			edges := 0
			for _, block := range counts.Blocks {
				edges += block.Src.Len
			}
			workIn(s.sampling, hostSamplerBytes*edges)
		case !j.HostSamples:
			workIn(s.sampling, cuda.SamplerScratch(device.Sampling{Schema: j.Schema, FanOut: j.FanOut}, &counts, j.Partitioned))
		}
		if j.Split { // the lists are packed for the other GPU, with as many again by source
			workIn(s.handing, 2*sample.Bytes(&counts))
		}
	}
	return nil
}

// WorkBytes implements device.Sampler.
func (s *standIns) WorkBytes() int { return s.sampling.Used() }

// Gather implements feature.Gatherer.
func (s *standIns) Gather(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) error {
	j, ids, mostIDs := s.job, 0, 0
	before := arena.Used()
	for t, format := range j.Rows {
		count := nodes[t].IDs.Len
		if !s.copied[t] {
			rows[t] = device.Buffer{}.Matrix(format.Type, 0, format.Cols).Take(nodes[t].IDs)
			continue
		}
		ids, mostIDs = ids+count, max(mostIDs, count)
		rows[t] = arena.Matrix(format.Type, count, format.Cols)
		if j.Nodes > 1 { // the rows arrive by owner, and a list puts them in order
			rows[t] = rows[t].Take(arena.Ints(count))
		}
	}
	gathered := arena.Used() - before
	s.widen(rows, nodes, arena)
	if j.onGPUs() && ids > 0 {
		workIn(s.fetching, cuda.FetchScratch(mostIDs))
	}
	if j.Nodes > 1 { // a rank serves as many rows as it asks for
		workIn(s.questions, questionBytes*ids)
		for _, outbox := range s.outboxes {
			workIn(outbox, gathered/j.Nodes*(j.Nodes-1)/s.pieces)
		}
	}
	return nil
}

// widen gives the rows the form in which the model reads them: sparse on the CPU, or joined with derived features.
func (s *standIns) widen(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) {
	for t, nodeType := range s.job.Model.Schema.Types {
		switch {
		case nodeType.Sparse && !s.job.onGPUs():
			rows[t] = new(device.SparseRows).Take(nodes[t].IDs, nodeType.Width)
		case nodeType.Width > rows[t].Cols:
			rows[t] = arena.Matrix(dtype.Float32, rows[t].Rows, nodeType.Width)
		}
	}
}

// Close frees the scratch memory.
func (s *standIns) Close() error {
	for _, arena := range s.arenas {
		arena.Close()
	}
	return nil
}
