package rendezvous

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/testkit"
)

var noFlags Flags

// variables reads "A=1 B=2"; a later value wins.
func variables(text string) func(string) string {
	values := map[string]string{}
	for field := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(field, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

const (
	torchrun = "TORCHELASTIC_RUN_ID=7 TORCHELASTIC_USE_AGENT_STORE=True WORLD_SIZE=16 RANK=9 GROUP_WORLD_SIZE=2 GROUP_RANK=1 MASTER_ADDR=a MASTER_PORT=29500 "
	kubeflow = "MASTER_ADDR=a MASTER_PORT=23456 WORLD_SIZE=16 RANK=1 PET_NNODES=2 PET_NODE_RANK=1 PET_NPROC_PER_NODE=8 "
	batch    = "SLURM_JOB_ID=40123 SLURM_NTASKS=4 SLURM_NNODES=4 SLURM_PROCID=0 SLURM_NODEID=0 SLURM_JOB_NODELIST=gpu[01-04] "
	srun     = batch + "SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NUM_NODES=3 SLURM_PROCID=2 SLURM_NODEID=2 SLURM_STEP_NODELIST=gpu[02-04] "
)

// position is a Launch without its launcher's name.
type position struct {
	process, processes, host int
	master                   string
	port                     int
	jobID                    string
}

func positionOf(l Launch) position {
	return position{l.Process, l.Processes, l.Host, l.Master, l.Port, l.JobID}
}

func TestLocate(t *testing.T) {
	alone := position{processes: 1, master: DefaultMaster, port: DefaultPort}
	for _, c := range []struct {
		name, env string
		flags     Flags
		want      position
	}{
		{"nothing", "", noFlags, alone},
		{"flags", "", Flags{4, new(3), "[::1]", 5000}, position{3, 4, 3, "::1", 5000, ""}},
		{"torchrun's store holds its port", torchrun, noFlags, position{9, 16, 1, "a", 12111, "7"}},
		{"the next torchrun job", torchrun + "MASTER_PORT=29501", noFlags, position{9, 16, 1, "a", 12112, "7"}},
		{"a low torchrun port", torchrun + "MASTER_PORT=29499", noFlags, position{9, 16, 1, "a", 22110, "7"}},
		{"torchrun leaves its port free", torchrun + "TORCHELASTIC_USE_AGENT_STORE=False", noFlags, position{9, 16, 1, "a", 29500, "7"}},
		{"torchrun on one host", torchrun + "GROUP_WORLD_SIZE=1 GROUP_RANK=0", noFlags, position{9, 16, 0, "localhost", 12111, "7"}},
		{"flags name the master", torchrun, Flags{2, nil, "b", 99}, position{9, 16, 1, "b", 99, "7"}},
		{"torchrun inside srun", srun + torchrun, noFlags, position{9, 16, 1, "a", 12111, "7"}},
		{"a batch script", batch, noFlags, alone},
		{"srun", srun, noFlags, position{2, 3, 2, "gpu02", 12234, "40123.2"}},
		{"srun with an exported master", srun + "MASTER_ADDR=ib0 MASTER_PORT=6000", noFlags, position{2, 3, 2, "ib0", 6000, "40123.2"}},
		{"a step of one task for each node", srun + "SLURM_STEP_NUM_TASKS=1 SLURM_STEP_NUM_NODES=1 SLURM_PROCID=0 SLURM_NODEID=0",
			Flags{2, new(1), "m", 7}, position{1, 2, 1, "m", 7, ""}},
		{"PyTorch's variables", "WORLD_SIZE=3 RANK=2 MASTER_ADDR=a MASTER_PORT=29500", noFlags, position{2, 3, 2, "a", 29500, ""}},
		{"PyTorch's variables on one host", "WORLD_SIZE=3 RANK=2 LOCAL_WORLD_SIZE=3", noFlags, position{2, 3, hostByName(), "localhost", 12111, ""}},
		{"PyTorch's variables for one process", "WORLD_SIZE=1 RANK=0 MASTER_ADDR=a", noFlags, alone},
		{"a PyTorchJob counts its pods", kubeflow, noFlags, position{1, 2, 1, "a", 23456, ""}},
		{"a TrainJob", "PET_NNODES=4:4 PET_NODE_RANK=3 PET_MASTER_ADDR=b PET_MASTER_PORT=29500", noFlags, position{3, 4, 3, "b", 29500, ""}},
		{"torchrun in a PyTorchJob", kubeflow + torchrun, noFlags, position{9, 16, 1, "a", 12111, "7"}},
		{"a step of one task in a PyTorchJob", kubeflow + srun + "SLURM_STEP_NUM_TASKS=1 SLURM_STEP_NUM_NODES=1 SLURM_PROCID=0 SLURM_NODEID=0",
			noFlags, position{1, 2, 1, "a", 23456, ""}},
		{"MPICH inside an allocation", srun + "PMI_SIZE=2 PMI_RANK=1 MPI_LOCALNRANKS=2", noFlags, position{1, 2, hostByName(), "localhost", 12111, ""}},
		{"PMI without a local count", "PMI_SIZE=2 PMI_RANK=1", Flags{MasterAddr: "a"}, position{1, 2, 1, "a", 12111, ""}},
		{"srun with PMI", srun + "PMI_SIZE=3 PMI_RANK=2", noFlags, position{2, 3, 2, "gpu02", 12234, "40123.2"}},
		{"flags win over torchrun", torchrun, Flags{3, new(2), "m", 7}, position{2, 3, 2, "m", 7, ""}},
		{"flags win over a PyTorchJob", kubeflow, Flags{NumNodes: 1}, alone},
		{"flags win over broken variables", "WORLD_SIZE=x", Flags{NumNodes: 1}, alone},
		{"srun names the master for flags", srun, Flags{NumNodes: 3, NodeRank: new(1)}, position{1, 3, 1, "gpu02", 12234, ""}},
	} {
		if got, err := Locate(c.flags, variables(c.env)); err != nil || positionOf(got) != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", c.name, got, err, c.want)
		}
	}
}

// No test asks this machine's Slurm, if it has one.
func init() {
	describeSlurmHost = func(name string) string {
		return map[string]string{"alias1": "NodeName=alias1\n   NodeAddr=10.0.0.7 NodeHostName=box",
			"gpu02": "NodeAddr=10.0.0.2 NodeHostName=gpu02"}[name]
	}
}

func TestANameThatOnlySlurmKnowsIsLookedUp(t *testing.T) {
	if got := testkit.Must(Locate(noFlags, variables(srun+"SLURM_CONF=c SLURM_STEP_NODELIST=alias[1-3]"))); got.Master != "10.0.0.7" {
		t.Errorf("the master is %s", got.Master)
	}
}

func TestLocateUnderMpirun(t *testing.T) {
	const mpirun = srun + "OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_LOCAL_SIZE=4 PMIX_NAMESPACE=9 "
	host := testkit.Must(Locate(noFlags, variables(mpirun))).Host
	for _, c := range []struct {
		name, env string
		flags     Flags
		want      position
	}{
		{"one host", mpirun, noFlags, position{3, 4, host, "localhost", 12111, "9"}},
		{"two hosts", mpirun + "OMPI_COMM_WORLD_LOCAL_SIZE=2", Flags{MasterAddr: "a", Port: 7}, position{3, 4, host, "a", 7, "9"}},
		{"each process a node", mpirun, Flags{NumNodes: 4}, position{3, 4, 3, "localhost", 12111, "9"}},
		{"flags give the place", mpirun, Flags{2, new(1), "m", 7}, position{1, 2, 1, "m", 7, ""}},
		{"one process", "OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=1", Flags{MasterAddr: "a"},
			position{0, 1, 0, "localhost", 12111, ""}},
	} {
		if got, err := Locate(c.flags, variables(c.env)); err != nil || positionOf(got) != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", c.name, got, err, c.want)
		}
	}
	if _, err := Locate(noFlags, variables(mpirun+"OMPI_COMM_WORLD_LOCAL_SIZE=2")); !usage.Is(err) {
		t.Errorf("two hosts without a master give %v", err)
	}
}

