package bench

import (
	"time"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/loader"
)

// Estimate is what a step's task times say of more cores. The public train.Scaling describes its fields.
type Estimate struct {
	Cores   int     `json:"cores"`
	SpeedUp float64 `json:"speed_up"`

	OneCoreMillis float64 `json:"one_core_ms"`
	StepMillis    float64 `json:"step_ms"`
	WorkMillis    float64 `json:"work_ms"`
	SerialMillis  float64 `json:"serial_ms"`
	Regions       float64 `json:"regions"`
	Tasks         float64 `json:"tasks"`
	Steps         int     `json:"steps"`
}

// estimatingTime is about how long one thread works on the batches of an estimate, unless each takes longer.
const estimatingTime = 500 * time.Millisecond

// estimate takes the same batches twice on one thread: cut as for one core, and as for many. Finer tasks cost more
// work, which so counts against the speed-up. The loader works beside the steps, and is left out.
func (l *loops) estimate(q device.Queue, cores int, step func(*loader.Batch) error) (*Estimate, error) {
	rehearse := func(threads, batches int) (records []*parallel.Record, err error) {
		same := *l
		_, err = same.run(batches, func(batch *loader.Batch) (err error) {
			records = append(records, cpu.Rehearse(q, threads, func() { err = step(batch) }))
			return err
		})
		return records, err
	}
	warmUp, err := rehearse(cores, 1) // which touches the memory that more relations at once need
	if err != nil {
		return nil, err
	}
	l.next++
	steps := max(l.length.Repeats, min(l.length.Steps*l.length.Repeats, int(estimatingTime/(1+warmUp[0].Totals().Work))))
	alone, err := rehearse(1, steps)
	if err != nil {
		return nil, err
	}
	together, err := rehearse(cores, steps)
	if err != nil {
		return nil, err
	}
	l.next += steps

	median := func(of func(step int) float64) float64 {
		values := make(measurement, steps)
		for i := range values {
			values[i] = of(i)
		}
		return values.median()
	}
	e := &Estimate{
		Cores: cores, Steps: steps,
		OneCoreMillis: median(func(i int) float64 { return millis(alone[i].Totals().Work) }),
		StepMillis:    median(func(i int) float64 { return millis(together[i].Estimate()) }),
		WorkMillis:    median(func(i int) float64 { return millis(together[i].Totals().Work) }),
		SerialMillis:  median(func(i int) float64 { return millis(together[i].Totals().Serial) }),
		Regions:       median(func(i int) float64 { return float64(together[i].Totals().Regions) }),
		Tasks:         median(func(i int) float64 { return float64(together[i].Totals().Tasks) }),
	}
	// Where the finer tasks happened to take less time, that is noise and no gain.
	e.SpeedUp = min(e.OneCoreMillis, e.WorkMillis) / e.StepMillis
	return e, nil
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
