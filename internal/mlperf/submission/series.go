// Package submission owns an MLPerf series: which of its runs are finished, the package that they
// are handed in as, the system description, the score, and the reference's convergence points.
package submission

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/atomicfile"
)

const (
	stateFile    = "series.json"
	stateVersion = 1
	// anyResult looks under every name, as the organisation and the system are settings too.
	anyResult = "*/results/*/*/result_*.txt"
)

// Series is a folder of runs that differ only in their seeds, beside the package made from them.
type Series struct {
	folder string
	layout Layout
	state  state
}

type state struct {
	Version int `json:"version"`
	// FirstSeed is run 0's, and each further run has the next. It is drawn once, so that a run that
	// is cut short comes back with the same seed and nobody picks among seeds.
	FirstSeed int64             `json:"first_seed"`
	Settings  map[string]string `json:"settings"`
}

// Open goes on with the series in a folder, which must have the same settings, or starts one at firstSeed.
func Open(folder string, layout Layout, settings map[string]string, firstSeed int64) (*Series, error) {
	s := &Series{folder: folder, layout: layout}
	path := filepath.Join(folder, stateFile)
	text, err := atomicfile.ReadSmall(path, maxDescriptionBytes)
	if errors.Is(err, fs.ErrNotExist) {
		s.state = state{stateVersion, firstSeed, settings}
		return s, s.start(path)
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &s.state); err != nil {
		return nil, fmt.Errorf("%s is damaged, so the series cannot continue; give another --out_dir: %w", path, err)
	}
	if s.state.Version != stateVersion {
		return nil, fmt.Errorf("%s has version %d, and this rgat reads version %d; give another --out_dir",
			path, s.state.Version, stateVersion)
	}
	if len(s.matching(anyResult)) > 0 {
		return s, s.sameSettings(settings)
	}
	// With nothing to keep, a setting that stopped the first run may be put right.
	s.state = state{stateVersion, firstSeed, settings}
	return s, s.save(path)
}

// start refuses a folder with runs or results of unknown origin, which the series would replace or count.
func (s *Series) start(path string) error {
	if taken := append(s.matching("run_*"), s.matching(anyResult)...); len(taken) > 0 {
		return fmt.Errorf("%s exists, but %s does not; give another --out_dir", filepath.Join(s.folder, taken[0]), path)
	}
	return s.save(path)
}

func (s *Series) save(path string) error { return writeJSON(path, s.state) }

func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(path, append(text, '\n'))
}

func (s *Series) matching(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(s.folder), pattern) // fails only for a malformed pattern
	return names
}

func (s *Series) sameSettings(settings map[string]string) error {
	// Backward, so that another version is named before the flags, which it may spell differently.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(settings))) {
		if was, known := s.state.Settings[name]; known && was != settings[name] {
			return fmt.Errorf("the series in %s ran with %s %q, not %q; repeat its settings, or give another --out_dir",
				s.folder, name, was, settings[name])
		}
	}
	return nil
}

// Seed is run n's.
func (s *Series) Seed(n int) int64 { return s.state.FirstSeed + int64(n) }

// RunFolder is run n's --out_dir.
func (s *Series) RunFolder(n int) string {
	return filepath.Join(s.folder, fmt.Sprintf("run_%d", n))
}

// Unfinished lists which of so many runs have no result in the package yet.
func (s *Series) Unfinished(runs int) ([]int, error) {
	if _, err := os.Stat(s.resultFile(runs)); err == nil {
		return nil, fmt.Errorf("the series in %s has more than --runs %d finished runs; raise it, or give another --out_dir",
			s.folder, runs)
	}
	var left []int
	for n := range runs {
		if _, err := s.result(n); errors.Is(err, fs.ErrNotExist) {
			left = append(left, n)
		} else if err != nil {
			return nil, err
		}
	}
	return left, nil
}

// Begin removes what a cut run n left, so that it starts from step 0.
func (s *Series) Begin(n int) error { return os.RemoveAll(s.RunFolder(n)) }

// Finish puts the log of a run that came to its end into the package, which marks the run finished.
func (s *Series) Finish(n int, logPath string) error {
	log, err := os.ReadFile(logPath)
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(s.resultFile(n), log)
}

func (s *Series) result(n int) (Result, error) {
	log, err := os.ReadFile(s.resultFile(n))
	if err != nil {
		return Result{}, err
	}
	result, err := parseLog(log)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w; remove the file to repeat that run", s.resultFile(n), err)
	}
	return result, nil
}

// Score reads the results of so many finished runs.
func (s *Series) Score(runs int) (Score, error) {
	results := make([]Result, runs)
	for n := range results {
		var err error
		if results[n], err = s.result(n); err != nil {
			return Score{}, err
		}
	}
	return newScore(results), nil
}
