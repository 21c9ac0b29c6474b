// Package rendezvous owns the life of a job of several processes: finding each one's place from flags or a
// launcher; meeting on the master over gRPC; comparing settings; and telling every node when one is lost.
// It carries addresses, a resumed checkpoint and the ranks' stage times, and nothing of a training step.
package rendezvous

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/base/usage"
)

// The defaults of --master_addr and --training_pg_master_port.
const (
	DefaultMaster = "localhost"
	DefaultPort   = 12111
)

// maxProcesses bounds what a mistyped count can make the master allocate.
const maxProcesses = 1 << 14

// Flags are the launch settings of the command line. One that was not given is zero.
type Flags struct {
	NumNodes   int
	NodeRank   *int
	MasterAddr string
	Port       int
}

// Launch is one process's place in its job.
type Launch struct {
	Process, Processes int
	// Host is the same for the processes that a launcher started on one machine.
	Host   int
	Master string
	Port   int
	// JobID is the launcher's name for the job, if it gives one.
	JobID string
	// Launcher says what counts this process as one of several, as in "Slurm's SLURM_STEP_NUM_TASKS=4".
	// It is also set where the flags have this process work alone.
	Launcher string
}

// Locate finds this process's place. Flags that are given win, and a launcher's variables fill in the rest.
func Locate(flags Flags, getenv func(string) string) (Launch, error) {
	if err := flags.check(); err != nil {
		return Launch{}, err
	}
	flags.MasterAddr = strings.Trim(flags.MasterAddr, "[]")
	found, err := detectLauncher(getenv)
	placed := flags.NodeRank != nil || flags.NumNodes == 1 && (err != nil || found.hosts > 1)
	switch {
	case err != nil && placed && flags.NumNodes > 0:
		return flags.launch()
	case err != nil:
		return Launch{}, usage.Errorf("%w.\nTo ignore the launcher, give --num_nodes and --node_rank", err)
	case found.Processes <= 1:
		if found.Processes == 1 && flags.NumNodes == 0 && flags.NodeRank == nil {
			flags.MasterAddr = "" // the same command serves any number of processes
		}
		return flags.launch()
	case placed:
		return flags.over(found)
	default:
		return flags.under(found)
	}
}

// over takes the place from the flags. The launcher still names the master if it describes a job of the same size.
func (f Flags) over(found launched) (Launch, error) {
	f.NumNodes = cmp.Or(f.NumNodes, found.hosts)
	if f.NumNodes == found.hosts || f.NumNodes == found.Processes {
		f.MasterAddr, f.Port = cmp.Or(f.MasterAddr, found.Master), cmp.Or(f.Port, found.Port)
	}
	launch, err := f.launch()
	if launch.Processes == 1 {
		launch.Launcher = found.Launcher
	}
	return launch, err
}

// under takes the place from the launcher.
func (f Flags) under(found launched) (Launch, error) {
	launch := found.Launch
	if f.NumNodes > 1 && f.NumNodes != found.hosts && f.NumNodes != launch.Processes {
		return Launch{}, usage.Errorf("--num_nodes is %d, but the launcher started %d processes on %d hosts (%s); "+
			"leave the flag out, or give --node_rank too", f.NumNodes, launch.Processes, found.hosts, launch.Launcher)
	}
	if f.NumNodes == launch.Processes {
		launch.Host = launch.Process
	}
	launch.Master, launch.Port = cmp.Or(f.MasterAddr, launch.Master), cmp.Or(f.Port, launch.Port)
	if launch.Master == "" {
		return Launch{}, usage.Errorf("this process is one of several (%s), but the launcher names no master; "+
			"give --master_addr or set MASTER_ADDR", launch.Launcher)
	}
	return launch, nil
}

func (f Flags) launch() (Launch, error) {
	if f.NumNodes == 0 && (f.NodeRank != nil || f.MasterAddr != "") {
		return Launch{}, usage.Errorf("--node_rank and --master_addr need --num_nodes, the number of machines in the job")
	}
	node, nodes := *cmp.Or(f.NodeRank, new(0)), max(1, f.NumNodes)
	if node < 0 || node >= nodes {
		return Launch{}, usage.Errorf("--node_rank must be from 0 to %d with --num_nodes %d, not %d", nodes-1, nodes, node)
	}
	return Launch{Process: node, Processes: nodes, Host: node,
		Master: cmp.Or(f.MasterAddr, DefaultMaster), Port: cmp.Or(f.Port, DefaultPort)}, nil
}

func (f Flags) check() error {
	_, _, withoutPort := net.SplitHostPort(f.MasterAddr)
	switch {
	case f.NumNodes < 0 || f.NumNodes > maxProcesses:
		return usage.Errorf("--num_nodes must be from 1 to %d, not %d", maxProcesses, f.NumNodes)
	case f.Port < 0 || f.Port > 65535:
		return usage.Errorf("--training_pg_master_port must be from 1 to 65535, not %d", f.Port)
	case withoutPort == nil:
		return usage.Errorf("--master_addr takes node 0's name or address, not %q; its port is --training_pg_master_port", f.MasterAddr)
	}
	return nil
}

// OnLocalhost reports whether the whole job runs on this machine. A host's own name does not count even
// where it resolves to a loopback address, as it does on Debian.
func (l Launch) OnLocalhost() bool {
	address, err := netip.ParseAddr(l.Master)
	return l.Processes == 1 || l.Master == DefaultMaster || err == nil && address.IsLoopback()
}

// NameLauncher adds to an error why this process expects others, if no flag says so.
func (l Launch) NameLauncher(err error) error {
	if err == nil || l.Launcher == "" || l.Processes == 1 {
		return err
	}
	return fmt.Errorf("%w (this process is one of several by %s; with --num_nodes 1 --node_rank 0 it works alone)", err, l.Launcher)
}

func (l Launch) masterHost() string {
	if l.Master == DefaultMaster {
		return "127.0.0.1"
	}
	return l.Master
}

func (l Launch) masterAddress() string { return net.JoinHostPort(l.masterHost(), strconv.Itoa(l.Port)) }
