package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/rgat/rgat/internal/train/task"
	"github.com/rgat/rgat/train"
)

func linesOf(s *train.Scores) []task.Line {
	scores := task.Scores{Task: task.Kind(s.Task), Metric: task.Metric(s.Metric), Metrics: task.Metrics(s.Metrics), Baseline: task.Metrics(s.Baseline)}
	return scores.Lines()
}

func baselineOf(line task.Line) string {
	if line.Baseline == nil {
		return ""
	}
	return "; a constant answer scores " + line.Metric.Format(*line.Baseline)
}

// printScores keeps to one metric on standard output, unless the classes are asked for. For classes that is the accuracy.
func printScores(results, messages io.Writer, s *train.Scores, byClass bool) error {
	lines := linesOf(s)
	first := lines[max(0, slices.IndexFunc(lines, func(line task.Line) bool { return s.Task == string(task.Classes) && line.Metric == task.Accuracy }))]
	fmt.Fprintf(results, "%s %.6f on %d seeds\n", first.Metric.Title(), first.Score, s.Seeds)
	if byClass {
		messages = results
	}
	for _, line := range lines {
		fmt.Fprintf(messages, "  %s %s%s\n", line.Metric.Title(), line.Metric.Format(line.Score), baselineOf(line))
	}
	if !byClass || len(s.Classes) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(results, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "class\tseeds\trecall\tprecision\tF1")
	for _, c := range s.Classes {
		fmt.Fprintf(table, "%s\t%d\t%.4f\t%.4f\t%.4f\n", printable(c.Name), c.Seeds, c.Recall, c.Precision, c.F1)
	}
	return table.Flush()
}

// printable quotes a name that has control characters, which would upset a table or a terminal.
func printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}
