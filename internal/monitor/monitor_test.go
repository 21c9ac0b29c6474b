package monitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/dist/rendezvous"
	rt "github.com/rgat/rgat/internal/dist/rendezvous/rendezvoustest"
	"github.com/rgat/rgat/internal/testkit"
)

// watch runs a job of two ranks on each node, of which node 0 alone has options. In each step, rank r's forward
// pass counts r+1 seconds. Rank 0 then inspects the last interval.
func watch(t *testing.T, nodes, steps int, o Options, inspect func(*Monitor, Interval)) {
	t.Helper()
	testkit.Check(t, errors.Join(rt.Run(t, rt.Nodes(t, nodes), func(job *rendezvous.Job) error {
		var own Options
		if job.Node == 0 {
			own = o
		}
		m, err := Open(t.Context(), job.Group(), 2, own)
		if err != nil {
			return err
		}
		for _, rank := range []int{2*job.Node + 1, 2 * job.Node} {
			w := m.Stopwatch(rank)
			w.Begin()
			for range steps {
				w.Lap(WaitingForBatch)
				w.Add(Forward, time.Now(), time.Duration(rank+1)*time.Second)
			}
			interval, err := w.Report(true)
			if err != nil {
				return err
			}
			if rank == 0 {
				inspect(m, interval)
			}
		}
		return m.Close()
	})...))
}

func TestEveryRanksTimesReachNode0(t *testing.T) {
	watch(t, 3, 2, Options{}, func(_ *Monitor, interval Interval) {
		if got := timesIn(interval.Ranks, Forward); !slices.Equal(got, []float64{2, 4, 6, 8, 10, 12}) {
			t.Errorf("got %v", got)
		}
		if s := interval.Straggler; interval.Slowest != 5 || s == nil || s.Node != 2 {
			t.Errorf("the slowest is rank %d, and the straggler %v", interval.Slowest, s)
		}
	})
}

func TestTheTimelineOfALongRunHoldsTheSameFewStepsOfEveryRank(t *testing.T) {
	const steps = 50_000
	path := filepath.Join(t.TempDir(), "new", "timeline.json")
	watch(t, 2, steps, Options{Timeline: path}, func(*Monitor, Interval) {})
	var file struct {
		TraceEvents []struct {
			Name string
			PID  int
			Args struct{ Step int }
		}
	}
	testkit.Check(t, json.Unmarshal(testkit.Must(os.ReadFile(path)), &file))
	kept := make([][]int, 4)
	for _, event := range file.TraceEvents {
		if event.Name == "forward" {
			kept[event.PID] = append(kept[event.PID], event.Args.Step)
		}
	}
	for rank, own := range kept {
		if len(own) > mostBlocks*blockSteps || !slices.Equal(own, kept[0]) || own[0] != 1 || own[len(own)-1] < steps*9/10 {
			t.Errorf("rank %d has the steps %v", rank, own)
		}
	}
}

func TestATraceIsBoundedWhateverItIsGiven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		trace, loads := newTrace(rapid.IntRange(100, 5000).Draw(t, "world")), rapid.IntRange(0, 100).Draw(t, "loads")
		for step := range rapid.IntRange(1, 500).Draw(t, "steps") {
			for range loads {
				trace.add(span{Stage: Loading, Step: step + 1})
			}
			if len(trace.spans) > trace.blocks*blockSteps*mostSpans {
				t.Fatalf("%d spans after step %d", len(trace.spans), step)
			}
		}
	})
}

func TestMetricsAreServedInAFormThatPrometheusAccepts(t *testing.T) {
	watch(t, 1, 1, Options{MetricsAddr: "127.0.0.1:0"}, func(m *Monitor, _ Interval) {
		m.Metrics.Stepped(32, 0.5, 1.25)
		response := testkit.Must(http.Get(fmt.Sprintf("http://%s/metrics", m.Metrics.Address())))
		defer response.Body.Close()
		text := string(testkit.Must(io.ReadAll(response.Body)))
		if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
			t.Errorf("the linter says %v, %v", problems, err)
		}
		for _, line := range []string{"rgat_steps_total 1\n", "rgat_loss 1.25\n", `rgat_stage_seconds_total{rank="1",stage="forward"} 2` + "\n"} {
			if !strings.Contains(text, line) {
				t.Errorf("%q is missing from:\n%s", line, text)
			}
		}
	})
}

func TestAnOutputThatCannotBeOpenedStopsEveryNodeAtOnce(t *testing.T) {
	for flag, o := range map[string]Options{"--timeline": {Timeline: t.TempDir()}, "--metrics_addr": {MetricsAddr: "127.0.0.1"}} {
		for node, err := range rt.Run(t, rt.Nodes(t, 2), func(job *rendezvous.Job) error {
			_, err := Open(t.Context(), job.Group(), 1, o)
			return err
		}) {
			if err == nil || !strings.Contains(err.Error(), flag) {
				t.Errorf("%s on node %d: got %v", flag, node, err)
			}
		}
	}
}
