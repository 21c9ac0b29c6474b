package series

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/mlperf/submission"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/rundir"
)

// describe completes the package of a series whose runs have finished.
func (s *series) describe() error {
	parameters, openBecause := "an unrecorded number of", "" // the runs' own folders may have been cleared away
	if first, _ := rundir.ReadResult(s.records.RunFolder(0)); first != nil {
		parameters, openBecause = humanize.Comma(int64(first.Parameters)), strings.Join(first.OpenBecause, "; ")
	}
	data, err := rundir.ReadData(s.folder)
	if err != nil {
		return err
	}
	o := s.job.Settings()
	featureType := o.FeatureDType // which is all that is known of an older series
	if data != nil && len(data.Types) > 0 {
		featureType = data.Types[0].Precision
	}
	err = s.records.Describe(s.system, submission.Implementation{
		Version: version.String(), Config: s.config, Source: s.source, Preparation: s.preparation(featureType),
		Nodes: s.job.Machines(), OnGPUs: len(s.job.GPUs()) > 0,
		Parameters: parameters, Precision: o.Precision, FeatureType: cmp.Or(featureType, "their stored type"),
		StartingWeights: o.InitWeights + o.CkptPath, OpenBecause: openBecause,
	})
	if err == nil && !s.records.HasSource() {
		s.job.Log.Infof("The package lacks rgat's source, which the rules ask for. The same command with --source CHECKOUT adds it.")
	}
	return err
}

// preparation lists the commands that make the series' data, as far as rgat can.
func (s *series) preparation(featureType string) (commands []string) {
	o := s.job.Settings()
	add := func(command string, flags ...string) {
		commands = append(commands, shellquote.Join(append([]string{command, "--dataset_size", o.DatasetSize}, flags...)...))
	}
	if _, isIGBH := dataset.IGBH(o.DatasetSize); !isIGBH {
		add("verify") // a graph of the user's own must be brought along
		return commands
	}
	classes := []string{"--num_classes", fmt.Sprint(cmp.Or(o.NumClasses, dataset.ManyClasses))}
	var form []string
	if featureType != "" {
		form = []string{"--feature_dtype", featureType}
	}
	if !o.AddReverse {
		form = append(form, "--add_reverse=0")
	}
	add("download")
	add("split-seeds", classes...)
	if load.TakesPartitions(s.job) {
		add("partition", slices.Concat(classes, form, []string{"--num_partitions", fmt.Sprint(s.job.Machines())})...)
	} else {
		add("compress-graph", append(form, "--layout", cmp.Or(o.Layout, "CSC"))...)
	}
	return commands
}
