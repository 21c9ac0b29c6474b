// Package monitor shows where a run's time goes: it times each rank's stages, brings them to node 0, names a
// straggler, writes the timeline and serves Prometheus. It adds no collective and no wait to a step.
package monitor

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/dist/peers"
)

// Options are node 0's outputs. Those of other nodes are ignored.
type Options struct {
	// Timeline is the path of a file in Chrome's trace event format.
	Timeline string
	// MetricsAddr is where Prometheus scrapes, as HOST:PORT.
	MetricsAddr string
}

// Monitor is one node's part of watching a run.
type Monitor struct {
	// Metrics is nil unless this node serves them. Its methods may be called all the same.
	Metrics *Metrics

	job     peers.Group
	host    string
	watches []*Stopwatch
	// began is the timeline's zero, a moment that the nodes share to within the network's latency.
	began    time.Time
	stop     context.CancelFunc
	watching sync.WaitGroup

	// Only node 0 has these.
	inbox    []chan report // by rank
	hosts    []string      // by rank
	detector detector
	traces   []*trace // by rank
	timeline string
}

// report is what one rank has counted since its last one.
type report struct {
	Rank    int
	Host    string
	Seconds Seconds
	Spans   []span
}

// Open must be called on every node, each with as many ranks. An output that cannot be opened fails here, before any data is read.
func Open(ctx context.Context, job peers.Group, ranks int, o Options) (_ *Monitor, err error) {
	m, world := &Monitor{job: job}, ranks*job.Nodes
	m.host, _ = os.Hostname() // only for messages
	if job.Node == 0 {
		if err := m.openOutputs(world, o); err != nil {
			return nil, err
		}
	}
	timeline, err := job.Broadcast(ctx, "to open its outputs", []byte(o.Timeline))
	if err != nil {
		m.Metrics.close()
		return nil, err
	}
	m.began = time.Now()
	for i := range ranks {
		w := &Stopwatch{monitor: m, rank: job.Node*ranks + i}
		if len(timeline) > 0 {
			w.trace = newTrace(world)
		}
		m.watches = append(m.watches, w)
	}
	watching, stop := context.WithCancel(job.Life())
	if m.stop = stop; job.Nodes > 1 {
		m.watching.Go(func() { m.watchForPauses(watching) })
	}
	return m, nil
}

func (m *Monitor) openOutputs(world int, o Options) (err error) {
	if m.timeline = o.Timeline; o.Timeline != "" {
		if err := checkTimelinePath(o.Timeline); err != nil {
			return fmt.Errorf("--timeline: %w", err)
		}
	}
	m.hosts = make([]string, world)
	for range world {
		// A rank cannot take a step without rank 0, so it is ahead by an evaluation's report and the last one at most.
		m.inbox, m.traces = append(m.inbox, make(chan report, 2)), append(m.traces, newTrace(world))
	}
	m.job.Receive(func(posted []byte) {
		var r report
		if gob.NewDecoder(bytes.NewReader(posted)).Decode(&r) == nil && r.Rank >= 0 && r.Rank < world {
			select {
			case m.inbox[r.Rank] <- r:
			default:
			}
		}
	})
	if o.MetricsAddr != "" {
		m.Metrics, err = serveMetrics(o.MetricsAddr, world)
	}
	return err
}

// Stopwatch returns that of one of this node's ranks, by its number in the whole job. Without a monitor, it returns one that reports to nobody.
func (m *Monitor) Stopwatch(rank int) *Stopwatch {
	if m == nil {
		return &Stopwatch{}
	}
	return m.watches[rank%len(m.watches)]
}

// watchForPauses counts the time in which this process is stopped, swapped out or denied a processor. Such a pause
// falls into whatever stage a rank is in, even one in which it waits, so the stages alone would not show it.
func (m *Monitor) watchForPauses(ctx context.Context) {
	// Go's scheduler may keep a goroutine waiting for 20 ms while all threads compute.
	const period, shortestPause = 10 * time.Millisecond, 25 * time.Millisecond
	for ctx.Err() == nil {
		due := time.Now().Add(period)
		time.Sleep(period)
		if late := time.Since(due); late > shortestPause {
			for _, w := range m.watches {
				w.Add(Paused, due, late)
			}
		}
	}
}

// Begin starts the first lap. What overlapped the loading of the data is forgotten.
func (w *Stopwatch) Begin() {
	w.Reset()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.recent = Seconds{}
}

// Interval is all ranks' times between two reports.
type Interval struct {
	Ranks []Seconds
	// Slowest is the rank whose own work exceeds the others' by the most, however little that is.
	Slowest int
	// Straggler is set when one is first found.
	Straggler *Straggler
}

// Report must be called by every rank at the same points of the run, the last time with isLast. It sends the rank's
// times to node 0. Rank 0 waits for all of them and gets the interval; the other ranks get none, and do not wait.
func (w *Stopwatch) Report(isLast bool) (Interval, error) {
	m := w.monitor
	if m == nil {
		return Interval{}, nil
	}
	r := w.drain()
	if m.job.Node != 0 {
		var encoded bytes.Buffer
		err := gob.NewEncoder(&encoded).Encode(r)
		m.job.Post(encoded.Bytes())
		return Interval{}, err
	}
	if m.inbox[w.rank] <- r; w.rank != 0 {
		return Interval{}, nil
	}
	return m.collect(isLast)
}

func (m *Monitor) collect(isLast bool) (interval Interval, err error) {
	for _, inbox := range m.inbox {
		select {
		case r := <-inbox:
			m.keep(r)
			interval.Ranks = append(interval.Ranks, r.Seconds)
		case <-m.job.Life().Done():
			return Interval{}, context.Cause(m.job.Life())
		}
	}
	interval.Slowest = slowest(interval.Ranks).Rank
	if found, isNew := m.detector.observe(interval.Ranks, len(m.watches), isLast); isNew {
		found.Host = m.hosts[found.Rank]
		interval.Straggler = &found
	}
	m.Metrics.interval(interval)
	return interval, nil
}

func (m *Monitor) keep(r report) {
	m.hosts[r.Rank] = r.Host
	for _, s := range r.Spans {
		m.traces[r.Rank].add(s)
	}
}

// Close writes the timeline, also of a run that has failed, and stops serving.
func (m *Monitor) Close() error {
	m.stop()
	m.watching.Wait()
	defer m.Metrics.close()
	if m.timeline == "" {
		return nil
	}
	for _, w := range m.watches {
		m.keep(w.drain())
	}
	if len(m.traces[0].spans) == 0 { // no step was taken, so the file of an earlier start stays
		return nil
	}
	err := checkTimelinePath(m.timeline) // the run may have taken the name since
	if err == nil {
		err = atomicfile.Write(m.timeline, m.writeTimeline)
	}
	if err != nil {
		return fmt.Errorf("--timeline: %w", err)
	}
	return nil
}
