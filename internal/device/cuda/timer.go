//go:build gpu

package cuda

// #include "libraries.h"
import "C"

import (
	"errors"
	"time"
)

// timer holds a pair of events for each of the last few stretches. The host is at most two steps ahead of the GPU.
type timer struct {
	stretches [4]stretch
	// Those from read to stopped have been given to the GPU, but not yet counted.
	read, stopped int
	// The driver writes this, which as a local variable would be an allocation.
	milliseconds C.float
}

type stretch struct{ start, stop C.CUevent }

func (t *timer) stretch(number int) *stretch { return &t.stretches[number%len(t.stretches)] }

// StartTimer implements device.Timer.
func (q *Queue) StartTimer() {
	t := &q.timer
	t.read = max(t.read, t.stopped+1-len(t.stretches)) // a stretch that was not read in time is lost
	q.recordTime(&t.stretch(t.stopped).start)
}

// StopTimer implements device.Timer.
func (q *Queue) StopTimer() {
	q.recordTime(&q.timer.stretch(q.timer.stopped).stop)
	q.timer.stopped++
}

func (q *Queue) recordTime(event *C.CUevent) {
	q.submit("recording the time", func() error {
		if *event == nil {
			var made C.CUevent
			if err := driverError(C.cuEventCreate(&made, C.CU_EVENT_DEFAULT)); err != nil {
				return err
			}
			*event = made
		}
		return driverError(C.cuEventRecord(*event, q.cStream()))
	})
}

// Timed implements device.Timer.
func (q *Queue) Timed() (spent time.Duration) {
	t := &q.timer
	// This also ends the capture of a graph, during which no event may be queried.
	q.submit("reading the time", func() error {
		for ; t.read < t.stopped; t.read++ {
			s := t.stretch(t.read)
			switch status := C.cuEventElapsedTime(&t.milliseconds, s.start, s.stop); status {
			case C.CUDA_SUCCESS:
				spent += time.Duration(float64(t.milliseconds) * float64(time.Millisecond))
			case C.CUDA_ERROR_NOT_READY:
				return nil
			default:
				return driverError(status)
			}
		}
		return nil
	})
	return spent
}

// close needs the context.
func (t *timer) close() (err error) {
	for _, s := range t.stretches {
		for _, event := range []C.CUevent{s.start, s.stop} {
			if event != nil {
				err = errors.Join(err, driverError(C.cuEventDestroy(event)))
			}
		}
	}
	return err
}
