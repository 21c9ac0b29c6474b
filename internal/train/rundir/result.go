package rundir

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/train/task"
)

const (
	resultVersion = 2
	// maxResultBytes holds the scores of a great many classes.
	maxResultBytes = 64 << 20
)

// The statuses of a run.
const (
	Success  = "success"
	Missed   = "missed"
	Finished = "finished"
	Stopped  = "stopped"
)

// StatusOf tells how a run has ended.
func StatusOf(reachedTarget, stopped, hasTarget bool) string {
	switch {
	case stopped:
		return Stopped
	case reachedTarget:
		return Success
	case hasTarget:
		return Missed
	default:
		return Finished
	}
}

// Result is result.json. The public train.Result has the same keys, and describes them.
type Result struct {
	FormatVersion     int         `json:"format_version"`
	Status            string      `json:"status"`
	Task              task.Kind   `json:"task"`
	Metric            task.Metric `json:"metric"`
	ValScore          *float64    `json:"val_score"`
	BestValScore      *float64    `json:"best_val_score"`
	ValAccuracy       *float64    `json:"val_accuracy"`
	BestValAccuracy   *float64    `json:"best_val_accuracy"`
	BestStep          int         `json:"best_step"`
	StoppedEarly      bool        `json:"stopped_early"`
	LargestClassShare float64     `json:"largest_class_share"`
	OneClassPredicted bool        `json:"one_class_predicted"`
	TestAccuracy      *float64    `json:"test_accuracy,omitempty"`
	TestMacroF1       *float64    `json:"test_macro_f1,omitempty"`
	Target            *float64    `json:"target,omitempty"`
	Steps             int         `json:"steps"`
	Epochs            float64     `json:"epochs"`

	TimeToTrain    float64            `json:"time_to_train_s"`
	LoadTime       float64            `json:"load_s"`
	TrainTime      float64            `json:"train_s"`
	EvalTime       float64            `json:"eval_s"`
	TrainSeedsPerS float64            `json:"train_seeds_per_s"`
	StepTime       map[string]float64 `json:"step_time_s"`
	GPUs           []machine.Use      `json:"gpus,omitempty"`
	Stragglers     []Straggler        `json:"stragglers,omitempty"`
	GPUPeak        int                `json:"gpu_peak_bytes,omitempty"`

	Parameters      int      `json:"parameters"`
	Device          string   `json:"device"`
	WorldSize       int      `json:"world_size"`
	GlobalBatchSize int      `json:"global_batch_size"`
	Division        string   `json:"division,omitempty"`
	OpenBecause     []string `json:"open_because,omitempty"`
	Version         string   `json:"version"`
	OutDir          string   `json:"out_dir"`

	Validation *task.Scores `json:"validation,omitempty"`
	Test       *task.Scores `json:"test,omitempty"`

	// MayHaveStopped is set for a result of the first release, which does not tell whether a signal ended the run.
	MayHaveStopped bool `json:"-"`
}

// ReadResult returns the result in a run's folder, or nil if the run has not ended.
func ReadResult(dir string) (*Result, error) {
	path := filepath.Join(dir, ResultFile)
	text, err := atomicfile.ReadSmall(path, maxResultBytes)
	if err != nil {
		return nil, unlessMissing(err)
	}
	var stored storedResult
	if err := json.Unmarshal(text, &stored); err != nil || stored.Status == "" {
		return nil, fmt.Errorf("%s is damaged: %w", path, cmp.Or(err, errors.New("it has no status")))
	}
	if stored.FormatVersion > resultVersion {
		return nil, fmt.Errorf("%s has format version %d, and this rgat reads up to %d; use a newer rgat", path, stored.FormatVersion, resultVersion)
	}
	return &stored.Result, upgrade(&stored)
}

// storedResult also has the keys of earlier versions.
type storedResult struct {
	Result
	Outcome string `json:"outcome"`
}

func (r *Result) write(dir string) error {
	r.FormatVersion = resultVersion
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(filepath.Join(dir, ResultFile), append(text, '\n'))
}
