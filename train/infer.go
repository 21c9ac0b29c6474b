package train

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/folderlock"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/mlperf/loadgen"
	"github.com/rgat/rgat/internal/mlperf/offline"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/predict"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
)

// InferOptions say which of MLPerf Inference's tests to run. OutDir takes the logs, and is "output" if empty.
type InferOptions struct {
	EvaluateOptions `yaml:",inline"`
	Accuracy        bool    `yaml:"accuracy" help:"answer every seed once and score the answers, in place of the timed test"`
	UserConf        string  `yaml:"user_conf" help:"LoadGen's settings (default user.conf, if there is one)"`
	AuditConf       string  `yaml:"audit_conf" help:"a compliance test's settings (default audit.config, if there is one)"`
	QPS             float64 `yaml:"qps" range:"0..1000000000" help:"the expected samples per second (default that of --user_conf, or measured)"`
	Time            float64 `yaml:"time" range:"0..1000000" help:"the minimum duration of a timed test, in seconds (default 600, or that of --user_conf)"`
	Count           int     `yaml:"count" range:"0.." help:"the minimum number of samples in a timed test (default the number of seeds, or that of --user_conf)"`
	Debug           bool    `yaml:"debug" help:"also keep LoadGen's trace"`
	ExpandOnce      bool    `yaml:"expand_once" help:"sample as training does, so that an answer depends on the other seeds of its batch"`
	Submission      bool    `yaml:"submission" help:"lay out a submission: the accuracy test, the timed test and TEST01"`
	System          string  `yaml:"system" help:"for --submission: YAML or JSON with the system's undetectable fields"`
}

// Inference is what one or more tests have found.
type Inference struct {
	// Accuracy is nil without an accuracy test.
	Accuracy *float64 `json:"accuracy,omitempty"`
	Seeds    int      `json:"seeds"`
	// BatchSize is per rank.
	BatchSize int `json:"batch_size"`
	// SamplesPerSecond and Validity, which is VALID or INVALID, are LoadGen's for a performance test.
	SamplesPerSecond float64 `json:"samples_per_s,omitempty"`
	Validity         string  `json:"validity,omitempty"`
	// Folder holds the logs, or the submission.
	Folder string `json:"folder"`
}

