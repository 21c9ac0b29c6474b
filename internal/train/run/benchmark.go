package run

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/mlperf/rules"
	"github.com/rgat/rgat/internal/mlperf/submission"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/settings"
)

// benchmark is what MLPerf adds to a run: an empty page cache, the log and the division.
type benchmark struct {
	job  *job.Job
	log  *submissionLog
	data dataCounts
}

// dataCounts are what the rules must know of the data that the machines hold.
type dataCounts struct {
	// Edges has a count for each relation.
	Edges  []int
	OnDisk []string
}

// newBenchmark is called by every machine, before the timed region.
func newBenchmark(ctx context.Context, j *job.Job, series *Series) (*benchmark, error) {
	warnOfTooFewEpochs(j)
	cleared, err := clearCaches(ctx, j)
	s := j.Settings()
	by := submitter{
		Benchmark: rules.BenchmarkName(s.Ruleset), Org: s.SubmissionOrg, Platform: Platform(j), Availability: "onprem", CachesCleared: cleared,
	}
	if series != nil {
		by.Availability = cmp.Or(series.Availability, by.Availability)
	}
	return &benchmark{job: j, log: newSubmissionLog(by)}, err
}

// countData adds up all machines' shares. Every machine calls it.
func (b *benchmark) countData(ctx context.Context, data *load.Data) error {
	var own dataCounts
	own.OnDisk, _ = data.FeaturesOnDisk()
	for _, edges := range data.Edges {
		own.Edges = append(own.Edges, edges.EdgeCount())
	}
	shares, err := job.FromEveryMachine(ctx, b.job, "to count its data", own)
	if err != nil {
		return err
	}
	b.data = shares[0]
	for _, share := range shares[1:] {
		b.data.OnDisk = append(b.data.OnDisk, share.OnDisk...)
		if data.IsSpread() {
			for r, edges := range share.Edges {
				b.data.Edges[r] += edges
			}
		}
	}
	b.data.OnDisk = slices.Compact(slices.Sorted(slices.Values(b.data.OnDisk)))
	return nil
}

// begin decides the division, and moves the log into the run's folder.
func (b *benchmark) begin(s settings.Settings, data *load.Data, to *recorder) error {
	result := &to.summary.Result
	result.Division, result.OpenBecause = "closed", b.openBecause(s, data)
	if to.folder.HeldRun {
		result.OpenBecause = append(result.OpenBecause, "the run was resumed")
	}
	if len(result.OpenBecause) > 0 {
		result.Division = "open"
		b.job.Log.Infof("MLPerf division: open, as %s.", strings.Join(result.OpenBecause, "; "))
	}
	file, err := to.folder.CreateLog()
	if err != nil {
		return err
	}
	return b.log.moveTo(file, result.Division, data.Supervision)
}

// CacheControl is a variable so that no test empties the cache of the machine it runs on.
var CacheControl = submission.CacheControl

// clearCaches reports whether every machine's page cache was emptied.
func clearCaches(ctx context.Context, j *job.Job) (bool, error) {
	s := j.Settings()
	if s.ClearCaches == nil || !*s.ClearCaches {
		return false, nil
	}
	var err error
	remedy := "Run as root, in a container with --privileged, or give the site's command as --clear_caches_command."
	if s.ClearCachesCommand != "" {
		err, remedy = submission.ClearCachesBy(ctx, s.ClearCachesCommand), "It must work without a terminal and a password."
	} else {
		err = submission.ClearCaches(CacheControl)
	}
	if err != nil {
		j.Log.Warnf("the page cache was not cleared, and the log says so: %v. %s", err, remedy)
	}
	cleared, err := job.FromEveryMachine(ctx, j, "to clear its page cache", err == nil)
	return !slices.Contains(cleared, false), err
}
