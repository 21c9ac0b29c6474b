package rundir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rgat/rgat/internal/train/task"
)

// Metric is a line of metrics.jsonl: a step, with Loss and Seeds, or an evaluation.
type Metric struct {
	Step        int      `json:"step"`
	Loss        *float32 `json:"loss,omitempty"`
	ValAccuracy *float64 `json:"val_accuracy,omitempty"`
	// ValScore is that of Metric, if the run goes by another than the accuracy.
	Metric   task.Metric `json:"metric,omitempty"`
	ValScore *float64    `json:"val_score,omitempty"`
	Seeds    int         `json:"seeds,omitempty"`
	Epoch    float64     `json:"epoch"`
	Seconds  float64     `json:"time_s"`
	RankTimes
}

// RankTimes are part of an evaluation's line, and cover the time since the one before.
type RankTimes struct {
	// SlowestRank is the one whose own work took longest, by however little.
	SlowestRank *int `json:"slowest_rank,omitempty"`
	// RankSeconds has each rank's time by stage.
	RankSeconds []map[string]float64 `json:"rank_seconds,omitempty"`
	// Straggler is set where one is first named.
	Straggler *Straggler `json:"straggler,omitempty"`
}

// Straggler is a monitor.Straggler as it is stored.
type Straggler struct {
	Rank          int     `json:"rank"`
	Node          int     `json:"node"`
	Host          string  `json:"host"`
	Stage         string  `json:"stage"`
	Seconds       float64 `json:"seconds"`
	OthersSeconds float64 `json:"others_seconds"`
	Elapsed       float64 `json:"elapsed_seconds"`
}

// Score is an evaluation's result by the run's metric, and nil for a step.
func (m Metric) Score() *float64 { return cmp.Or(m.ValScore, m.ValAccuracy) }

// AddMetric appends a line, after Begin.
func (f *Folder) AddMetric(m Metric) error { return json.NewEncoder(f.metrics).Encode(m) }

// ReadMetrics leaves out a last line that is cut short, since the run may be writing it or was killed.
func ReadMetrics(dir string) (metrics []Metric, err error) {
	path := filepath.Join(dir, MetricsFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var damage error
	for n, line := range bytes.Split(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\n")) {
		var m Metric
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if damage != nil {
			return nil, damage
		}
		if err := json.Unmarshal(line, &m); err != nil {
			damage = fmt.Errorf("%s, line %d, is damaged: %w", path, n+1, err)
		} else {
			metrics = append(metrics, m)
		}
	}
	return metrics, nil
}

// copyMetricsUpTo leaves out what will be done again, and a line that a crash cut short.
func (f *Folder) copyMetricsUpTo(w io.Writer, at Progress) error {
	old, err := os.ReadFile(f.path(MetricsFile))
	if unlessMissing(err) != nil {
		return err
	}
	kept := 0
	for text := range bytes.Lines(old) {
		var line Metric
		isWhole := json.Unmarshal(text, &line) == nil && text[len(text)-1] == '\n'
		if !isWhole || line.Step > at.Step || line.Score() != nil && line.Step > at.EvaluatedStep {
			break
		}
		kept += len(text)
	}
	_, err = w.Write(old[:kept])
	return err
}
