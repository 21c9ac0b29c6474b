package doctor

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/device/devicetest"
	"github.com/rgat/rgat/internal/dist/gloo"
	"github.com/rgat/rgat/internal/dist/nccl"
)

// Node is what one machine has found.
type Node struct {
	Node      int               `json:"node"`
	Host      string            `json:"host"`
	Passed    bool              `json:"passed"`
	Inventory machine.Inventory `json:"inventory"`
	// VisibleGPUs are the UUIDs of those that CUDA shows. NoGPU says why there is none.
	VisibleGPUs []string `json:"visible_gpus"`
	NoGPU       string   `json:"no_gpu,omitempty"`
	NCCL        Library  `json:"nccl"`
	Gloo        Library  `json:"gloo"`
	Threads     int      `json:"threads"`
	// Kernels is the CPU's set of kernels, as RGAT_KERNELS names it.
	Kernels string  `json:"kernels"`
	Checks  []Check `json:"checks"`
	// Speeds has one for each device that a run would train on.
	Speeds []Speed `json:"speeds"`
}

// Library is one that rgat loads at run time.
type Library struct {
	Version string `json:"version,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Check is the outcome of one test of a device, or of the driver.
type Check struct {
	Subject string  `json:"subject"`
	Name    string  `json:"name"`
	Passed  bool    `json:"passed"`
	Seconds float64 `json:"seconds,omitempty"`
	Error   string  `json:"error,omitempty"`
}

func newCheck(subject, name string, err error) Check {
	return Check{Subject: subject, Name: name, Passed: err == nil, Error: messageOf(err)}
}

func (c Check) write(out io.Writer) {
	if c.Passed {
		fmt.Fprintf(out, "  %-17s ok %6.2fs\n", c.Name, c.Seconds)
	} else {
		fmt.Fprintf(out, "  %-17s FAILED, %s\n", c.Name, c.Error)
	}
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return strings.ReplaceAll(err.Error(), "\n", " ")
}

func (n *Node) name() string { return fmt.Sprintf("node %d (%s)", n.Node, n.Host) }

// gpus counts those that are checked.
func (n *Node) gpus(o Options) int {
	if o.CPUMode {
		return 0
	}
	return len(n.VisibleGPUs)
}

// checkNode describes the machine and checks each device by itself, writing as it goes.
func checkNode(ctx context.Context, o Options, out io.Writer) Node {
	uuids, whyNone := cuda.UUIDs()
	n := Node{
		Inventory: machine.Inspect(), VisibleGPUs: append([]string{}, uuids...), NoGPU: messageOf(whyNone),
		Gloo: Library{Error: messageOf(gloo.Load())}, Threads: parallel.Threads(o.Threads),
	}
	n.Kernels, _ = cpu.Kernels()
	n.Host, _ = os.Hostname() // only for the report
	if version, err := nccl.Load(); err == nil {
		n.NCCL.Version = fmt.Sprint(version)
	} else {
		n.NCCL.Error = messageOf(err)
	}
	n.describe(out)
	if !o.CPUMode {
		n.Checks = []Check{newCheck("the node", "GPUs", cuda.Require(o.GPUs, len(uuids), whyNone))}
		n.checkHealth(n.Inventory.NVIDIA)
	}
	suite := slices.Concat(devicetest.Operations(), devicetest.Model())
	n.Checks = append(n.Checks, checkDevices(ctx, o, candidates(o, n.gpus(o)), suite, out)...)
	return n
}

// checkHealth adds the faults that NVML reports of the visible GPUs. One that was noted before is not added again.
func (n *Node) checkHealth(driver machine.NVIDIA) {
	add := func(c Check) {
		if !slices.Contains(n.Checks, c) {
			n.Checks = append(n.Checks, c)
		}
	}
	for _, fault := range driver.Unreachable {
		add(Check{Subject: "the node", Name: "health", Error: fault})
	}
	for i, gpu := range driver.GPUs {
		if !slices.Contains(n.VisibleGPUs, gpu.UUID) {
			continue
		}
		passed := Check{Subject: fmt.Sprintf("GPU %d (%s)", i, gpu.UUID), Name: "health", Passed: true}
		for _, fault := range driver.Faults(gpu) {
			add(Check{Subject: passed.Subject, Name: passed.Name, Error: fault})
		}
		if slices.ContainsFunc(n.Checks, func(c Check) bool { return c.Subject == passed.Subject && !c.Passed }) {
			n.Checks = slices.DeleteFunc(n.Checks, func(c Check) bool { return c == passed })
		} else {
			add(passed)
		}
	}
}

func (n *Node) hasFailedCheck() bool {
	return slices.ContainsFunc(n.Checks, func(c Check) bool { return !c.Passed })
}
