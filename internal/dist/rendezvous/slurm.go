package rendezvous

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// slurm reads a job step. A batch script is in none, and of a step with a terminal only one task runs the user's
// commands. A step that is started from there inherits SLURM_PTY_PORT, but not the terminal.
func (e *environment) slurm() launched {
	if e.has("SLURM_PTY_PORT") && hasTerminal() {
		return launched{}
	}
	found := e.place("Slurm", "SLURM_STEP_NUM_TASKS", e.number("SLURM_STEP_NUM_TASKS", 1, maxProcesses), "SLURM_PROCID")
	found.hosts = e.number("SLURM_STEP_NUM_NODES", 1, found.Processes)
	found.Host = e.number("SLURM_NODEID", 0, found.hosts-1)
	if found.Master == "" {
		found.Master = firstHost(e.get("SLURM_STEP_NODELIST"))
		if found.hosts > 1 && e.has("SLURM_CONF") {
			found.Master = addressOfSlurmHost(found.Master)
		}
	}
	found.JobID = e.get("SLURM_JOB_ID") + "." + e.get("SLURM_STEP_ID")
	if !e.has("MASTER_PORT") {
		found.Port = derivePort(e.number("SLURM_JOB_ID", 0, 1<<32))
	}
	return found
}

// hasTerminal reports whether the process has a controlling terminal, wherever its input and output go.
var hasTerminal = func() bool {
	terminal, err := os.Open("/dev/tty")
	return err == nil && terminal.Close() == nil
}

var hostRange = regexp.MustCompile(`\[(\d+)[^\]]*\]`)

// firstHost returns the first name of a Slurm host list, such as "rack[1-2]-gpu[007,010-012],login".
func firstHost(list string) string {
	first, _, _ := strings.Cut(hostRange.ReplaceAllString(list, "$1"), ",")
	return first
}

var slurmAddress = regexp.MustCompile(`\bNodeAddr=(\S+) NodeHostName=(\S+)`)

// addressOfSlurmHost keeps a name that is also the machine's own, and looks up one that only Slurm knows.
func addressOfSlurmHost(name string) string {
	if found := slurmAddress.FindStringSubmatch(describeSlurmHost(name)); found != nil && found[2] != name {
		return found[1]
	}
	return name
}

// describeSlurmHost returns nothing where scontrol is missing, as in a container.
var describeSlurmHost = func(name string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	description, _ := exec.CommandContext(ctx, "scontrol", "show", "node", name).Output()
	return string(description)
}
