package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rgat/rgat/internal/train/task"
)

// DifferingSettings names those that the runs with a config do not all share.
func (p page) DifferingSettings() []string {
	known := slices.DeleteFunc(slices.Clone(p.Runs), func(r run) bool { return r.Settings == nil })
	differing := map[string]bool{}
	for _, r := range known {
		for name, value := range r.Settings {
			// A setting that is off says the same as one that an earlier release did not have.
			isOff := value == "" || value == "0" || value == "false"
			differs := func(other run) bool { return other.Settings[name] != value && (other.Settings[name] != "" || !isOff) }
			if slices.ContainsFunc(known, differs) {
				differing[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(differing))
}

// mostShownClasses keeps a matrix readable.
const mostShownClasses = 25

// confusion is a matrix as the page shows it: the largest classes, in their own order, and the rest together.
type confusion struct {
	scored
	Headings []string
	Rows     []confusionRow
}

type confusionRow struct {
	task.Class
	Cells []confusionCell
}

type confusionCell struct {
	Count int64
	// Share is of the row's seeds.
	Share   float64
	IsRight bool
}

// Confusions has those of the runs that predict classes.
func (p page) Confusions() (all []confusion) {
	for _, s := range p.Scored() {
		if c := (confusion{scored: s}); c.isSquare() {
			c.layOut()
			all = append(all, c)
		}
	}
	return all
}

func (c *confusion) isSquare() bool {
	n := len(c.Classes)
	return n > 0 && len(c.Confusion) == n && !slices.ContainsFunc(c.Confusion, func(row []int64) bool { return len(row) != n })
}

func (c *confusion) layOut() {
	shown := make([]int, len(c.Classes))
	for i := range shown {
		shown[i] = i
	}
	slices.SortStableFunc(shown, func(a, b int) int { return int(c.Classes[b].Seeds - c.Classes[a].Seeds) })
	shown = shown[:min(len(shown), mostShownClasses)]
	slices.Sort(shown)
	for _, i := range shown {
		row, rest := confusionRow{Class: c.Classes[i]}, c.Classes[i].Seeds
		add := func(count int64, isRight bool) {
			row.Cells = append(row.Cells, confusionCell{count, float64(count) / float64(max(row.Seeds, 1)), isRight})
		}
		for _, j := range shown {
			add(c.Confusion[i][j], i == j)
			rest -= c.Confusion[i][j]
		}
		if len(shown) < len(c.Classes) {
			add(rest, false)
		}
		c.Headings, c.Rows = append(c.Headings, row.Name), append(c.Rows, row)
	}
	if len(shown) < len(c.Classes) {
		c.Headings = append(c.Headings, fmt.Sprintf("the %d smallest", len(c.Classes)-len(shown)))
	}
}
