package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// mostLinks are those of 16 nodes.
const mostLinks = 120

// write follows each node's own lines, unless it is JSON.
func (r *Report) write(out io.Writer, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(r.Nodes) > 1 {
		r.writeCluster(table)
	} else {
		fmt.Fprintln(table)
		for _, speed := range r.Nodes[0].Speeds {
			fmt.Fprintf(table, "speed\t%s: %.0f GFLOP/s\n", speed.Device, speed.GFLOPS)
		}
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(table, "warning\t%s\n", warning)
	}
	for _, failure := range r.Failures {
		fmt.Fprintf(table, "FAILED\t%s\n", failure)
	}
	if r.Passed {
		fmt.Fprintln(table, "\nEvery check passed.")
	}
	return table.Flush()
}

func (r *Report) writeCluster(table io.Writer) {
	fmt.Fprintf(table, "\n== cluster: %d nodes, all with rgat version %s\n", len(r.Nodes), r.Version)
	fmt.Fprintln(table, "node\tchecks\tdevices\tthreads\tmemory\tkernel\tdriver\tNCCL\tGFLOP/s")
	for _, n := range r.Nodes {
		verdict := "FAILED"
		if n.Passed {
			verdict = "ok"
		}
		slowest := slices.MinFunc(n.Speeds, func(a, b Speed) int { return cmp.Compare(a.GFLOPS, b.GFLOPS) })
		fmt.Fprintf(table, "%s\t%s\t%d x %s\t%d\t%s\t%s\t%s\t%s\t%.0f\n", n.name(), verdict, len(n.Speeds), n.Speeds[0].Device, n.Threads,
			size(n.Inventory.Memory), n.Inventory.Kernel, cmp.Or(n.Inventory.Driver, "-"), cmp.Or(n.NCCL.Version, "-"), slowest.GFLOPS)
	}
	if r.Network == nil {
		fmt.Fprintln(table, "\ncollectives\tnot measured")
	} else {
		r.writeNetwork(table)
	}
	if devices := rankDevices(r.Nodes); len(devices) > 0 {
		fmt.Fprintf(table, "slowest node\t%s, at %.0f%% of the others' median\n", devices[0].node.name(), 100*devices[0].share)
	}
}

func (r *Report) writeNetwork(table io.Writer) {
	links := r.Network.Links
	name := func(l Link) string { return r.Nodes[l.Nodes[0]].name() + " - " + r.Nodes[l.Nodes[1]].name() }
	fmt.Fprintln(table, "\nlink\trate each way")
	for _, link := range links[:min(len(links), mostLinks)] {
		fmt.Fprintf(table, "%s\t%s/s\n", name(link), humanize.Bytes(uint64(link.Rate)))
	}
	if len(links) > mostLinks {
		fmt.Fprintf(table, "and %d faster links\n", len(links)-mostLinks)
	}
	fmt.Fprintf(table, "\ncollectives\tok; an all-reduce of %s takes %.1f ms\n", size(r.Network.AllReduceBytes), 1000*r.Network.AllReduceSeconds)
	fmt.Fprintf(table, "slowest link\t%s, at %.0f%% of the median\n", name(links[0]), 100*links[0].Rate/links[len(links)/2].Rate)
}
