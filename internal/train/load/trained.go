package load

import (
	"context"
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/prepare/schema"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/rundir"
)

// HoldOut removes from the validation and test seeds the nodes that some weights were trained on. Every machine calls it
// with the same description, which may be nil. It leaves a set nil if the data has none, and empty if no node of it is left.
func (d *Data) HoldOut(ctx context.Context, earlier *rundir.DataInfo) error {
	if earlier != nil && earlier.Target == d.TargetType().Name {
		d.trained = slices.DeleteFunc(slices.Clone(earlier.Trained), func(set naming.NodeSet) bool {
			return !set.MatchesByID(d.Names) && !d.isGraphOf(earlier)
		})
	}
	type sets struct{ Test, Trained []int32 }
	first, err := job.FromFirstMachine(ctx, d.job, func() (found sets, err error) { // partitions of version 1 have neither ids nor test seeds
		found.Test = d.Test
		if len(d.trained) > 0 {
			found.Trained, err = d.TrainedAmong(slices.Concat(d.Validation, d.Test))
		}
		return found, err
	})
	if d.Test = first.Test; len(d.Test) == 0 {
		d.Test = nil
	}
	if err != nil || len(first.Trained) == 0 {
		return err
	}
	slices.Sort(first.Trained)
	wasTrainedOn := func(node int32) bool {
		_, found := slices.BinarySearch(first.Trained, node)
		return found
	}
	validation, test := len(d.Validation), len(d.Test)
	d.Validation, d.Test = slices.DeleteFunc(d.Validation, wasTrainedOn), slices.DeleteFunc(d.Test, wasTrainedOn)
	d.job.Log.Infof("The weights were trained on %d of these %d validation seeds and %d of the %d test seeds, which are not scored.",
		validation-len(d.Validation), validation, test-len(d.Test), test)
	return nil
}

// isGraphOf tells whether the numbers of an earlier run's nodes may mean the same nodes here.
func (d *Data) isGraphOf(earlier *rundir.DataInfo) bool {
	hasSameCount := func(t rundir.NodeType) bool { return t.Name == earlier.Target && t.Count == d.TargetType().Count }
	return earlier.Dataset == d.job.Settings().DatasetSize || slices.ContainsFunc(earlier.Types, hasSameCount)
}

// TrainedAmong returns those of the nodes that the weights of HoldOut were trained on.
func (d *Data) TrainedAmong(nodes []int32) (trained []int32, err error) {
	for _, set := range d.trained {
		members, err := set.Members(d.Names, nodes)
		if err != nil {
			return nil, err
		}
		trained = append(trained, members...)
	}
	return dataset.Distinct(trained, d.TargetType()), nil
}

// CheckRowNumbers fails if the nodes were known only by their rows' numbers, and those that were trained on have other labels now.
// Another data set may well have other rows, and gets a warning.
func (d *Data) CheckRowNumbers(earlier *rundir.DataInfo) error {
	tables, err := schema.Parse(earlier.Encoders)
	if err != nil || len(d.trained) == 0 || d.Labels.Data == nil || d.HasNewRows() {
		return nil // the graph did not come from tables, or its rows are numbered on from the run's
	}
	if t := tables.Tables[earlier.Target]; t == nil || t.ID != nil && *t.ID != "" { // pandas' row numbers have no name
		return nil
	}
	all := make([]int32, d.TargetType().Count)
	for node := range all {
		all[node] = int32(node)
	}
	trained, err := earlier.Trained[len(earlier.Trained)-1].Members(d.Names, all)
	if err != nil || len(trained) == 0 || earlier.Train.Equals(fingerprint(trained, d.Labels, d.Names, d.job.Settings().Threads)) {
		return err
	}
	err = fmt.Errorf("the rows of %s have only their numbers for ids, and have moved or changed since the run in %s, "+
		"so a score may include rows that it trained on; a column named id avoids this", earlier.Target, earlier.Source)
	if d.isGraphOf(earlier) {
		return err
	}
	d.job.Log.Warn(err)
	return nil
}

// CheckHeldOut fails if the nodes that some weights were trained on cannot be told from the others: if their rows have
// moved, or if the weights have no record of them and their data set has another split now.
func (d *Data) CheckHeldOut(earlier, now *rundir.DataInfo) error {
	if earlier.Train.Equals(now.Train) {
		return nil
	}
	if earlier.Trained != nil {
		return d.CheckRowNumbers(earlier)
	}
	if !d.isGraphOf(earlier) || earlier.Validation.Equals(now.Validation) && d.Test == nil {
		return nil
	}
	return fmt.Errorf("the seeds or their labels have changed since the run in %s, which has no record of the nodes that it trained on, "+
		"so a score may include them", earlier.Source)
}

// mostBenchmarkSeeds is the most whose record is made for the benchmark's graphs, where it takes from the timed region.
const mostBenchmarkSeeds = 1 << 22

// TrainedAfterRun adds the training seeds to the nodes that the first weights have learnt from.
func (d *Data) TrainedAfterRun() (sets []naming.NodeSet, err error) {
	if s := d.job.Settings(); len(d.Train) > mostBenchmarkSeeds && (d.files == nil || partition.IsBenchmark(s.Path, s.DatasetSize)) {
		return nil, nil
	}
	for _, set := range d.trained {
		again, err := set.Members(d.Names, d.Train)
		if err != nil {
			return nil, err
		}
		if len(again) < set.Count {
			sets = append(sets, set)
		}
	}
	return append(sets, d.Names.NewSet(d.Train)), nil
}
