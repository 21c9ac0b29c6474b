package clustertest

import (
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dist/rendezvous/rendezvoustest"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

// endless runs until something stops it.
const endless = sampled + " --max_steps 0 --epochs 99999"

func TestNodesThatDoNotFitAreRefusedOnEveryNode(t *testing.T) {
	two := cluster{nodes: 2, ranks: 1}
	refused := func(name string, c cluster, flagsOfNode1 string, message ...string) {
		t.Run(name, func(t *testing.T) { c.launch(t, t.TempDir(), sampled, "", flagsOfNode1).expect(t, 1, message...) })
	}
	with := func(paths ...string) cluster { return cluster{nodes: 2, ranks: 1, paths: paths} }
	three := cluster{nodes: 3, ranks: 1}.partitioned(t, data.PartitionOptions{})
	ours, theirs := two.partitioned(t, data.PartitionOptions{}), two.partitioned(t, data.PartitionOptions{RandomSeed: 9})
	otherSeeds := withChanged(t, "val_idx.npy", func(seeds []int64) { seeds[0] = seeds[1] })

	refused("a flag", two, "--learning_rate 0.5", `--learning_rate is "0.001" on node 0`, `"0.5" on node 1`)
	refused("one rank", two, "--node_rank 0", "two nodes have --node_rank 0")
	refused("partitions for three", with(three.paths[:2]...), "", "has 3 partitions, but --num_nodes is 2")
	refused("parts of two partitionings", with(ours.paths[0], theirs.paths[1]), "", "the partitioning is")
	refused("partitions on one node only", with(ours.paths[0], testkit.Golden()), "", "--use_partitions")
	refused("other seeds", with(testkit.Golden(), otherSeeds), "", "the validation set is")
	refused("another feature", with(testkit.Golden(), withLastFeature(t, 0.125)), "", "fos/node_feat.npy on node 1")
	refused("another label", with(testkit.Golden(), withOtherLabel(t)), "", "the checksum of the labels")
	refused("too few GPUs on one node", two, "--gpus 8", "--gpus is 8")
	refused("no data on one node", with(testkit.Golden(), t.TempDir()), "", "no data set")
}

func TestAPlaceWithoutAJobIsAWrongCall(t *testing.T) {
	for _, flag := range []string{"--node_rank=0", "--master_addr=localhost"} {
		start(t, nil, "train", "--dataset_size=mini", flag).expect(t, 2, "--num_nodes")
	}
}

func TestAPortInUseIsNamed(t *testing.T) {
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer holder.Close()
	c := cluster{nodes: 2, ranks: 1, port: holder.Addr().(*net.TCPAddr).Port}
	c.launch(t, t.TempDir(), sampled).nodes[0].expect(t, 1, fmt.Sprint("port ", c.port), "--training_pg_master_port")
}

func TestALostNodeStopsTheOthers(t *testing.T) {
	const timeout = 6 * time.Second
	c := cluster{nodes: 3, ranks: 1}.partitioned(t, data.PartitionOptions{})
	for _, loss := range []struct {
		name   string
		node   int
		signal syscall.Signal
	}{{"killed", 2, syscall.SIGKILL}, {"frozen", 1, syscall.SIGSTOP}, {"frozen master", 0, syscall.SIGSTOP}} {
		t.Run(loss.name, func(t *testing.T) {
			t.Parallel()
			j := c.launch(t, t.TempDir(), fmt.Sprint(endless, " --rpc_timeout ", timeout.Seconds()))
			j.awaitStep(t, 2)
			testkit.Check(t, j.nodes[loss.node].Process.Signal(loss.signal))
			lostAt := time.Now()
			for node, p := range j.nodes {
				if node != loss.node {
					p.expect(t, 1, fmt.Sprintf("node %d (", loss.node), "is lost")
				}
			}
			if waited := time.Since(lostAt); waited > timeout {
				t.Errorf("the others stopped after %v", waited)
			}
			if loss.signal == syscall.SIGSTOP {
				testkit.Check(t, j.nodes[loss.node].Process.Signal(syscall.SIGCONT))
				j.nodes[loss.node].expect(t, 1, "this node was itself suspended")
			}
		})
	}
}

// Slurm suspends all of a job's processes at once.
func TestNodesThatAreSuspendedTogetherGoOn(t *testing.T) {
	t.Parallel()
	j := cluster{nodes: 2, ranks: 1}.launch(t, t.TempDir(), endless+" --rpc_timeout 8")
	signal := func(signal syscall.Signal) {
		for _, p := range j.nodes {
			testkit.Check(t, p.Process.Signal(signal))
		}
	}
	j.awaitStep(t, 2)
	signal(syscall.SIGSTOP)
	time.Sleep(6100 * time.Millisecond) // longer than a node may be silent, and shorter than a collective may take
	signal(syscall.SIGCONT)
	j.awaitStep(t, len(j.losses())+20)
}

// The nodes meet, but their GPUs cannot reach each other, as behind a firewall that lets only the master's port through.
func TestGPUsThatCannotConnectStopBeforeLoading(t *testing.T) {
	needEmulator(t)
	for stage, setting := range map[string]string{"joining": "1", "first message": "2"} {
		t.Run(stage, func(t *testing.T) {
			t.Setenv("EMULATED_GPU_STALL", setting)
			t.Setenv("TMPDIR", t.TempDir())
			// With no data, a job that went on to load would fail in other words.
			cluster{nodes: 2, ranks: 1, paths: []string{t.TempDir(), t.TempDir()}}.launch(t, t.TempDir(), sampled+" --rpc_timeout 4").
				expect(t, 1, "NCCL has not reached the other ranks within 4s", "NCCL_SOCKET_IFNAME")
		})
	}
}

// Node 1 has no folder, so its weights and Adam's state can only come from node 0.
func TestKilledAndResumedEndsAsAnUnbrokenRun(t *testing.T) {
	const steps = 16
	flags := fmt.Sprint(sampled, " --ckpt_steps 2 --resume --max_steps ", steps)
	c := cluster{nodes: 2, ranks: 1}.partitioned(t, data.PartitionOptions{})
	unbroken, out := c.train(t, flags), t.TempDir()
	c.port = rendezvoustest.FreePort(t) // each restart follows a crash on the same port
	for victim, step := range []int{3, 8} {
		j := c.launch(t, out, flags+" --max_steps 9999")
		j.awaitStep(t, step)
		testkit.Check(t, j.nodes[victim].Process.Kill())
		j.nodes[victim].expect(t, -1)
		j.nodes[1-victim].expect(t, 1, fmt.Sprintf("node %d (", victim))
		if len(j.losses()) >= steps {
			flags = fmt.Sprint(flags, " --max_steps ", len(j.losses())+4)
			unbroken = c.train(t, flags)
		}
	}
	resumed := c.launch(t, out, flags).expect(t, 0)
	resumed.nodes[0].expect(t, 0, "Going on from step")
	resumed.expectLosses(t, unbroken.losses(), 0)
	resumed.expectWeightsOf(t, unbroken)
}

func TestASignalToOneNodeStopsAllWithACheckpoint(t *testing.T) {
	j := cluster{nodes: 2, ranks: 1}.launch(t, t.TempDir(), endless+" --job_token hush")
	j.awaitStep(t, 2)
	testkit.Check(t, j.nodes[1].Process.Signal(syscall.SIGTERM))
	j.nodes[1].expect(t, 128+int(syscall.SIGTERM))
	j.nodes[0].expect(t, 128+int(syscall.SIGTERM), "stopped: ", "--resume", "checkpoints", "on node 1")
	config, err := os.ReadFile(filepath.Join(j.out, "config.yaml"))
	if testkit.Check(t, err); strings.Contains(string(config), "hush") {
		t.Error("the job's token is in its config.yaml")
	}
}

func TestANaNOnAnotherNodeIsNamed(t *testing.T) {
	refuseLastFeature(t, float32(math.NaN()), "--in_memory 0", "holds NaN")
}

func TestAnOutlierOnAnotherNodeRefusesFP8(t *testing.T) {
	refuseLastFeature(t, 1e6, "--feature_dtype fp8", "reaches 1e+06, which overflows fp8")
}

// withChanged returns a copy of the golden graph with a change in one file.
func withChanged[T hostmem.Number](t *testing.T, name string, change func(values []T)) string {
	path := testkit.CopyGolden(t)
	file := filepath.Join(dataset.Folder(path, "mini"), name)
	stored, err := npy.Open(file)
	testkit.Check(t, err)
	defer stored.Close()
	values := slices.Clone(hostmem.As[T](stored.Data))
	change(values)
	testkit.Check(t, npy.Save(file, stored.Type, values, stored.Shape...))
	return path
}

func withLastFeature(t *testing.T, value float32) string {
	return withChanged(t, "fos/node_feat.npy", func(values []float32) { values[len(values)-1] = value })
}

func withOtherLabel(t *testing.T) string {
	return withChanged(t, "paper/node_label.npy", func(labels []int64) { labels[1] = (labels[1] + 1) % 7 })
}

// refuseLastFeature puts a value in a row of the second of two nodes, and expects both to name that row.
func refuseLastFeature(t *testing.T, value float32, flags, message string) {
	path := withLastFeature(t, value)
	table := testkit.Must(npy.Open(filepath.Join(dataset.Folder(path, "mini"), "fos", "node_feat.npy")))
	defer table.Close()
	cluster{nodes: 2, ranks: 1, paths: []string{path, path}}.launch(t, t.TempDir(), mini+" --fan_out=-1,-1,-1 "+flags).
		expect(t, 1, fmt.Sprintf("fos row %d %s", table.Shape[0]-1, message))
}

func TestTheGlobalBatchHoldsWhenARunIsResumedOnOtherNodes(t *testing.T) {
	const flags = mini + " --fan_out=-1,-1,-1 --dropout 0 --epochs 99 --ckpt_steps 1 --resume --max_steps "
	unbroken, out := cluster{nodes: 1, ranks: 1}.train(t, flags+"6 --global_batch_size 12"), t.TempDir()
	cluster{nodes: 2, ranks: 1}.launch(t, out, flags+"2 --global_batch_size 12").expect(t, 0)
	cluster{nodes: 3, ranks: 1}.launch(t, out, flags+"4").expect(t, 0, "Global batch: 12.")
	cluster{nodes: 1, ranks: 1}.launch(t, out, flags+"6").expect(t, 0, "Global batch: 12.").expectLosses(t, unbroken.losses(), 1e-3)
}
