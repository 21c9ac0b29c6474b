package trainer

import (
	"math"

	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
)

// position is how far a run has come.
type position struct {
	rundir.Progress
	// next is the number of the next batch. It equals Step unless the batch size changed at a checkpoint.
	next int
	// end is the number of the batch after the last.
	end      int
	schedule loader.Schedule
}

// epochAfter is the reference's measure of progress after so many batches.
func (p *position) epochAfter(batches int) float64 {
	return float64(batches) / float64(p.schedule.PerEpoch())
}

func (p *position) epoch() float64 { return p.epochAfter(p.next) }

func (p *position) endsEpoch() bool { return p.next%p.schedule.PerEpoch() == 0 }

func (p *position) seedsBefore(batch int) int64 {
	return int64(epochsBefore(p.schedule, batch)*float64(len(p.schedule.Seeds)) + 0.5)
}

// epochsBefore is the share of the seeds that comes before a batch, counting on through the epochs.
func epochsBefore(s loader.Schedule, batch int) float64 {
	return float64(batch/s.PerEpoch()) + float64(batch%s.PerEpoch()*s.GlobalBatch())/float64(len(s.Seeds))
}

// batchAt is the reverse of epochsBefore. With another batch size it repeats a few seeds rather than skip any.
func batchAt(s loader.Schedule, epochs float64) int {
	whole, share := math.Modf(min(max(epochs, 0), settings.MaxEpochs))
	return int(whole)*s.PerEpoch() + int(math.Round(share*float64(len(s.Seeds))))/s.GlobalBatch()
}
