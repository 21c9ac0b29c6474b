package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/task"
)

// ErrMismatch is wrapped by OpenLike's refusals of data that the weights were not made for.
var ErrMismatch = errors.New("the data does not fit the run")

// LikeOptions say which data OpenLike loads, and what for.
type LikeOptions struct {
	Data dataset.Options
	// ChecksSeeds refuses training or validation seeds of a class that the run does not know. Without it, that is left to CheckLabels.
	ChecksSeeds bool
	// IsNewRun leaves the features' precision and the classified type to the data and the settings.
	IsNewRun bool
	// Stock is the result of PinAhead, or nil. The caller closes it after the data.
	Stock *tier.Stock
}

// OpenLike loads data as an earlier run saw its own: with its order of columns, its numbers for the classes and, unless
// the settings name one, its precision. Every machine calls it with the same description; nil takes the data as it is.
func OpenLike(ctx context.Context, j *job.Job, o LikeOptions, info *rundir.DataInfo) (*Data, error) {
	s, options := j.Settings(), o.Data
	if info == nil {
		return OpenAdapted(ctx, j, options, func(data *Data) error {
			data.stock = o.Stock
			return nil
		})
	}
	earlier := earlierData{info}
	if !o.IsNewRun {
		options.Target = cmp.Or(options.Target, earlier.Target)
		s.FeatureDType = cmp.Or(s.FeatureDType, earlier.Precision())
		options.FeatureType = s.FeatureType()
	}
	wantedClasses := options.Classes
	if earlier.KnowsClasses() && earlier.Task != task.Regression { // the labels may have other numbers here
		options.Classes = 0
	}
	return OpenAdapted(ctx, j.With(s), options, func(data *Data) error {
		data.stock = o.Stock
		headings, err := job.FromFirstMachine(ctx, j, func() (naming.Headings, error) { return data.Headings, nil })
		if err != nil {
			return err
		}
		if target := data.TargetType().Name; target != earlier.Target {
			return earlier.mismatch("it classifies %q, and --target_type is %q", earlier.Target, target)
		}
		if err := earlier.checkSchema(data.Schema, headings); err != nil {
			return err
		}
		if err := earlier.takeTask(data); err != nil {
			return err
		}
		for t, nodeType := range earlier.Types {
			now := headings.Features[nodeType.Name]
			if nodeType.Columns == nil || now == nil || slices.Equal(now, nodeType.Columns) {
				continue
			}
			if len(now) != nodeType.Width || len(nodeType.Columns) != nodeType.Width {
				return fmt.Errorf("%s has %d features, but %d column names; import the tables again", nodeType.Name, nodeType.Width, len(now))
			}
			j.Log.Infof("The columns of %s stand in another order than the run's, and are matched by name.", nodeType.Name)
			if err := data.ReorderColumns(t, placesIn(now, nodeType.Columns)); err != nil {
				return err
			}
		}
		labelsHaveMeaning := headings.Classes != nil || headings.Features != nil
		if labelsHaveMeaning && earlier.KnowsClasses() && !slices.Equal(headings.Classes, earlier.ClassNames) && data.Labels.Kind != dataset.Values {
			earlier.renumberClasses(data, headings.Classes)
		} else {
			data.Classes = cmp.Or(wantedClasses, data.Classes)
		}
		if !earlier.KnowsClasses() {
			return nil
		}
		data.Headings.Classes, data.Names = earlier.ClassNames, data.Names.WithClasses(earlier.ClassNames)
		if o.ChecksSeeds {
			if err := data.CheckLabels(ctx, slices.Concat(data.Train, data.Validation), s.Threads); err != nil {
				return earlier.mismatch("%v", err)
			}
		}
		return nil
	})
}

// earlierData is the data of the run that new data is matched to.
type earlierData struct{ *rundir.DataInfo }

func (s earlierData) mismatch(format string, args ...any) error {
	return fmt.Errorf("%w in %s: %s", ErrMismatch, s.Source, fmt.Sprintf(format, args...))
}

