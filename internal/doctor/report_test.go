package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/testkit"
)

// healthyNodes have two GPUs each.
func healthyNodes(count int) (nodes []Node) {
	for i := range count {
		n := Node{Node: i, Host: string(rune('a' + i)), NCCL: Library{Version: "2.27"}}
		for gpu := range 2 {
			uuid := fmt.Sprint("GPU-", i, gpu)
			n.VisibleGPUs, n.Speeds = append(n.VisibleGPUs, uuid), append(n.Speeds, Speed{fmt.Sprint("cuda:", gpu), 100})
			n.Inventory.GPUs = append(n.Inventory.GPUs, machine.GPU{Name: "H100", UUID: uuid, Health: machine.Health{NVLinks: 18}})
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func TestOnlyTheFaultyNodeFails(t *testing.T) {
	for want, damage := range map[string]func(*Node){
		"sees 1 of the 2 GPUs": func(n *Node) { n.VisibleGPUs, n.Speeds = n.VisibleGPUs[:1], n.Speeds[:1] },
		"far slower":           func(n *Node) { n.Speeds[1].GFLOPS = 40 },
		"0 NVLinks up":         func(n *Node) { n.Inventory.GPUs[0].Health.NVLinks, n.Inventory.GPUs[1].Health.NVLinks = 0, 0 },
		"wrong sum":            func(n *Node) { n.Checks = []Check{{Subject: "cpu", Name: "Add", Error: "wrong sum"}} },
	} {
		for count := 2; count <= 4; count++ {
			for faulty := range count {
				nodes := healthyNodes(count)
				damage(&nodes[faulty])
				r := judge(nodes, Options{})
				if r.Passed || len(r.Failures) != 1 || slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Passed == (n.Node == faulty) }) {
					t.Fatalf("with %q on node %d of %d, the failures are %q", want, faulty, count, r.Failures)
				}
				wantParts(t, r.Failures[0], want, fmt.Sprint("node ", faulty))
			}
		}
	}
}

func TestANodeWhoseLinksAreAllSlowFails(t *testing.T) {
	timings := []timing{{Links: []float64{0, 9e9, 1e9}}, {Links: []float64{9e9, 0, 1e9}}, {Links: []float64{1e9, 1e9, 0}}}
	for _, quick := range []bool{false, true} {
		r := judge(healthyNodes(3), Options{})
		if r.addNetwork(timings, quick); r.Passed != quick || r.Nodes[2].Passed != quick || !r.Nodes[0].Passed {
			t.Errorf("with --quick=%v, the failures are %q", quick, r.Failures)
		}
	}
}

func TestSmallerDifferencesAreNamedAndPass(t *testing.T) {
	nodes := healthyNodes(3)
	nodes[1].Speeds[0].GFLOPS, nodes[2].NCCL.Version = 70, "2.19"
	r := judge(nodes, Options{})
	r.addNetwork([]timing{{Links: []float64{0, 9e9, 8e9}}, {Links: []float64{9e9, 0, 7e9}}, {Links: []float64{8e9, 2e9, 0}}}, false)
	var out strings.Builder
	testkit.Check(t, r.write(&out, false))
	for _, line := range []string{
		`node 0 \(a\) - node 1 \(b\) +9.0 GB/s`, `slowest node +node 1 \(b\), at 70%`, `slowest link +node 1 \(b\) - node 2 \(c\), at 25%`,
		`warning +node 1 \(b\): cuda:0`, `NCCL's version is "2.27" on node 0, but "2.19" on node 2`, `Every check passed`,
	} {
		if !regexp.MustCompile(line).MatchString(out.String()) {
			t.Errorf("%s is not in\n%s", line, &out)
		}
	}
}
