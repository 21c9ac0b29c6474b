package train_test

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/device/cpu"
)

func TestBFloat16OnACPUStaysNearFloat32AndSaysWhereItGainsNothing(t *testing.T) {
	exact := unbrokenRun(t, goldenOptions(t, "rgat"))
	var said strings.Builder
	rounded := exact
	rounded.Precision, rounded.Progress = "bf16", &said
	rounded = unbrokenRun(t, rounded)
	want, _ := readMetrics(t, exact)
	got, _ := readMetrics(t, rounded)
	for i := range want {
		if distance := math.Abs(got[i].Loss - want[i].Loss); distance == 0 || distance > 0.01 {
			t.Errorf("the loss of step %d is %v in bf16, and %v in fp32", i+1, got[i].Loss, want[i].Loss)
		}
	}
	if strings.Contains(said.String(), "gains nothing") == cpu.HasBFloat16() {
		t.Errorf("the processor has bf16: %t; the run said:\n%s", cpu.HasBFloat16(), &said)
	}
}

func TestABFloat16RunResumesToTheSameBitsOnOtherThreads(t *testing.T) {
	o := miniOptions(t)
	o.Precision, o.TrainBatchSize, o.Resume, o.Threads = "bf16", 30, true, 1
	want := unbrokenRun(t, o)
	o.OutDir = t.TempDir()
	if _, stopped := runUntil(t, o, "validation accuracy", 2); !stopped {
		t.Fatal("the run was not stopped")
	}
	o.Threads = 3
	mustRun(t, o)
	requireSameRun(t, o, want)
	if !bytes.Contains(runFile(t, o, "config.yaml"), []byte("\nprecision: bf16")) {
		t.Error("config.yaml leaves the precision out")
	}
}