// Infer runs MLPerf Inference's Offline scenario under LoadGen, on all of this machine's GPUs or else its CPU.
// It needs a build with the tag loadgen. A test that LoadGen finds invalid is a result, not an error.
func Infer(ctx context.Context, o InferOptions) (*Inference, error) {
	if !loadgen.Present {
		return nil, loadgen.ErrAbsent
	}
	if err := cmp.Or(o.check(), requireOneProcess("infer")); err != nil {
		return nil, err
	}
	base, err := o.source().Base()
	if err != nil {
		return nil, err
	}
	delete(base.Stored, "val_batch_size") // that of training is far too small
	log := logging.To(o.Progress)
	config, err := o.configureLoadGen(log)
	if err != nil {
		return nil, err
	}
	defer config.Close()
	if err := os.MkdirAll(o.OutDir, 0o777); err != nil {
		return nil, fmt.Errorf("--out_dir: %w", err)
	}
	lock, err := folderlock.Try(o.OutDir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	return job.Alone(ctx, o.request("infer"), base, log, func(ctx context.Context, j *job.Job) (result *Inference, err error) {
		m, err := predict.Open(ctx, j, o.source().Path(), o.Seeds == "")
		if err != nil {
			return nil, err
		}
		defer m.Close()
		seeds, err := o.library(ctx, m)
		if err != nil {
			return nil, err
		}
		system := &offline.System{Model: m, Seeds: seeds, LoadGen: config, Trace: o.Debug}
		if err := system.ChooseBatchSize(); err != nil {
			return nil, err
		}
		method := predict.Independent
		if o.ExpandOnce {
			method = predict.Sampled
		}
		err = m.WithPredictors(ctx, nil, method, func(predictors []*replica.Predictor) (err error) {
			system.Predictors = predictors
			tested, err := o.runTests(ctx, system, base.Shape != nil)
			result = (*Inference)(tested)
			return err
		})
		return result, err
	})
}

// check also fills in the files, as the reference finds them.
func (o *InferOptions) check() error {
	o.OutDir = cmp.Or(o.OutDir, "output")
	if o.UserConf == "" && atomicfile.Exists("user.conf") {
		o.UserConf = "user.conf"
	}
	if o.AuditConf == "" && atomicfile.Exists("audit.config") {
		o.AuditConf = "audit.config"
	}
	switch err := checkOwn(o); {
	case err != nil:
		return err
	case o.Submission && o.AuditConf == "":
		return usage.Errorf("--submission needs --audit_conf: compliance/TEST01/rgat/audit.config, in a checkout of mlcommons/inference")
	case o.Accuracy && o.AuditConf != "":
		return usage.Errorf("--accuracy contradicts %s, which is for a timed test; leave one out", o.AuditConf)
	case o.System != "" && !o.Submission:
		return usage.Errorf("--system is for --submission")
	}
	return nil
}

func (o InferOptions) configureLoadGen(log *logging.Logger) (*loadgen.Config, error) {
	// LoadGen passes over an audit file that it cannot read, and the test would then pass for one.
	for _, file := range []struct{ flag, path string }{{"--user_conf", o.UserConf}, {"--audit_conf", o.AuditConf}} {
		if file.path == "" {
			continue
		}
		if _, err := atomicfile.ReadSmall(file.path, 1<<20); err != nil {
			return nil, fmt.Errorf("%s: %w", file.flag, err)
		}
		log.Infof("LoadGen takes %s from %s.", file.flag, file.path)
	}
	config, err := loadgen.Configure(o.UserConf)
	if err != nil {
		return nil, err
	}
	config.TargetRate, config.MinSamples = cmp.Or(o.QPS, config.TargetRate), cmp.Or(o.Count, config.MinSamples)
	config.MinDuration = cmp.Or(time.Duration(o.Time*float64(time.Second)), config.MinDuration)
	return config, nil
}

// library returns the seeds that LoadGen's samples index. A file's repeats stay, since the accuracy script looks each index up in it.
func (o InferOptions) library(ctx context.Context, m *predict.Model) ([]int32, error) {
	switch {
	case o.Seeds == "" && len(m.Data.Validation) > 0:
		return m.Data.Validation, nil
	case o.Seeds == "":
		return o.labelledSeeds(ctx, m)
	case o.Accuracy || o.Submission:
		return m.ReadSeedsToScore(ctx, o.Seeds)
	default:
		return m.ReadSeeds(ctx, o.Seeds)
	}
}

func (o InferOptions) runTests(ctx context.Context, system *offline.System, isPublished bool) (*offline.Result, error) {
	if !o.Submission {
		if err := offline.SetAsideLogs(o.OutDir, system.Model.Job.Log); err != nil {
			return nil, err
		}
	}
	result := system.NewResult(o.OutDir)
	switch {
	case o.Submission:
		config, err := o.repeatable(system.Model.Job.Settings())
		if err != nil {
			return nil, err
		}
		return system.Submit(ctx, offline.Submission{
			Folder: o.OutDir, AuditConf: o.AuditConf, SystemFile: o.System, Weights: o.source().Path(), Retrained: !isPublished, Config: config,
		})
	case o.Accuracy:
		accuracy, err := system.Accuracy(ctx, o.OutDir)
		if err != nil {
			return nil, err
		}
		result.Accuracy = &accuracy
	default:
		timed, err := system.Performance(ctx, o.OutDir, o.AuditConf)
		if err != nil {
			return nil, err
		}
		offline.SetPerformance(result, timed)
	}
	return result, nil
}

// repeatable returns a config with the data, the model and the devices. LoadGen's settings have a file of their own.
func (o InferOptions) repeatable(s settings.Settings) ([]byte, error) {
	values := settings.ValuesOf(s.Storable())
	for field := range settings.Fields(Options{}) {
		if !field.IsFor("infer") {
			delete(values, field.Name)
		}
	}
	values["weights"], values["seeds"] = settings.Absolute(o.source().Path()), settings.Absolute(o.Seeds)
	values["expand_once"] = strconv.FormatBool(o.ExpandOnce)
	return values.YAML()
}
