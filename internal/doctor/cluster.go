package doctor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/launch"
	"github.com/rgat/rgat/internal/train/settings"
)

// clusterCheck is one node's part in checking a job of several.
type clusterCheck struct {
	options Options
	out     io.Writer

	// Only node 0 has a report, from when the nodes have checked themselves until it is written.
	report atomic.Pointer[Report]
}

// run checks the nodes before it connects their devices, so that nodes that could not train together are still reported.
func (c *clusterCheck) run(ctx context.Context, cluster settings.Cluster, progress io.Writer) error {
	o := c.options
	request := settings.Request{Given: settings.ValuesOf(cluster, settings.Devices{CPUMode: o.CPUMode, Threads: o.Threads})}
	launching := launch.Options{Request: request, Progress: progress, Met: func(m job.Meeting) error { return c.checkNodes(ctx, m) }}
	_, err := launch.Do(ctx, launching, func(ctx context.Context, j *job.Job) (struct{}, error) {
		return struct{}{}, c.checkNetwork(ctx, j)
	})
	if report := c.report.Swap(nil); report != nil && ctx.Err() == nil {
		report.fail(nil, "the nodes failed the check of their collectives: %s", messageOf(err))
		return cmp.Or(report.write(c.out, o.JSON), errorOf(report.Failures))
	}
	return err
}

func (c *clusterCheck) checkNodes(ctx context.Context, m job.Meeting) error {
	o := c.options
	var lines bytes.Buffer // written at once, as a launcher mixes the nodes' output
	own := checkNode(ctx, o, &lines)
	own.Node = m.Node
	if _, err := fmt.Fprintf(o.text(c.out), "== %s\n%s", own.name(), &lines); err != nil || ctx.Err() != nil {
		return cmp.Or(err, context.Cause(ctx))
	}
	facts := []peers.Fact{peers.NewFact("--quick", o.Quick), peers.NewFact("--cpu_mode", o.CPUMode)}
	var all []Node
	for round, again := 0, true; again && round < speedRounds; round++ {
		// All nodes measure at once, as they work in a run.
		err := m.Agree(ctx, "to check its devices", facts)
		if err == nil {
			own.measureSpeed(ctx, o)
			all, err = collect(ctx, m, own)
		}
		if err == nil {
			again, err = job.Broadcast(ctx, m, func() (bool, error) { return len(slowDevices(all)) > 0, nil })
		}
		if err != nil {
			return err
		}
	}
	canConnect, err := job.Broadcast(ctx, m, func() (bool, error) {
		c.report.Store(judge(all, o))
		return !slices.ContainsFunc(all, func(n Node) bool { return n.gpus(o) != own.gpus(o) || n.hasFailedCheck() }), nil
	})
	if err != nil || canConnect {
		return err
	}
	return c.conclude(ctx, m, nil)
}

// collect gives node 0 every node's findings, which together may be too large to send to all.
func collect(ctx context.Context, m job.Meeting, own Node) ([]Node, error) {
	all := make([]Node, m.Nodes)
	var receiving sync.Mutex
	m.Receive(func(posted []byte) {
		var n Node
		if json.Unmarshal(posted, &n) == nil && n.Node > 0 && n.Node < len(all) {
			receiving.Lock()
			defer receiving.Unlock()
			all[n.Node] = n
		}
	})
	encoded, err := json.Marshal(own)
	if err = cmp.Or(err, m.Agree(ctx, "to measure its speed", nil)); err != nil {
		return nil, err
	}
	if m.Node != 0 {
		m.Post(encoded)
	}
	// A node's messages arrive in order, so its findings come before this one.
	if err := m.Agree(ctx, "to send its findings", nil); err != nil || m.Node != 0 {
		return nil, err
	}
	receiving.Lock()
	defer receiving.Unlock()
	all[0] = own
	if missing := slices.IndexFunc(all, func(n Node) bool { return len(n.Speeds) == 0 }); missing >= 0 {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("node %d has sent no findings", missing))
	}
	return slices.Clone(all), nil
}

func (c *clusterCheck) checkNetwork(ctx context.Context, j *job.Job) error {
	own, err := timeCollectives(j, c.options.Quick)
	if err != nil {
		return err
	}
	timings, err := job.FromEveryMachine(ctx, j, "to time its links", own)
	if err != nil {
		return err
	}
	return c.conclude(ctx, j.Meeting, timings)
}

// conclude has node 0 write the report before any node exits, and gives all its failures.
func (c *clusterCheck) conclude(ctx context.Context, m job.Meeting, timings []timing) error {
	failures, err := job.Broadcast(ctx, m, func() ([]string, error) {
		report := c.report.Swap(nil)
		if report == nil { // the job has been given up, and run has written it
			return nil, context.Cause(ctx)
		}
		if len(timings) > 1 {
			report.addNetwork(timings, c.options.Quick)
		}
		return report.Failures, report.write(c.out, c.options.JSON)
	})
	if err == nil { // the first node to fail ends the job, so all must have the list by then
		err = m.Agree(ctx, "to end its checks", nil)
	}
	return cmp.Or(errorOf(failures), err)
}
