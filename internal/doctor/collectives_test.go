package doctor

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/dist/nccl"
	"github.com/rgat/rgat/internal/testkit"
)

func TestCollectivesPass(t *testing.T) {
	gpus, _ := cuda.Count()
	if _, err := nccl.Load(); err != nil || gpus == 0 {
		t.Skip("this needs NCCL and a GPU")
	}
	for _, count := range []int{1, gpus} {
		var out strings.Builder
		if checks := checkNCCL(t.Context(), count, ncclPatience, &out); !checks[0].Passed {
			t.Error(checks)
		}
		wantParts(t, out.String(), "collectives       ok")
	}
}

// A stalled NCCL keeps its threads and locks for good, so each stall has a process of its own.
func TestAStalledNCCLIsReported(t *testing.T) {
	if os.Getenv("EMULATED_GPU_COUNT") == "" {
		t.Skip("needs scripts/emulated-gpu")
	}
	if os.Getenv("EMULATED_GPU_STALL") != "" {
		if checkNCCL(t.Context(), testkit.Must(cuda.Count()), 300*time.Millisecond, os.Stdout)[0].Passed {
			t.Error("the check passed")
		}
		return
	}
	for _, stage := range []string{"1", "2"} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=20s")
		child.Env = append(os.Environ(), "EMULATED_GPU_STALL="+stage)
		output, err := child.CombinedOutput()
		if err != nil {
			t.Errorf("stage %s: %v", stage, err)
		}
		wantParts(t, string(output), "collectives       FAILED", "within")
	}
}
