package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/monitor"
)

const (
	// A device fails below failingShare of the others' median rate, and gets a warning below warningShare.
	failingShare = 0.5
	warningShare = 0.75
	// failingLinkShare is lower, since links through more switches are slower by design.
	failingLinkShare = 0.25
	// speedRounds is the most measurements that are made while a device seems too slow. Each device's best counts.
	speedRounds = 3
)

// Speed is a device's sustained rate of matrix multiplication.
type Speed struct {
	Device string  `json:"device"`
	GFLOPS float64 `json:"gflop_per_s"`
}

// measureSpeed loads all the devices that a run would train on at once. It reads the GPUs' health meanwhile,
// since throttling shows only under load.
func (n *Node) measureSpeed(ctx context.Context, o Options) {
	if ctx.Err() != nil {
		return
	}
	stretch, devices, precision := 3*time.Second, candidates(o, n.gpus(o)), "fp32"
	if o.Quick {
		stretch = time.Second / 2
	}
	if n.gpus(o) > 0 {
		devices, precision = devices[1:], "bf16"
	}
	speeds, failures := make([]Speed, len(devices)), make([]error, len(devices))
	var loading sync.WaitGroup
	for i, c := range devices {
		loading.Go(func() { speeds[i], failures[i] = c.speed(precision, stretch) })
	}
	if n.gpus(o) > 0 {
		time.Sleep(stretch)
		n.checkHealth(machine.Inspect().NVIDIA)
	}
	loading.Wait()
	for i, earlier := range n.Speeds {
		speeds[i].GFLOPS = max(speeds[i].GFLOPS, earlier.GFLOPS)
	}
	n.Speeds = speeds
	if check := newCheck("the node", "speed", errors.Join(failures...)); !check.Passed && !slices.Contains(n.Checks, check) {
		n.Checks = append(n.Checks, check)
	}
}

func (c candidate) speed(precision string, stretch time.Duration) (s Speed, err error) {
	s.Device = c.name
	d, err := c.open(precision)
	if err != nil {
		return s, err
	}
	defer d.Close()
	q, err := d.NewQueue()
	if err != nil {
		return s, err
	}
	defer q.Close()
	s.Device = d.Info().Name
	s.GFLOPS, err = device.SustainedRate(d, q, stretch)
	return s, err
}

// ranked is a device, with its rate as a share of the median of all the others.
type ranked struct {
	node *Node
	Speed
	share float64
}

func (r ranked) String() string {
	return fmt.Sprintf("%s multiplies matrices at %.0f GFLOP/s, %.0f%% of the other devices' median", r.Device, r.GFLOPS, 100*r.share)
}

// rankDevices puts the slowest first. A single device has no rank.
func rankDevices(nodes []Node) (devices []ranked) {
	var rates []float64
	for i := range nodes {
		for _, speed := range nodes[i].Speeds {
			if speed.GFLOPS > 0 { // otherwise its check has failed
				devices, rates = append(devices, ranked{node: &nodes[i], Speed: speed}), append(rates, speed.GFLOPS)
			}
		}
	}
	if len(devices) < 2 {
		return nil
	}
	for i, others := range monitor.MediansOfOthers(rates) {
		devices[i].share = rates[i] / others
	}
	slices.SortStableFunc(devices, func(a, b ranked) int { return cmp.Compare(a.share, b.share) })
	return devices
}

func slowDevices(nodes []Node) []ranked {
	return slices.DeleteFunc(rankDevices(nodes), func(r ranked) bool { return r.share >= failingShare })
}
