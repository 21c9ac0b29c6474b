package tier_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/tuning"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

// withLargeTable gives the golden graph so many bytes of journals, of which the new ones have no edges.
func withLargeTable(t *testing.T, bytes int) train.Options {
	o := goldenOptions(t, "rsage", 1)
	o.Path, o.NumTrainingProcs = testkit.CopyGolden(t), 1
	path := filepath.Join(o.Path, "mini", "processed", "journal", "node_feat.npy")
	table, err := npy.Open(path)
	testkit.Check(t, err)
	rowBytes := table.Shape[1] * table.Type.Size()
	header := npy.Header(table.Type, bytes/rowBytes, table.Shape[1])
	start := append(header, table.Data...)
	table.Close()
	testkit.Check(t, os.WriteFile(path, start, 0o600))
	testkit.Check(t, os.Truncate(path, int64(len(header)+bytes/rowBytes*rowBytes)))
	return o
}

func checkLowered(t *testing.T, o train.Options, line, tooSmall, need string) {
	t.Helper()
	losses, messages := run(t, o)
	compareLosses(t, losses, goldenLosses["rsage"][:1], 1e-5)
	if !regexp.MustCompile(line).MatchString(messages) || strings.Count(messages, "\nfeatures: ") != 1 {
		t.Errorf("the run said:\n%s", messages)
	}
	o.FeatureMemory, o.OutDir = tooSmall, t.TempDir()
	if _, err := train.Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), "--feature_memory "+tooSmall+" needs "+need) {
		t.Errorf("asked for %s, got %v", tooSmall, err)
	}
}

func TestFeaturesLargerThanGPUMemoryArePinned(t *testing.T) {
	if os.Getenv("EMULATED_GPU_COUNT") == "" {
		t.Skip("needs scripts/emulated-gpu")
	}
	t.Setenv("EMULATED_GPU_MEMORY", fmt.Sprint(128<<20))
	checkLowered(t, withLargeTable(t, 144<<20), `features: .* in pinned host memory \(\d+% of journal\); GPU memory has room for only`,
		"gpu", "144 MiB")
}

func weightsOf(t *testing.T, o train.Options, line string) []byte {
	t.Helper()
	o.OutDir = t.TempDir()
	if _, messages := run(t, o); !regexp.MustCompile(line).MatchString(messages) {
		t.Errorf("the run said:\n%s", messages)
	}
	return testkit.Must(os.ReadFile(filepath.Join(o.OutDir, "model.safetensors")))
}

func TestASplitTableAndAShardedGraphGiveTheSameWeights(t *testing.T) {
	if os.Getenv("EMULATED_GPU_COUNT") == "" {
		t.Skip("needs scripts/emulated-gpu")
	}
	o := withLargeTable(t, 96<<20)
	spreadJournals(filepath.Join(o.Path, "mini", "processed"))
	o.NumTrainingProcs, o.MaxSteps, o.FanOut, o.TrainBatchSize, o.ValidationFracWithinEpoch = 2, 2, []int{3, 2, 2}, 8, 1
	whole := weightsOf(t, o, `features: 96 MiB of fp32 in GPU memory, sharded over 2 GPUs\n(?s:.*), sampled by the GPU\n`)
	t.Setenv("EMULATED_GPU_MEMORY", fmt.Sprint(128<<20))
	o.GraphMemory = "gpu"
	if !bytes.Equal(whole, weightsOf(t, o, `\d+% of journal.* in pinned host memory \(\d+% of journal\)(?s:.*)GPU; sharded over 2 GPUs`)) {
		t.Error("the weights differ")
	}
	for _, setting := range tuning.Table {
		t.Setenv(tuning.Variable, fmt.Sprintf("%s,%s=%d", os.Getenv(tuning.Variable), setting.Name, setting.Alternatives[0]))
	}
	if !bytes.Equal(whole, weightsOf(t, o, "")) {
		t.Errorf("%s changes the weights", os.Getenv(tuning.Variable))
	}
}

// spreadJournals moves each odd journal that has edges to the table's end, so that batches read both its tiers.
func spreadJournals(folder string) {
	edgesPath := filepath.Join(folder, "paper__published__journal", "edge_index.npy")
	tablePath := filepath.Join(folder, "journal", "node_feat.npy")
	edges, table := testkit.Must(npy.Open(edgesPath)), testkit.Must(npy.Open(tablePath))
	defer edges.Close()
	defer table.Close()
	edgesFile, tableFile := testkit.Must(os.OpenFile(edgesPath, os.O_WRONLY, 0)), testkit.Must(os.OpenFile(tablePath, os.O_WRONLY, 0))
	defer edgesFile.Close()
	defer tableFile.Close()
	ids, rowBytes := slices.Clone(hostmem.As[int64](edges.Data)), int64(table.Shape[1]*table.Type.Size())
	for edge := range edges.Shape[0] {
		if journal := &ids[edge*edges.Strides[0]+edges.Strides[1]]; *journal%2 == 1 {
			row := table.Data[*journal*rowBytes:][:rowBytes]
			*journal = int64(table.Shape[0]) - *journal
			testkit.Must(tableFile.WriteAt(row, table.Offset+*journal*rowBytes))
		}
	}
	testkit.Must(edgesFile.WriteAt(hostmem.As[byte](ids), edges.Offset))
}

func TestFeaturesLargerThanAMemoryLimitStayOnDisk(t *testing.T) {
	if onGPU(t) {
		t.Skip("a GPU's memory would take them")
	}
	o := withLargeTable(t, 512<<20)
	self, err := procfs.Self()
	testkit.Check(t, err)
	status, err := self.NewStatus()
	testkit.Check(t, err)
	var before unix.Rlimit
	testkit.Check(t, unix.Getrlimit(unix.RLIMIT_DATA, &before))
	testkit.Check(t, unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: status.VmData + 400<<20, Max: before.Max}))
	defer func() { testkit.Check(t, unix.Setrlimit(unix.RLIMIT_DATA, &before)) }()
	checkLowered(t, o, `features: .*512 MiB of fp32 on disk.*; host memory has room for only`, "host", "512 MiB")
}
