package offline

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/mlperf/inference"
	"github.com/rgat/rgat/internal/mlperf/loadgen"
	"github.com/rgat/rgat/internal/mlperf/series"
	"github.com/rgat/rgat/internal/mlperf/submission"
	"github.com/rgat/rgat/internal/train/run"
	"github.com/rgat/rgat/internal/train/settings"
)

// Result is what one or more tests have found. The public train.Inference describes its fields.
type Result struct {
	Accuracy         *float64 `json:"accuracy,omitempty"`
	Seeds            int      `json:"seeds"`
	BatchSize        int      `json:"batch_size"`
	SamplesPerSecond float64  `json:"samples_per_s,omitempty"`
	Validity         string   `json:"validity,omitempty"`
	Folder           string   `json:"folder"`
}

// NewResult has no test yet.
func (s *System) NewResult(folder string) *Result {
	return &Result{Seeds: len(s.Seeds), BatchSize: s.Model.Job.Settings().ValBatchSize, Folder: folder}
}

// SetPerformance notes a performance test in a result.
func SetPerformance(r *Result, test loadgen.Result) {
	r.SamplesPerSecond, r.Validity = test.Rate, "INVALID"
	if test.Valid {
		r.Validity = "VALID"
	}
}

// Submission says what to lay out as one.
type Submission struct {
	Folder, AuditConf, SystemFile, Weights string
	Retrained                              bool
	// Config repeats the tests.
	Config []byte
}

// Submit runs the accuracy test, the performance test and TEST01 into the folders that MLCommons' checker reads.
func (s *System) Submit(ctx context.Context, o Submission) (*Result, error) {
	j := s.Model.Job
	layout := submission.Layout{Org: j.Settings().SubmissionOrg, System: run.Platform(j)}
	if err := layout.Check(); err != nil {
		return nil, err
	}
	system, err := series.DescribeSystem(j, layout, o.SystemFile)
	if err != nil {
		return nil, err
	}
	folder, err := filepath.Abs(o.Folder)
	if err != nil {
		return nil, err
	}
	p := inference.Package{Folder: folder, Org: layout.Org, System: layout.System}
	if atomicfile.Exists(p.Root()) {
		return nil, fmt.Errorf("%s exists; move it away, or give another --out_dir", p.Root())
	}
	p.Division = s.division(o)

	accuracy, err := s.Accuracy(ctx, p.Accuracy())
	if err != nil {
		return nil, err
	}
	if p.Division == "closed" && accuracy < inference.TargetAccuracy {
		j.Log.Warnf("the accuracy is %.4f, and the closed division needs %.4f", accuracy, inference.TargetAccuracy)
	}
	timed, err := s.Performance(ctx, p.Performance(), "")
	if err != nil {
		return nil, err
	}
	description := inference.Description{
		System: system, Measurements: s.measurements(o), Version: version.String(),
		Config: o.Config, LoadGen: s.LoadGen.Within(len(s.Seeds)),
	}
	if j.Settings().Precision == "int8" {
		description.Quantization = inference.QuantizationMethod(cpu.WeightBits())
		description.Measurements.Transformations += "; quantisation, as documentation/calibration.md describes"
	}
	description.LoadGen.TargetRate = s.TargetRate()
	if err := p.Describe(description); err != nil {
		return nil, err
	}
	audited, err := s.Performance(ctx, p.Audit(), o.AuditConf)
	if err != nil {
		return nil, err
	}
	if err := p.ScoreAudit(s.label); err != nil {
		return nil, err
	}
	timed.Valid = timed.Valid && audited.Valid
	steps := strings.Join(p.LastSteps(), "\n  ")
	j.Log.Infof("MLCommons' own scripts finish and check it. In a checkout of mlcommons/inference:\n  %s", steps)
	result := s.NewResult(p.Root())
	result.Accuracy = &accuracy
	SetPerformance(result, timed)
	return result, nil
}

func (s *System) division(o Submission) string {
	required, got := settings.Closed(), s.Model.Job.Settings().Spec
	required.GraphRules, got.NumClasses, got.TargetType = settings.InferenceGraph, s.Model.Data.Classes, s.Model.Data.TargetType().Name
	required.Optimizer, required.Stopping = got.Optimizer, got.Stopping // nothing is trained
	facts := inference.Run{Samples: len(s.Seeds), LoadGen: s.LoadGen.Settings, Retrained: o.Retrained}
	reasons := append(settings.DepartsFrom(required, got), facts.OpenBecause()...)
	if len(reasons) == 0 {
		return "closed"
	}
	s.Model.Job.Log.Infof("This is laid out for the open division: %s.", strings.Join(reasons, "; "))
	return "open"
}

func (s *System) measurements(o Submission) inference.Measurements {
	precision := s.Model.Job.Settings().Precision
	m := inference.Measurements{
		InputTypes: s.Model.Data.Features.Format(s.Model.Data.Target).Type.String(), WeightTypes: precision,
		StartingWeights: filepath.Base(o.Weights), Retraining: "No",
		Transformations: "attention vectors are folded through the projections",
	}
	if o.Retrained {
		m.Retraining = "Yes"
	}
	return m
}