func TestAnInteractiveShellIsAloneButAStepStartedFromItIsNot(t *testing.T) {
	defer func(original func() bool) { hasTerminal = original }(hasTerminal)
	for terminal, want := range map[bool]int{true: 1, false: 3} {
		hasTerminal = func() bool { return terminal }
		if got, err := Locate(noFlags, variables(srun+"SLURM_PTY_PORT=1")); err != nil || got.Processes != want {
			t.Errorf("with a terminal %v: got %+v, %v; want %d processes", terminal, got, err, want)
		}
	}
}

func TestLocateRefusesWrongCalls(t *testing.T) {
	for _, c := range []struct {
		env   string
		flags Flags
		want  string
	}{
		{"", Flags{0, new(0), "a", 1}, "--num_nodes"},
		{"", Flags{MasterAddr: "a"}, "--num_nodes"},
		{"", Flags{2, new(2), "a", 1}, "--node_rank"},
		{"", Flags{2, new(0), "a", 70000}, "--training_pg_master_port"},
		{"", Flags{2, new(0), "a:12111", 1}, "--master_addr"},
		{torchrun, Flags{3, nil, "a", 1}, "--num_nodes is 3"},
		{"WORLD_SIZE=2 MASTER_ADDR=a", noFlags, "RANK does not say which"},
		{"WORLD_SIZE=2 RANK=1", noFlags, "--master_addr"},
		{"RANK=1", noFlags, "WORLD_SIZE"},
		{"PMIX_RANK=3", noFlags, "PMIX_RANK=3"},
		{"PMI_ID=0 MPI_LOCALNRANKS=2", noFlags, "PMI_SIZE"},
		{"PMI_SIZE=4 PMI_RANK=1 MPI_LOCALNRANKS=2", noFlags, "--master_addr"},
		{"PET_NNODES=1:4 PET_RDZV_ENDPOINT=a:29400", noFlags, "elastic"},
		{torchrun + "RANK=16", noFlags, "RANK"},
		{srun + "SLURM_STEP_NODELIST=", noFlags, "--master_addr"},
	} {
		if _, err := Locate(c.flags, variables(c.env)); !usage.Is(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want a wrong call that names %s", c.flags, err, c.want)
		}
	}
}

