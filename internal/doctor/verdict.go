package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/base/version"
)

const reportVersion = 1

// Report is the outcome on all nodes, as --json writes it.
type Report struct {
	Passed        bool     `json:"passed"`
	FormatVersion int      `json:"format_version"`
	Version       string   `json:"version"`
	Failures      []string `json:"failures"`
	Warnings      []string `json:"warnings"`
	Nodes         []Node   `json:"nodes"`
	// Network is nil on one node, and where the nodes could not connect.
	Network *Network `json:"network,omitempty"`
}

// Network is the speed of collectives that have given the right values.
type Network struct {
	AllReduceBytes   int     `json:"all_reduce_bytes"`
	AllReduceSeconds float64 `json:"all_reduce_seconds"`
	// Links has the slowest first.
	Links []Link `json:"links"`
}

// Link is the rate each way between two nodes, on their slowest rail.
type Link struct {
	Nodes [2]int  `json:"nodes"`
	Rate  float64 `json:"bytes_per_s"`
}

// judge finds what is wrong with the nodes, by themselves and beside each other.
func judge(nodes []Node, o Options) *Report {
	r := &Report{Passed: true, FormatVersion: reportVersion, Version: version.String(), Failures: []string{}, Warnings: []string{}, Nodes: nodes}
	for i := range nodes {
		r.judgeChecks(&nodes[i], o)
	}
	if !o.CPUMode {
		r.compareGPUs()
	}
	for _, d := range rankDevices(nodes) {
		if d.share < failingShare {
			r.fail(d.node, "it is far slower than the rest: %v", d)
		} else if d.share < warningShare {
			r.warn(d.node, "%v; every step will wait for it", d)
		}
	}
	r.compareTraits()
	return r
}

// fail takes a nil node for a failure of the whole job.
func (r *Report) fail(n *Node, format string, args ...any) {
	if r.Passed = false; n != nil {
		n.Passed = false
	}
	r.Failures = append(r.Failures, r.about(n)+fmt.Sprintf(format, args...))
}

func (r *Report) warn(n *Node, format string, args ...any) {
	r.Warnings = append(r.Warnings, r.about(n)+fmt.Sprintf(format, args...))
}

func (r *Report) about(n *Node) string {
	if n == nil || len(r.Nodes) == 1 {
		return ""
	}
	return n.name() + ": "
}

func (r *Report) judgeChecks(n *Node, o Options) {
	n.Passed = true
	for _, c := range n.Checks {
		if !c.Passed {
			r.fail(n, "%s failed the check of %s: %s", c.Subject, c.Name, c.Error)
		}
	}
	if n.gpus(o) > 0 && len(n.Inventory.GPUs) == 0 {
		r.warn(n, "NVML shows no GPU, so their health is unchecked")
	}
}

// compareGPUs fails a node that has fewer GPUs than the others, or fewer NVLinks with the same GPUs.
func (r *Report) compareGPUs() {
	best := slices.MaxFunc(r.Nodes, func(a, b Node) int {
		return cmp.Or(len(a.VisibleGPUs)-len(b.VisibleGPUs), a.nvlinks()-b.nvlinks())
	})
	for i := range r.Nodes {
		switch n := &r.Nodes[i]; {
		case len(n.VisibleGPUs) < len(best.VisibleGPUs):
			r.fail(n, "it sees %d of the %d GPUs that %s has; see nvidia-smi and CUDA_VISIBLE_DEVICES",
				len(n.VisibleGPUs), len(best.VisibleGPUs), best.name())
		case n.gpuModel() == best.gpuModel() && n.nvlinks() < best.nvlinks():
			r.fail(n, "its GPUs have %d NVLinks up, and those of %s have %d", n.nvlinks(), best.name(), best.nvlinks())
		}
	}
}

func (n *Node) nvlinks() (up int) {
	for _, uuid := range n.VisibleGPUs {
		gpu, _ := n.Inventory.Find(uuid)
		up += gpu.Health.NVLinks
	}
	return up
}

// gpuModel is empty unless NVML knows it.
func (n *Node) gpuModel() string {
	if len(n.VisibleGPUs) == 0 {
		return ""
	}
	gpu, _ := n.Inventory.Find(n.VisibleGPUs[0])
	return gpu.Name
}

// compareTraits names the first node that differs from node 0, for each thing that a job does not insist on.
func (r *Report) compareTraits() {
	for _, trait := range []struct {
		name string
		of   func(Node) string
	}{
		{"the processor", func(n Node) string { return n.Inventory.CPU }},
		{"the GPU", func(n Node) string { return n.gpuModel() }},
		{"the driver's version", func(n Node) string { return n.Inventory.Driver }},
		{"NCCL's version", func(n Node) string { return n.NCCL.Version }},
		{"the number of active InfiniBand ports", func(n Node) string {
			return fmt.Sprint(len(slices.DeleteFunc(slices.Clone(n.Inventory.InfiniBand), func(p machine.Port) bool { return !p.Active })))
		}},
	} {
		first := trait.of(r.Nodes[0])
		if other := slices.IndexFunc(r.Nodes, func(n Node) bool { return trait.of(n) != first }); other > 0 {
			r.warn(nil, "%s is %q on node 0, but %q on %s", trait.name, first, trait.of(r.Nodes[other]), r.Nodes[other].name())
		}
	}
}

// addNetwork takes each node's timings. Those of --quick mostly show latency, so they fail no node.
func (r *Report) addNetwork(timings []timing, quick bool) {
	r.Network = &Network{AllReduceBytes: timings[0].AllReduceBytes, Links: []Link{}}
	for i, t := range timings {
		r.Network.AllReduceSeconds = max(r.Network.AllReduceSeconds, t.AllReduceSeconds)
		for peer := i + 1; peer < len(timings); peer++ {
			r.Network.Links = append(r.Network.Links, Link{[2]int{i, peer}, min(t.Links[peer], timings[peer].Links[i])})
		}
	}
	slices.SortStableFunc(r.Network.Links, func(a, b Link) int { return cmp.Compare(a.Rate, b.Rate) })
	if quick || len(r.Nodes) < 3 {
		return
	}
	for i := range r.Nodes {
		var fastest float64
		var others []float64
		for _, link := range r.Network.Links {
			if slices.Contains(link.Nodes[:], i) {
				fastest = link.Rate
			} else {
				others = append(others, link.Rate)
			}
		}
		if share := fastest / others[len(others)/2]; share < failingLinkShare {
			r.fail(&r.Nodes[i], "it is far slower than the rest: its fastest link has %.0f%% of the median rate between the other nodes", 100*share)
		}
	}
}
