package plan_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/plan"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
)

// shipped plans a config for the GPUs in its name, such as full-8xh100.yaml, and 2 TiB of host memory.
// With split, it runs from partitions on at least two nodes, where half of the GPUs sample.
func shipped(t *testing.T, path string, split bool) (plan.Run, plan.Hardware) {
	t.Helper()
	_, name, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), ".yaml"), "x")
	gpu, known := plan.FindGPUModel(name)
	if !known {
		t.Fatalf("%s names no known GPU", path)
	}
	given := testkit.Must(rundir.ParseConfig(bytes.NewReader(testkit.Must(os.ReadFile(path))))).Values
	given["path"], given["use_partitions"] = t.TempDir(), strconv.FormatBool(split)
	s := testkit.Must(settings.Request{Given: given}.Resolve(settings.Base{}, settings.Hardware{HasGPU: true, Machines: 1, Processes: 1}))
	shape := load.Shape{Nodes: max(s.NumNodes, 1), Ranks: s.NumTrainingProcs}
	if split {
		shape = load.Shape{Nodes: max(s.NumNodes, 2), Ranks: s.NumTrainingProcs / 2, Split: true}
	}
	survey := testkit.Must(load.NewSurvey(t.Context(), s, shape.Nodes, logging.To(nil)))
	return survey.Run(s, shape), plan.Hardware{GPUMemory: gpu.Memory, HostMemory: 2 << 40, GPUModel: &gpu}
}

func TestWhereIGBHFullGoes(t *testing.T) {
	all := []string{"graph", "paper", "author", "fos", "institute", "journal", "conference"}
	for config, inGPU := range map[string][]string{
		"full-8xh100.yaml": {"graph", "paper"}, "full-8xa100.yaml": {"graph"}, "full-8xb200.yaml": all, "full-64xh100.yaml": all, "full-512xh100.yaml": all,
	} {
		run, hardware := shipped(t, testkit.Path("configs", config), false)
		report := testkit.Must(run.Report(hardware))
		for _, table := range all {
			if shares := report.Placement[table]; !report.Fits || shares.Disk > 0 || slices.Contains(inGPU, table) && shares.GPU != 1 {
				t.Errorf("%s, for %s:\n%v", config, table, report)
			}
		}
	}
}
