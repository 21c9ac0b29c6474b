package bench

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/tuning"
	"github.com/rgat/rgat/internal/prepare/synthetic"
	"github.com/rgat/rgat/internal/testkit"
)

// These rates are assumed for a slow machine with an H100 and 8 cores. None was measured on one.
const (
	startSeconds, connectSeconds = 1.5, 5.0 // of a process; of NCCL, for several GPUs
	// A core of a cloud machine generates 0.5 GB of features or 20 million edges a second, and sorts as many edges.
	generatedBytes, generatedEdges = 8 * 0.4e9, 8 * 10e6
	writtenBytes, pinnedBytes      = 0.15e9, 10e9
	// A seed of IGBH-Full is expected to read so many rows, and the steps keep at most so much of a GPU.
	rowsPerSeed, stepBytes = 2205, 40 << 30
)

// gatheredBytes is the rate at which a step reads rows from each tier. In GPU memory the step's own time is the limit.
var gatheredBytes = map[string]float64{"gpu": 140e9, "pinned": 32e9, "host": 8e9, "disk": 2e9}

// checkedMachine estimates the commands of scripts/gpu-check from the bytes that they move.
type checkedMachine struct {
	gpus, gpuBytes int
	// written has the graphs of `rgat generate`, by name.
	written map[string]synthetic.Graph
}

// commandLine is the words of a command.
type commandLine []string

// text is the last value of a flag.
func (c commandLine) text(flag, otherwise string) string {
	for i := len(c) - 2; i >= 0; i-- {
		if c[i] == flag {
			return c[i+1]
		}
	}
	return otherwise
}

func (c commandLine) number(flag string, otherwise float64) float64 {
	return testkit.Must(strconv.ParseFloat(c.text(flag, fmt.Sprint(otherwise)), 64))
}

func (c commandLine) graph(papersFlag string) synthetic.Graph {
	featureType, _ := dtype.Parse(c.text("--feature_dtype", "fp32"))
	return synthetic.Graph{
		Papers: int(c.number(papersFlag, 0)), Width: int(c.number("--dim", synthetic.DefaultWidth)), Classes: 2,
		FeatureType: featureType, ValidationFraction: synthetic.DefaultValidationFraction,
	}
}

func counts(g synthetic.Graph, addReverse bool) (nodes, edges, rowBytes float64) {
	schema, byRelation := g.Schema(addReverse)
	for _, t := range schema.Types {
		nodes += float64(t.Count)
	}
	for _, count := range byRelation {
		edges += float64(count)
	}
	return nodes, edges, float64(g.Width * g.FeatureType.Size())
}

func (m *checkedMachine) seconds(c commandLine) float64 {
	switch {
	case c.text("-test.bench", "") != "":
		return linkSeconds(c)
	case c[0] != "bin/rgat":
		return startSeconds
	case c[1] == "generate":
		m.written[c.text("--dataset_size", "")] = c.graph("--papers")
		nodes, edges, rowBytes := counts(c.graph("--papers"), false)
		return (nodes*rowBytes + 16*edges) / writtenBytes
	}
	seconds := startSeconds
	if m.gpus > 1 && c.text("--num_training_procs", "") != "1" {
		seconds += connectSeconds
	}
	g, isWritten := m.written[c.text("--dataset_size", "")]
	if !isWritten {
		g = c.graph("--synthetic")
	}
	if g.Papers == 0 {
		return seconds // a graph of a few hundred nodes
	}
	nodes, edges, rowBytes := counts(g, true)
	seconds += edges / generatedEdges
	if c[1] == "sample" {
		return seconds
	}
	if !isWritten {
		seconds += nodes * rowBytes / generatedBytes
	}
	shares := map[string]float64{c.text("--feature_memory", ""): 1}
	if shares[""] > 0 {
		inGPU := min(1, (float64(m.gpuBytes-stepBytes)-4*edges)/(nodes*rowBytes))
		shares = map[string]float64{"gpu": inGPU, "pinned": 1 - inGPU}
	}
	seconds += shares["pinned"] * nodes * rowBytes / pinnedBytes
	gathered := batchesOf(c, g) * min(nodes, rowsPerSeed*c.number("--train_batch_size", 1024)) * rowBytes
	for tier, share := range shares {
		seconds += share * gathered / gatheredBytes[tier]
	}
	return seconds
}

