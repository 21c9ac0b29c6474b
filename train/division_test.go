package train

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
)

func oneStepOnGolden(t *testing.T) (Options, *watcher) {
	o, messages := goldenSeries(t, 1).Options, &watcher{}
	o.MaxSteps, o.Progress = 1, messages
	return o, messages
}

func TestASmallGraphNamedFullIsOpenForEachOfItsMisses(t *testing.T) {
	o, _ := oneStepOnGolden(t)
	o.Path, o.DatasetSize, o.NumClasses, o.FeatureMemory = testkit.CopyGolden(t), "full", 7, "disk"
	testkit.Check(t, os.Rename(filepath.Join(o.Path, "mini"), filepath.Join(o.Path, "full")))
	reasons := strings.Join(testkit.Must(Run(t.Context(), o)).OpenBecause, "\n")
	for _, miss := range []string{
		"120 paper nodes, not 269346174", "paper__cites__paper, not 3727095830", "seeds, not 94605581",
		"--random_seed is 42", "--clear_caches", "paper are read from disk",
	} {
		if !strings.Contains(reasons, miss) {
			t.Errorf("%q is not among:\n%s", miss, reasons)
		}
	}

	o.OutDir, o.FeatureMemory, o.DrawSeed, o.ClearCachesCommand = t.TempDir(), "auto", true, "true"
	series := SubmitOptions{Options: o, Runs: 1}
	series.OutDir = t.TempDir()
	submit(t, series)
	testkit.Must(Run(t.Context(), o))
	for _, result := range []string{textOf(t, o.OutDir, rundir.ResultFile), textOf(t, series.OutDir, "run_0", rundir.ResultFile)} {
		if strings.Contains(result, "--draw_seed") || strings.Contains(result, "page cache") || !strings.Contains(result, "paper nodes") {
			t.Errorf("with a drawn seed, an emptied cache and features in memory:\n%s", result)
		}
	}
}

func TestASeedKeptFromAConfigIsNotDrawn(t *testing.T) {
	o, _ := oneStepOnGolden(t)
	o.Path, o.DatasetSize, o.NumClasses, o.DrawSeed, o.Resume = testkit.CopyGolden(t), "full", 7, false, true
	testkit.Check(t, os.Rename(filepath.Join(o.Path, "mini"), filepath.Join(o.Path, "full")))
	first := o
	first.RandomSeed = 5
	testkit.Must(Run(t.Context(), first))
	o.DrawSeed, o.MaxSteps = true, 2
	reasons := strings.Join(testkit.Must(Run(t.Context(), o)).OpenBecause, "\n")
	if !strings.Contains(reasons, "--random_seed is 5") {
		t.Errorf("the run is open only because:\n%s", reasons)
	}
}

func TestADrawnSeedIsFreshRepeatableAndKeptOnResuming(t *testing.T) {
	o, _ := oneStepOnGolden(t)
	o.DrawSeed, o.Resume, o.CkptSteps = true, true, 1
	seedOf := func() string {
		testkit.Must(Run(t.Context(), o))
		return logged(textOf(t, o.OutDir, rundir.LogFile), "seed")
	}
	first := seedOf()
	if config := textOf(t, o.OutDir, rundir.ConfigFile); !strings.Contains(config, "random_seed: "+first) ||
		strings.Contains(config, "draw_seed") {
		t.Errorf("the seed %s is not repeated by\n%s", first, config)
	}
	o.MaxSteps = 2
	resumed := seedOf()
	o.OutDir = t.TempDir()
	if other := seedOf(); resumed != first || other == first {
		t.Errorf("the seed is %s, then %s on resuming, and %s in another run", first, resumed, other)
	}
}

func TestTheSitesCommandEmptiesTheCache(t *testing.T) {
	for status, cleared := range []string{"true", "false"} {
		o, messages := oneStepOnGolden(t)
		trace := filepath.Join(t.TempDir(), "ran")
		o.ClearCachesCommand = fmt.Sprintf("touch %s; echo a password is required; exit %d", shellquote.Join(trace), status)
		testkit.Must(Run(t.Context(), o))
		warned := strings.Contains(messages.seen.String(), "a password is required")
		if got := logged(textOf(t, o.OutDir, rundir.LogFile), "cache_clear"); got != cleared || warned != (status != 0) ||
			!atomicfile.Exists(trace) {
			t.Errorf("after status %d, cache_clear is %s, and the run said %s", status, got, &messages.seen)
		}
		if strings.Contains(textOf(t, o.OutDir, rundir.ConfigFile), "touch") {
			t.Error("the run's config holds the command")
		}
	}
}
