package loader

import "github.com/rgat/rgat/internal/base/philox"

// Schedule says which seeds a rank gets in which batch. Every rank knows the global order and takes
// its slice of each global batch, so all take the same number of steps. Batches are numbered on
// through the epochs.
type Schedule struct {
	Seeds []int32
	// BatchSize is per rank.
	BatchSize, Rank, World int
	RandomSeed             int64
	// Training and Evaluating each shuffle every epoch. With neither, the seeds come in order.
	Training, Evaluating bool
	// EveryRank replaces Rank: batch step × World + rank is that rank's batch of that step.
	EveryRank bool
	// OneKey samples every batch of every rank with the same key.
	OneKey bool
	// Groups is that of device.Request, for seeds that are one batch and come in order.
	Groups []int32
}

// turn returns whose batch one is, and of which step.
func (s Schedule) turn(index int) (step, rank int) {
	if s.EveryRank {
		return index / s.World, index % s.World
	}
	return index, s.Rank
}

// GlobalBatch is the size of a whole batch over all ranks.
func (s Schedule) GlobalBatch() int { return s.BatchSize * s.World }

// PerEpoch counts an epoch's batches, with the last short one.
func (s Schedule) PerEpoch() int { return (len(s.Seeds) + s.GlobalBatch() - 1) / s.GlobalBatch() }

// Global is the size over all ranks of the step that a batch belongs to.
func (s Schedule) Global(index int) int {
	step, _ := s.turn(index)
	return min(s.GlobalBatch(), len(s.Seeds)-step%s.PerEpoch()*s.GlobalBatch())
}

// Slice returns the rank's seeds for a batch, reusing room, and the size of the global batch.
// A short global batch is split evenly, which may leave a rank no seeds.
func (s Schedule) Slice(index int, room []int32) (seeds []int32, global int) {
	step, rank := s.turn(index)
	first, global := step%s.PerEpoch()*s.GlobalBatch(), s.Global(index)
	order, seeds := philox.New(s.RandomSeed, philox.Shuffle, step/s.PerEpoch(), 0), room[:0]
	for i := first + global*rank/s.World; i < first+global*(rank+1)/s.World; i++ {
		place := i
		if s.Training || s.Evaluating {
			place = order.Permute(i, len(s.Seeds))
		}
		seeds = append(seeds, s.Seeds[place])
	}
	return seeds, global
}

// First is the place of a batch's first seed in the Order of its epoch.
func (s Schedule) First(index int) int {
	step, rank := s.turn(index)
	return step%s.PerEpoch()*s.GlobalBatch() + s.Global(index)*rank/s.World
}

// Order returns the seeds of all ranks, as they come in an epoch.
func (s Schedule) Order(epoch int) []int32 {
	s.BatchSize, s.Rank, s.World = len(s.Seeds), 0, 1
	seeds, _ := s.Slice(epoch, make([]int32, 0, len(s.Seeds)))
	return seeds
}

// Key is what the rank samples a batch with.
func (s Schedule) Key(index int) philox.Key {
	step, rank := s.turn(index)
	if s.OneKey {
		step, rank = 0, 0
	}
	if s.Training {
		return philox.New(s.RandomSeed, philox.Sample, step, rank)
	}
	return philox.New(s.RandomSeed, philox.Validate, step, rank)
}