// batchesOf counts the batches whose rows a command gathers.
func batchesOf(c commandLine, g synthetic.Graph) float64 {
	if c[1] == "bench" {
		length := Length{Steps: int(c.number("--steps", 0)), Repeats: int(c.number("--repeats", 3))}
		return float64(modelLoops*length.batches() + Length{loadingFactor * length.Steps, length.Repeats}.batches())
	}
	train, validation := g.Seeds()
	steps, batch := c.number("--max_steps", 0), c.number("--train_batch_size", 1024)
	evaluations := math.Ceil(steps * batch / (c.number("--validation_frac_within_epoch", 0.05) * float64(train)))
	return steps + evaluations*math.Ceil(float64(validation)/batch)
}

// linkSeconds is for BenchmarkLink of package cuda, which pins 64 GB and fetches at most 1.7 GB at a time.
func linkSeconds(c commandLine) float64 {
	loops := 1 + testkit.Must(strconv.Atoi(strings.TrimSuffix(c.text("-test.benchtime", ""), "x")))
	fetches := 2
	for _, setting := range tuning.Table {
		fetches += len(setting.Alternatives)
	}
	return startSeconds + 64e9/pinnedBytes + float64(loops*fetches)*1.7e9/gatheredBytes["pinned"]
}

// dryRun returns the lines of `gpu-check --dry_run`.
func (m *checkedMachine) dryRun(t *testing.T) []string {
	script := exec.CommandContext(t.Context(), testkit.Path("scripts", "gpu-check"), "--dry_run", "--work", t.TempDir())
	script.Env = append(os.Environ(), "EMULATED_GPU_COUNT=", fmt.Sprint("EMULATED_GPU_MEMORY=", m.gpuBytes),
		"CUDA_VISIBLE_DEVICES="+"0,1,2,3,4,5,6,7"[:2*m.gpus-1])
	return strings.Split(strings.TrimSpace(string(testkit.Must(script.Output()))), "\n")
}

func TestGPUCheckMovesNoMoreBytesThanItsTimeAllows(t *testing.T) {
	for name, m := range map[string]*checkedMachine{
		"H100": {gpus: 1, gpuBytes: 80 << 30}, "8 H100s": {gpus: 8, gpuBytes: 80 << 30},
		"H200": {gpus: 1, gpuBytes: 140 << 30}, "8 B200s": {gpus: 8, gpuBytes: 180 << 30},
	} {
		t.Run(name, func(t *testing.T) {
			m.written = map[string]synthetic.Graph{}
			allowed, needed, stage := map[string]float64{}, map[string]float64{}, ""
			for _, line := range m.dryRun(t) {
				c := commandLine(strings.Fields(line))
				switch {
				case line[0] != ' ':
					stage = strings.TrimSuffix(c[0], ":")
					allowed[stage] = testkit.Must(strconv.ParseFloat(c[1], 64))
				case c.text("--node_rank", "0") == "0": // the other node runs at the same time
					needed[stage] += m.seconds(c)
				}
			}
			if needed["fill"] < 10 || needed["link"] < 10 {
				t.Fatalf("the dry run's commands were not understood: %v", needed)
			}
			shares := 0.0
			for stage, share := range allowed {
				t.Logf("%s: %.0f of %.0f s", stage, needed[stage], share)
				if needed[stage] > share {
					t.Errorf("%s needs %.0f s, and has %.0f", stage, needed[stage], share)
				}
				if stage != "all" {
					shares += share
				}
			}
			if shares > allowed["all"] {
				t.Errorf("the stages have %.0f s, and the whole check %.0f", shares, allowed["all"])
			}
		})
	}
}

// This stage once had 45 s for 2.4 TB.
func TestGPUChecksEstimateRefusesThreeLongRepeatsFromPinnedMemory(t *testing.T) {
	c := strings.Fields("bin/rgat bench train --synthetic 4000000 --feature_dtype fp16 --steps 20 --feature_memory pinned")
	if seconds := (&checkedMachine{gpus: 1}).seconds(c); seconds < 2.4e12/gatheredBytes["pinned"] {
		t.Errorf("the estimate is only %.0f s", seconds)
	}
}
