package trainer

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/loader"
)

func TestAResumedRunSkipsNoSeedAndRepeatsLessThanABatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seeds := make([]int32, rapid.IntRange(1, 5000).Draw(t, "seeds"))
		schedule := func(name string) loader.Schedule {
			return loader.Schedule{Seeds: seeds, BatchSize: rapid.IntRange(1, 99).Draw(t, name), World: rapid.IntRange(1, 9).Draw(t, "ranks")}
		}
		before, after := position{schedule: schedule("batch before")}, position{schedule: schedule("batch after")}
		batch := rapid.IntRange(0, 100_000).Draw(t, "batches done")
		epochs := epochsBefore(before.schedule, batch)
		if same := batchAt(before.schedule, epochs); same != batch {
			t.Fatalf("with the same batch size, it goes on at batch %d", same)
		}
		repeated := before.seedsBefore(batch) - after.seedsBefore(batchAt(after.schedule, epochs))
		if repeated < 0 || repeated >= int64(after.schedule.GlobalBatch()) {
			t.Fatalf("it repeats %d seeds", repeated)
		}
	})
}
