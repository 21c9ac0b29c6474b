package clustertest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
)

func TestNode0AloneAsksForTheOutputsOfAllRanks(t *testing.T) {
	timeline := filepath.Join(t.TempDir(), "timeline.json")
	j := cluster{nodes: 2, ranks: 2}.train(t, sampled+" --validation_frac_within_epoch 0.01", "--log_format json --metrics_addr 127.0.0.1:0 --timeline "+timeline)
	var file struct {
		TraceEvents []struct {
			Name string
			PID  int
		}
	}
	testkit.Check(t, json.Unmarshal(testkit.Must(os.ReadFile(timeline)), &file))
	steps := map[int]int{}
	for _, event := range file.TraceEvents {
		if event.Name == "backward" {
			steps[event.PID]++
		}
	}
	for rank := range 4 {
		if steps[rank] != len(j.losses()) {
			t.Errorf("the timeline has %v of %d steps", steps, len(j.losses()))
		}
	}
	evaluation := testkit.Must(rundir.ReadMetrics(j.out))[1]
	if len(evaluation.RankSeconds) != 4 || evaluation.SlowestRank == nil || evaluation.RankSeconds[3]["loading"] == 0 {
		t.Errorf("the first evaluation has %+v", evaluation.RankTimes)
	}
}

func TestAPausedNodeIsNamedOnTheTerminalAndInTheReport(t *testing.T) {
	j := cluster{nodes: 3, ranks: 1}.launch(t, t.TempDir(), endless+" --validation_frac_within_epoch 0.01")
	j.awaitStep(t, 1)
	isNamed := func() bool {
		return strings.Contains(string(testkit.Must(os.ReadFile(filepath.Join(j.out, rundir.MetricsFile)))), `"straggler":{"rank":2`)
	}
	for pauses := 0; !isNamed() && pauses < 300; pauses++ {
		testkit.Check(t, j.nodes[2].Process.Signal(syscall.SIGSTOP))
		time.Sleep(400 * time.Millisecond)
		testkit.Check(t, j.nodes[2].Process.Signal(syscall.SIGCONT))
		time.Sleep(100 * time.Millisecond)
	}
	testkit.Check(t, j.nodes[0].Process.Signal(syscall.SIGTERM))
	j.expect(t, 143).nodes[0].expect(t, 143, "warning: node 2 (", "is a straggler: it was paused")
	page := filepath.Join(t.TempDir(), "report.html")
	start(t, nil, "report", j.out, "--output", page).expect(t, 0)
	if !strings.Contains(string(testkit.Must(os.ReadFile(page))), "Straggler: node 2 (") {
		t.Error("the report does not name the node")
	}
}
