// Package dist owns what ranks do together once their machines have met: collectives, and reaching
// the graph and the features that live on other machines.
package dist

import "github.com/rgat/rgat/internal/device"

// Communicator is one rank's end of a group of ranks. Every rank must make the same calls in the same
// order, one at a time. A call is ordered on its queue, and may return before its work is done.
type Communicator interface {
	Rank() int
	Size() int
	// AllReduce replaces float32 values with their sum over the ranks. Every rank gets the same bits,
	// and so does every run with the same ranks.
	AllReduce(q device.Queue, floats device.Buffer) error
	// AllToAll delivers send[r] of this rank into receive[Rank()] of rank r. Their sizes must agree.
	// The slices may hold several such rounds, one after another. On GPUs, each that is not empty costs a launch.
	AllToAll(q device.Queue, receive, send []device.Buffer) error
}

// alone is the communicator of a world of one.
type alone struct{}

func (alone) Rank() int { return 0 }

func (alone) Size() int { return 1 }

func (alone) AllReduce(device.Queue, device.Buffer) error { return nil }

func (alone) AllToAll(q device.Queue, receive, send []device.Buffer) error {
	for round := range send {
		q.Transfer(receive[round], send[round])
	}
	return nil
}