func (s earlierData) checkSchema(schema graph.Schema, headings naming.Headings) error {
	var was, now []string
	for _, t := range s.Types {
		was = append(was, t.Name)
	}
	for _, t := range schema.Types {
		now = append(now, t.Name)
	}
	if difference := differ("node type", was, now); difference != "" || !slices.Equal(was, now) {
		return s.mismatch("%s", difference)
	}
	if difference := differ("relation", s.Relations, relationNames(schema)); difference != "" {
		return s.mismatch("%s; see --add_reverse and --directed too", difference)
	}
	for t, nodeType := range s.Types {
		columns := headings.Features[nodeType.Name]
		if refitted := firstRefitted(nodeType.Columns, columns); refitted != "" {
			return s.mismatch("in %s, the encoder of %.80q was fitted again after the rows or their split changed, so its values mean something else.\n"+
				"To take the run's encoders, import the tables with --like %s --alone", nodeType.Name, refitted, shellquote.Join(s.Source))
		}
		if difference := differ("column", nodeType.Columns, columns); difference != "" && nodeType.Columns != nil && columns != nil {
			return s.mismatch("in %s, %s.\nTo take the run's columns and encoders, import the tables with --like %s --alone",
				nodeType.Name, difference, shellquote.Join(s.Source))
		}
		if width := schema.Types[t].Width; width != nodeType.Width {
			return s.mismatch("%s had %d features, and has %d", nodeType.Name, nodeType.Width, width)
		}
	}
	return nil
}

// firstRefitted names a feature that both lists have with different fits, unless they differ in more than that.
func firstRefitted(was, now []string) (name string) {
	for i := 0; i < len(was) && len(was) == len(now); i++ {
		before, _, _ := strings.Cut(was[i], " (fit ")
		if after, _, _ := strings.Cut(now[i], " (fit "); before != after {
			return ""
		}
		if was[i] != now[i] {
			name = cmp.Or(name, before)
		}
	}
	return name
}

// differ names what only one of two lists has.
func differ(kind string, was, now []string) string {
	var parts []string
	describe := func(verb string, list, other []string) {
		var only []string
		for i, place := range placesIn(other, list) {
			if place < 0 {
				only = append(only, list[i])
			}
		}
		const shown = 5
		if len(only) > shown {
			parts = append(parts, fmt.Sprintf("the %ss %.80q and %d more are %s", kind, only[:shown], len(only)-shown, verb))
		} else if len(only) > 1 {
			parts = append(parts, fmt.Sprintf("the %ss %.80q are %s", kind, only, verb))
		} else if len(only) == 1 {
			parts = append(parts, fmt.Sprintf("the %s %.80q is %s", kind, only[0], verb))
		}
	}
	describe("missing", was, now)
	describe("new", now, was)
	return strings.Join(parts, ", and ")
}

// placesIn returns where each name stands in a list, or -1.
func placesIn(list, names []string) []int {
	numbered := make(map[string]int, len(list))
	for place, name := range list {
		numbered[name] = place + 1
	}
	places := make([]int, len(names))
	for i, name := range names {
		places[i] = numbered[name] - 1
	}
	return places
}

// renumberClasses gives the labels the run's numbers. Classes that it does not know follow its own.
func (s earlierData) renumberClasses(data *Data, names []string) {
	orNumbers := func(names []string, count int) []string {
		names = slices.Clip(names)
		for len(names) < count {
			names = append(names, strconv.Itoa(len(names)))
		}
		return names
	}
	names = orNumbers(names, data.Classes)
	data.Classes = s.Classes
	numbers := placesIn(orNumbers(s.ClassNames, s.Classes), names)
	for class, number := range numbers {
		if number < 0 {
			numbers[class] = s.Classes + len(data.UnknownClasses)
			data.UnknownClasses = append(data.UnknownClasses, names[class])
		}
	}
	if data.Labels.Data == nil || data.Labels.Kind == dataset.LabelSets {
		data.labelColumns = numbers
		return
	}
	labels := make([]int32, data.Labels.Len())
	for id := range labels {
		labels[id] = data.Labels.Of(int32(id))
		if labels[id] >= 0 {
			labels[id] = int32(numbers[labels[id]])
		}
	}
	renumbered := array.Of(dtype.Int32, labels, len(labels))
	renumbered.Path = data.Labels.Path
	data.Labels = dataset.Labels{Array: renumbered}
}
