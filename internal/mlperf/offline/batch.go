package offline

import (
	"math"

	"github.com/rgat/rgat/internal/device"
)

// largestBatch keeps a batch's lists far below their limits, and a test's last batch short beside its 600 s.
const largestBatch = 8192

// ChooseBatchSize sets the size, before the predictors are opened. Unless one is given it takes a large one, as
// the samples of a batch share the rows that their neighbourhoods have in common.
func (s *System) ChooseBatchSize() (err error) {
	sized := s.Model.Job.Settings()
	if !sized.IsGiven("val_batch_size") {
		if sized.ValBatchSize, err = s.affordableBatch(); err != nil {
			return err
		}
	}
	// With more than all seeds, a batch would hold one twice and do much of its work once.
	sized.ValBatchSize = min(sized.ValBatchSize, len(s.Seeds))
	s.Model.Job = s.Model.Job.With(sized)
	return nil
}

// affordableBatch doubles the default for at most a quarter of the spare memory, as mapped features need the page cache.
func (s *System) affordableBatch() (int, error) {
	ranks, free := s.Model.Job.Ranks, math.MaxInt
	for _, rank := range ranks {
		available, err := device.AvailableToEach(rank.Loading, len(ranks))
		if err != nil {
			return 0, err
		}
		free = min(free, available)
	}
	larger := s.Model.Job.Settings()
	size, least := larger.ValBatchSize, s.Model.Data.StepBytes(larger)
	for size < largestBatch && ranks[0].Loading == ranks[0].Device { // the estimate leaves out a second GPU
		larger.ValBatchSize = 2 * size
		if s.Model.Data.StepBytes(larger)-least > (free-least)/4 {
			break
		}
		size = larger.ValBatchSize
	}
	return size, nil
}
