package auto

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
)

// A trial's small model cannot keep many cores busy, so the trials that are likely to follow it start beside it. They do not
// know yet what score they must reach. Once they do, their history is cut where they would have given up: no choice changes.

// trialThreads is the least that a trial gets beside others.
const trialThreads = 4

// trialAhead is a trial that runs in the background.
type trialAhead struct {
	spec settings.Spec
	seen history
	done chan struct{}
	err  error
}

// result tries settings, with some of those that are likely to follow.
func (c *search) result(ctx context.Context, s settings.Settings, likely []settings.Settings) (result, error) {
	isThis := func(t *trialAhead) bool { return settings.Compare(t.spec, s.Spec) == nil }
	if !slices.ContainsFunc(c.ahead, isThis) {
		c.dropAhead()
		c.startAhead(ctx, append([]settings.Settings{s}, likely...))
	}
	if i := slices.IndexFunc(c.ahead, isThis); i >= 0 {
		t := c.ahead[i]
		t.seen.toReach.Store(c.toReach())
		if <-t.done; t.err == nil {
			return t.seen.result(), nil
		}
		c.dropAhead() // alone it may have the memory, or give up before its fault; or else its error ends the job
	}
	return c.try(ctx, s)
}

// startAhead starts as many of the trials as the threads and half the free memory allow, unless that is only one.
func (c *search) startAhead(ctx context.Context, trials []settings.Settings) {
	threads := c.job.ThreadsPerRank()
	if threads < 2*trialThreads || c.job.WorldSize() > 1 || !c.job.DeviceInfo().Synchronous || trials[0].SampleBuffer != "" {
		return
	}
	var chosen []settings.Settings
	for free := hostmem.Available() / 2; len(trials) > 0 && len(chosen) < threads/trialThreads; trials = trials[1:] {
		if c.isTried(trials[0]) {
			continue
		}
		if free -= c.data.StepBytes(trials[0]); free < 0 {
			break
		}
		chosen = append(chosen, trials[0])
	}
	for i := 0; i < len(chosen) && len(chosen) > 1; i++ {
		s, t := c.shortened(chosen[i]), &trialAhead{spec: chosen[i].Spec, done: make(chan struct{})}
		s.Threads, t.seen.metric = threads/len(chosen), c.metric
		c.ahead = append(c.ahead, t)
		go func() {
			defer close(t.done)
			t.err = mapfault.Try(func() error { return c.tryBeside(ctx, s, &t.seen) })
		}()
	}
}

// tryBeside has a device of its own, and its failure does not end the job.
func (c *search) tryBeside(ctx context.Context, s settings.Settings, seen *history) error {
	var opened undo.Stack
	defer opened.Run()
	d, err := cpu.Open(s.Precision, s.Threads)
	if err != nil {
		return err
	}
	opened.AddCloser(d)
	state, err := replica.StateFrom(replica.Origin{}, s, c.data)
	if err != nil {
		return err
	}
	rank := c.job.Ranks[0]
	rank.Device, rank.Loading = d, d
	r, err := replica.Open(replica.Options{Job: c.job.With(s).Quiet(), Data: c.data}, rank, state.Weights, &opened)
	if err != nil {
		return err
	}
	return seen.train(ctx, r, state)
}

var errDropped = errors.New("the trial is no longer wanted")

// dropAhead ends the trials in the background.
func (c *search) dropAhead() {
	for _, t := range c.ahead {
		t.seen.dropped.Store(true)
	}
	for _, t := range c.ahead {
		<-t.done
	}
	if c.ahead != nil {
		c.ahead = nil
		debug.FreeOSMemory()
	}
}