func TestAProcessThatIsOneOfManyIsNeverAloneWithoutFlags(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]string{"WORLD_SIZE", "PET_NNODES", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}).Draw(t, "size")
		others := rapid.SliceOf(rapid.SampledFrom([]string{"RANK=0", "RANK=1", "PET_NODE_RANK=0", "PMI_RANK=0", "OMPI_COMM_WORLD_RANK=0",
			"MPI_LOCALNRANKS=1", "LOCAL_WORLD_SIZE=2", "LOCAL_RANK=0", "MASTER_ADDR=a", "MASTER_PORT=x", "SLURM_PROCID=0"})).Draw(t, "others")
		if got, err := Locate(noFlags, variables(size+"=2 "+strings.Join(others, " "))); err == nil && got.Processes != 2 {
			t.Fatalf("got %+v", got)
		}
	})
}

func FuzzLocate(f *testing.F) {
	f.Add(torchrun)
	f.Add(srun)
	f.Add(kubeflow)
	f.Fuzz(func(t *testing.T, env string) {
		defer testkit.BoundAllocation(t, len(env))()
		l, err := Locate(noFlags, variables(env))
		if err == nil && (l.Process < 0 || l.Process >= l.Processes || l.Processes > maxProcesses || l.Port < 1 || l.Port > 65535) {
			t.Errorf("accepted %+v", l)
		}
	})
}

func FuzzFirstHost(f *testing.F) {
	for list, want := range map[string]string{
		"login":                            "login",
		"a,b":                              "a",
		"gnode[10,20,25,37]":               "gnode10",
		"rack[1-2]-gpu[007,010-012],login": "rack1-gpu007",
		"x.example,n[1-3]":                 "x.example",
	} {
		if got := firstHost(list); got != want {
			f.Errorf("%s starts with %s, not %s", list, want, got)
		}
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		defer testkit.BoundAllocation(t, len(list))()
		if first := firstHost(list); strings.Contains(first, ",") || len(first) > len(list) {
			t.Errorf("%q is not one host of %q", first, list)
		}
	})
}

func TestPlaces(t *testing.T) {
	both := []string{"A", "B"}
	got := assignPlaces([]hello{{Host: 0, GPUs: both}, {Host: 1, GPUs: []string{"C"}}, {Host: 0, GPUs: both},
		{Host: 1, GPUs: []string{"D"}}})
	for i, want := range []Place{
		{Node: 0, Nodes: 3, Processes: 2},
		{Node: 1, Nodes: 3, Processes: 1, SharesHost: true},
		{Node: 0, Nodes: 3, Processes: 2, Spare: true},
		{Node: 2, Nodes: 3, Processes: 1, SharesHost: true},
	} {
		if got[i] != want {
			t.Errorf("process %d: got %+v, want %+v", i, got[i], want)
		}
	}
}
