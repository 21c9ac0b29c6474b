package clustertest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/dist/gloo"
	"github.com/rgat/rgat/internal/dist/rendezvous/rendezvoustest"
	"github.com/rgat/rgat/internal/doctor"
	"github.com/rgat/rgat/internal/testkit"
)

// doctors starts one for each text of flags.
func doctors(t *testing.T, ofNode ...string) (nodes []*process) {
	gpus := visibleGPUs()
	if len(gpus) == 0 && gloo.Load() != nil || len(gpus) > 0 && len(gpus) < len(ofNode) {
		t.Skip("this needs Gloo, or a GPU for each node")
	}
	port := rendezvoustest.FreePort(t)
	for node, flags := range ofNode {
		var env []string
		if len(gpus) > 0 {
			env = []string{"CUDA_VISIBLE_DEVICES=" + gpus[node]}
		}
		const call = "doctor --quick --threads 1 --precision fp32 --num_nodes %d --node_rank %d --training_pg_master_port %d %s"
		nodes = append(nodes, start(t, env, strings.Fields(fmt.Sprintf(call, len(ofNode), node, port, flags))...))
	}
	return nodes
}

func TestDoctorChecksACluster(t *testing.T) {
	nodes := doctors(t, "", "", "")
	nodes[0].expect(t, 0, "cluster: 3 nodes", "slowest node", "slowest link", "Every check passed.")
	nodes[1].expect(t, 0, "== node 1")
	nodes[2].expect(t, 0, "== node 2")
	if said := nodes[0].output.String(); strings.Count(said, "B/s\n") != 3 || strings.Contains(said, " 0 B/s") {
		t.Errorf("three links are not timed:\n%s", said)
	}
}

func TestDoctorReportsEveryNodeWhenOneFails(t *testing.T) {
	nodes := doctors(t, "--json", "--gpus 8")
	nodes[0].expect(t, 1, "node 1 (", "--gpus is 8")
	nodes[1].expect(t, 1, "\nprocessor", "--gpus is 8")
	var report doctor.Report
	said := nodes[0].output.String()
	testkit.Check(t, json.NewDecoder(strings.NewReader(said[strings.Index(said, "{"):])).Decode(&report))
	if report.Passed || len(report.Nodes) != 2 || !report.Nodes[0].Passed || report.Nodes[1].Passed || report.Nodes[1].Inventory.Memory == 0 {
		t.Errorf("the report is\n%s", said)
	}
}
