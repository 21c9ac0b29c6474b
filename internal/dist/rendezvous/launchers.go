package rendezvous

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"
	"strings"
)

const (
	// Ports that are derived from a launcher's numbers stay below the kernel's ephemeral range.
	derivedPorts        = 10000
	torchrunDefaultPort = 29500
)

// launched is what a launcher says of this process. Without a launcher it is zero.
type launched struct {
	Launch
	hosts int
}

// detectLauncher reads the variables of the launcher that started this process.
func detectLauncher(getenv func(string) string) (launched, error) {
	e := &environment{get: getenv}
	found := e.processLauncher()
	// An operator or a wrapper script may set PyTorch's variables around a launcher of one process.
	if found.Processes <= 1 && e.err == nil {
		if outer := e.pytorch(); outer.Processes > found.Processes {
			found = outer
		}
	}
	if found.Processes == 0 && !e.has("SLURM_STEP_NUM_TASKS") {
		e.refuseRankWithoutSize()
	}
	if found.hosts == 1 {
		found.Master = DefaultMaster
	}
	return found, e.err
}

// processLauncher asks the innermost launcher: inside an allocation, the others inherit a step of Slurm.
func (e *environment) processLauncher() launched {
	switch {
	case e.has("TORCHELASTIC_RUN_ID"):
		return e.torchrun()
	case e.has("OMPI_COMM_WORLD_SIZE"):
		found := e.ranked("Open MPI", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE")
		found.JobID = e.get("PMIX_NAMESPACE")
		return found
	case e.has("MV2_COMM_WORLD_SIZE"):
		return e.ranked("MVAPICH", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_SIZE")
	// Hydra is the mpiexec of MPICH and Intel MPI. srun --mpi=pmi2 sets PMI_SIZE too, but not Hydra's local count.
	case e.has("MPI_LOCALNRANKS"):
		return e.ranked("mpiexec", "PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS")
	case e.has("SLURM_STEP_NUM_TASKS"):
		return e.slurm()
	case e.has("PMI_SIZE"):
		return e.ranked("mpiexec", "PMI_SIZE", "PMI_RANK", "PMI_LOCAL_SIZE")
	default:
		return launched{}
	}
}

// environment reads a launcher's variables, and keeps the first error.
type environment struct {
	get func(string) string
	err error
}

func (e *environment) has(name string) bool { return e.get(name) != "" }

// either returns the first name if that variable is set, and otherwise the second.
func (e *environment) either(first, second string) string {
	if e.has(first) {
		return first
	}
	return second
}

func (e *environment) number(name string, least, most int) int {
	return e.parse(name, e.get(name), least, most)
}

// parse returns the least value after an error.
func (e *environment) parse(name, text string, least, most int) int {
	value, err := strconv.Atoi(text)
	if err != nil || value < least || value > most {
		e.err = cmp.Or(e.err, fmt.Errorf("the launcher's %s must be a number from %d to %d, not %q", name, least, most, e.get(name)))
		return least
	}
	return value
}

func (e *environment) port(name string, otherwise int) int {
	if !e.has(name) {
		return otherwise
	}
	return e.number(name, 1, 65535)
}

// place reads a count and this process's number in it, and takes each process for a host of its own.
func (e *environment) place(launcher, size string, processes int, rank string) launched {
	found := launched{hosts: processes, Launch: Launch{
		Processes: processes, Master: e.get("MASTER_ADDR"), Port: e.port("MASTER_PORT", DefaultPort),
		Launcher: fmt.Sprintf("%s's %s=%s", launcher, size, e.get(size)),
	}}
	if processes > 1 && !e.has(rank) {
		e.err = cmp.Or(e.err, fmt.Errorf("this process is one of several (%s), but %s does not say which", found.Launcher, rank))
	}
	if e.has(rank) {
		found.Process = e.number(rank, 0, processes-1)
	}
	found.Host = found.Process
	return found
}

// ranked reads a launcher that numbers processes but no hosts. If it counts those on this host, a host goes by its name.
func (e *environment) ranked(launcher, size, rank, localSize string) launched {
	found := e.place(launcher, size, e.number(size, 1, maxProcesses), rank)
	if e.has(localSize) {
		here := e.number(localSize, 1, found.Processes)
		found.Host, found.hosts = hostByName(), (found.Processes+here-1)/here
	}
	return found
}

func hostByName() int {
	hostname, _ := os.Hostname() // a machine without one still agrees with itself
	return int(crc32.ChecksumIEEE([]byte(hostname)))
}

func (e *environment) torchrun() launched {
	found := e.place("torchrun", "WORLD_SIZE", e.number("WORLD_SIZE", 1, maxProcesses), "RANK")
	found.hosts = e.number("GROUP_WORLD_SIZE", 1, found.Processes)
	found.Host = e.number("GROUP_RANK", 0, found.hosts-1)
	found.JobID = e.get("TORCHELASTIC_RUN_ID")
	if e.get("TORCHELASTIC_USE_AGENT_STORE") == "True" {
		// torchrun's own store holds MASTER_PORT, and the next port is often the next job's.
		found.Port = derivePort(found.Port - torchrunDefaultPort)
	}
	return found
}

// pytorch reads the variables that are meant for torch.distributed or, as PET_*, for a torchrun that rgat replaces.
// Kubeflow sets both, and its WORLD_SIZE then counts the processes that torchrun would have started.
func (e *environment) pytorch() launched {
	switch {
	case e.has("PET_NNODES") && !e.has("TORCHELASTIC_RUN_ID"):
		least, most, elastic := strings.Cut(e.get("PET_NNODES"), ":")
		if elastic && least != most {
			e.err = cmp.Or(e.err, fmt.Errorf("PET_NNODES=%s asks for an elastic job, but rgat needs a fixed number of nodes", e.get("PET_NNODES")))
		}
		found := e.place("PyTorch", "PET_NNODES", e.parse("PET_NNODES", least, 1, maxProcesses), e.either("PET_NODE_RANK", "RANK"))
		found.Master, found.Port = cmp.Or(e.get("PET_MASTER_ADDR"), found.Master), e.port("PET_MASTER_PORT", found.Port)
		return found
	case e.has("WORLD_SIZE"):
		found := e.ranked("PyTorch", "WORLD_SIZE", e.either("RANK", e.either("NODE_RANK", "RANK")), "LOCAL_WORLD_SIZE")
		if e.has("LOCAL_RANK") {
			found.Host = hostByName()
		}
		return found
	default:
		return launched{}
	}
}

// refuseRankWithoutSize catches a launcher that tells the job's size only to an MPI library.
func (e *environment) refuseRankWithoutSize() {
	for _, name := range []string{"RANK", "PET_NODE_RANK", "PMI_RANK", "PMI_ID", "PMIX_RANK"} {
		if rank, _ := strconv.Atoi(e.get(name)); rank > 0 {
			e.err = cmp.Or(e.err, fmt.Errorf("%s=%d says that this process is one of several, but no variable says of how many; set WORLD_SIZE and RANK", name, rank))
		}
	}
}

func derivePort(n int) int {
	return DefaultPort + (n%derivedPorts+derivedPorts)%derivedPorts
}
