package rundir

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/train/task"
)

const explanationFormat, explanationVersion = "rgat importances", 1

// Explanation is importances.json. The public train.Explanation has the same keys, and describes them.
type Explanation struct {
	Metric      task.Metric  `json:"metric"`
	Score       float64      `json:"score"`
	Seeds       int          `json:"seeds"`
	Repeats     int          `json:"repeats"`
	Importances []Importance `json:"importances"`
}

// Importance is that of one column or relation.
type Importance struct {
	Table     string  `json:"table"`
	Column    string  `json:"column"`
	Relation  string  `json:"relation,omitempty"`
	Drop      float64 `json:"drop"`
	Deviation float64 `json:"standard_deviation"`
}

type storedExplanation struct {
	Explanation
	// Weights is the WeightsChecksum of those that were explained.
	Weights string `json:"weights"`
}

// WeightsChecksum tells the weights of a run from those that it had before it was resumed.
func WeightsChecksum(dir string) (string, error) {
	file, err := os.Open(filepath.Join(dir, WeightsFile))
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := xxhash.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%016x", hash.Sum64()), err
}

// Write saves it in the folder of the run whose weights have that checksum.
func (e *Explanation) Write(dir, checksum string) error {
	return manifest.Write(filepath.Join(dir, ImportancesFile), manifest.Manifest[storedExplanation]{
		Format: explanationFormat, Version: explanationVersion, Details: storedExplanation{*e, checksum},
	})
}

// ReadExplanation returns nil if a run has none, or if its weights have changed since.
func ReadExplanation(dir string) (*Explanation, error) {
	stored, err := manifest.Read[storedExplanation](filepath.Join(dir, ImportancesFile), explanationFormat, explanationVersion)
	if err != nil {
		return nil, unlessMissing(err)
	}
	if checksum, err := WeightsChecksum(dir); err != nil || checksum != stored.Details.Weights {
		return nil, unlessMissing(err)
	}
	return &stored.Details.Explanation, nil
}
