package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/version"
)

const (
	// mostLinks are those of 16 machines.
	mostLinks = 120
	// slowShare of the median is where a machine or a link gets a warning.
	slowShare = 0.75
)

func nameOf(all []findings, machine int) string {
	return fmt.Sprintf("node %d (%s)", machine, all[machine].Host)
}

// rated is a machine or a link, with its speed.
type rated struct {
	name string
	rate float64
}

func slowestFirst(all []rated) []rated {
	return slices.SortedStableFunc(slices.Values(all), func(a, b rated) int { return cmp.Compare(a.rate, b.rate) })
}

// report is the account of a cluster whose collectives have given the right values.
func report(out io.Writer, all []findings) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n== cluster: %d nodes, all with rgat version %s\n", len(all), version.String())
	fmt.Fprintln(table, "node\tdevices\tthreads\tmemory\tkernel\tdriver\tNCCL\tGFLOP/s")
	var machines, links []rated
	sum := 0.0
	for i, m := range all {
		fmt.Fprintf(table, "%s\t%d x %s\t%d\t%s\t%s\t%s\t%s\t%.0f\n",
			nameOf(all, i), m.Ranks, m.Device, m.Threads, size(m.Memory), m.Kernel, cmp.Or(m.Driver, "-"), cmp.Or(m.NCCL, "-"), m.GFLOPS)
		machines, sum = append(machines, rated{nameOf(all, i), m.GFLOPS}), max(sum, m.SumSeconds)
		for peer := i + 1; peer < len(all); peer++ {
			links = append(links, rated{nameOf(all, i) + " - " + nameOf(all, peer), min(m.Links[peer], all[peer].Links[i])})
		}
	}
	machines, links = slowestFirst(machines), slowestFirst(links)
	if len(links) > 0 {
		fmt.Fprintln(table, "\nlink\trate each way")
	}
	for _, link := range links[:min(len(links), mostLinks)] {
		fmt.Fprintf(table, "%s\t%s/s\n", link.name, humanize.Bytes(uint64(link.rate)))
	}
	if len(links) > mostLinks {
		fmt.Fprintf(table, "and %d faster links\n", len(links)-mostLinks)
	}
	fmt.Fprintf(table, "\ncollectives\tok; an all-reduce of %s takes %.1f ms\n", size(all[0].SumBytes), 1000*sum)
	fmt.Fprintf(table, "slowest node\t%s\n", compareSlowest(machines))
	if len(links) > 0 {
		fmt.Fprintf(table, "slowest link\t%s\n", compareSlowest(links))
	}
	for _, difference := range differences(all) {
		fmt.Fprintf(table, "warning\t%s\n", difference)
	}
	return table.Flush()
}

func compareSlowest(sorted []rated) string {
	share := sorted[0].rate / sorted[len(sorted)/2].rate
	line := fmt.Sprintf("%s, at %.0f%% of the median", sorted[0].name, 100*share)
	if share < slowShare {
		line += "; every step will wait for it"
	}
	return line
}

// differences names the first machine that differs from node 0, for each thing that a job does not insist on.
func differences(all []findings) (lines []string) {
	for _, trait := range []struct {
		name string
		of   func(findings) string
	}{
		{"the device", func(m findings) string { return m.Device }},
		{"the driver's version", func(m findings) string { return m.Driver }},
		{"NCCL's version", func(m findings) string { return m.NCCL }},
	} {
		if other := slices.IndexFunc(all, func(m findings) bool { return trait.of(m) != trait.of(all[0]) }); other > 0 {
			lines = append(lines,
				fmt.Sprintf("%s is %q on node 0, but %q on %s", trait.name, trait.of(all[0]), trait.of(all[other]), nameOf(all, other)))
		}
	}
	return lines
}
