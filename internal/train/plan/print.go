package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/loader/tier"
)

// String is the report for people.
func (report *Report) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(title, format string, args ...any) {
		fmt.Fprintf(table, "%s\t%s\n", title, fmt.Sprintf(format, args...))
	}
	list := func(title string, items []string) {
		for _, item := range items {
			line(title, "%s", item)
			title = ""
		}
	}
	devices := "the CPU"
	if report.GPUs > 0 {
		devices = english.Plural(report.GPUs, "GPU", "GPUs")
	}
	line("job", "%s with %s, at a global batch of %s", english.Plural(report.Nodes, "node", ""), devices, humanize.Comma(int64(report.GlobalBatch)))
	counted := "expected from the mean degrees"
	if report.RowsAreSampled {
		counted = "counted in a sampled batch"
	}
	line("rows a seed", "%s, %s", humanize.Comma(int64(report.RowsPerSeed)), counted)
	line("tables", "on each node")
	for _, t := range report.tables {
		line("  "+t.name, "%s, %s", tier.Size(t.bytes), report.Placement[t.name])
	}
	if report.GPUs > 0 {
		line("GPU memory", "%s of %s on each GPU, with %s for the steps", tier.Size(report.GPUPeak), tier.Size(report.GPUMemory), tier.Size(report.Steps))
	}
	line("host memory", "%s of %s on each node", tier.Size(report.HostPeak), tier.Size(report.HostMemory))
	if report.ToPrepare > 0 {
		line("disk", "%s: %s to download and %s to prepare", diskSize(report.Disk), diskSize(report.Disk-report.ToPrepare), diskSize(report.ToPrepare))
	} else {
		line("disk", "%s", diskSize(report.Disk))
	}
	if len(report.OpenBecause) == 0 {
		line("division", "closed")
	}
	list("open because", report.OpenBecause)
	if e := report.Estimate; e != nil {
		line("estimate", "%s to %s minutes for %s epochs on the %s; not a measurement",
			roughly(e.Minutes.Least), roughly(e.Minutes.Most), roughly(e.Epochs), e.GPUModel)
		line("", "%s to %s seeds/s for each GPU, limited by %s", roughly(e.SeedsPerSPerGPU.Least), roughly(e.SeedsPerSPerGPU.Most),
			strings.Join(slices.Compact(slices.Clone(e.LimitedBy[:])), " or "))
		for _, part := range slices.Sorted(maps.Keys(e.Milliseconds)) {
			line("  "+part, "%.1f to %.1f ms a batch", e.Milliseconds[part].Least, e.Milliseconds[part].Most)
		}
	}
	line("fits", "%s", map[bool]string{true: "yes", false: "no"}[report.Fits])
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}

// diskSize is in the decimal units that disks are sold in.
func diskSize(bytes int) string { return humanize.Bytes(uint64(bytes)) }

// roughly keeps two digits.
func roughly(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 2, 64), 64)
	return humanize.Commaf(rounded)
}

func (s Shares) String() string {
	var parts []string
	for i, share := range []float64{s.GPU, s.Pinned, s.Host, s.Disk} {
		switch place := (tier.GPU + tier.Memory(i)).Place(); {
		case share == 1:
			return place
		case share > 0:
			parts = append(parts, fmt.Sprintf("%.0f%% %s", min(max(100*share, 1), 99), place))
		}
	}
	return strings.Join(parts, ", ")
}
