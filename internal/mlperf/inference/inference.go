// Package inference holds what MLPerf Inference's rules ask of a result, and the folders that its submission checker reads.
package inference

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/mlperf/loadgen"
	"github.com/rgat/rgat/internal/mlperf/submission"
)

const (
	// TargetAccuracy is 99% of the published checkpoint's.
	TargetAccuracy = 0.99 * 0.7286
	leastDuration  = 600 * time.Second
	// round is the one whose folders a Package has. The checker assumes an older one, which had others.
	round = "v6.1"
)

// Run is what the rules look at before a test, beside the settings.
type Run struct {
	Samples int
	LoadGen loadgen.Settings
	// Retrained says that the weights are not in the published checkpoint's form. The submitter answers for their values.
	Retrained bool
}

// OpenBecause lists what puts a run outside the closed division.
func (r Run) OpenBecause() (reasons []string) {
	if r.Retrained {
		reasons = append(reasons, "the weights are not the benchmark's RGAT.pt")
	}
	if r.Samples != loadgen.BenchmarkSamples {
		reasons = append(reasons, fmt.Sprintf("there are %d seeds, not %d", r.Samples, loadgen.BenchmarkSamples))
	}
	if r.LoadGen.MinDuration < leastDuration {
		reasons = append(reasons, fmt.Sprintf("a test may end after %v, not %v", r.LoadGen.MinDuration, leastDuration))
	}
	return reasons
}

// Package names the folders of one system's result:
//
//	submission/<division>/<org>/systems/<system>.json
//	submission/<division>/<org>/src/rgat/
//	submission/<division>/<org>/documentation/calibration.md, for int8
//	submission/<division>/<org>/results/<system>/rgat/Offline/{accuracy,performance/run_1,TEST01}/
//	audit/
type Package struct {
	Folder, Division, Org, System string
}

// Root is the folder that the checker takes.
func (p Package) Root() string { return filepath.Join(p.Folder, "submission") }

func (p Package) within(names ...string) string {
	return filepath.Join(p.Root(), p.Division, p.Org, filepath.Join(names...))
}

func (p Package) result() string { return p.within("results", p.System, "rgat", "Offline") }

// Accuracy takes the logs of the accuracy test.
func (p Package) Accuracy() string { return filepath.Join(p.result(), "accuracy") }

// Performance takes the logs of the timed test.
func (p Package) Performance() string { return filepath.Join(p.result(), "performance", "run_1") }

// Audit takes the logs of TEST01, from which MLCommons' script makes the package's folder of that name.
func (p Package) Audit() string { return filepath.Join(p.Folder, "audit") }

// Measurements say how the weights and the features were used, in the checker's fields.
type Measurements struct {
	InputTypes      string `json:"input_data_types"`
	Retraining      string `json:"retraining"`
	StartingWeights string `json:"starting_weights_filename"`
	WeightTypes     string `json:"weight_data_types"`
	Transformations string `json:"weight_transformations"`
}

// Description is all of a package but its logs.
type Description struct {
	System       submission.System
	Measurements Measurements
	Version      string
	// Quantization describes the method, if there is one.
	Quantization string
	// Config has the settings of `rgat infer`, and LoadGen those that its tests ran with.
	Config  []byte
	LoadGen loadgen.Settings
}

// availabilities has Inference's words by those of Training's log.
var availabilities = map[string]string{"onprem": "available", "cloud": "available", "preview": "preview", "research": "rdi"}

const (
	resultReadme = "# rgat\n\nThese results come from rgat %s. " +
		"With the data prepared as its docs/mlperf/inference.md says, this repeats them:\n\n" +
		"    rgat infer --config config.yaml --user_conf user.conf --submission --audit_conf audit.config --out_dir results\n"
	sourceReadme = "# rgat\n\nThe source of rgat %s belongs in this folder. `scripts/build --loadgen PREFIX` builds it.\n"
	userConf     = "rgat.Offline.target_qps = %.3f\nrgat.Offline.min_duration = %d\n" +
		"rgat.Offline.min_query_count = %d\nrgat.Offline.performance_sample_count_override = %d\n"
)

// Describe writes the files around the logs.
func (p Package) Describe(d Description) error {
	system := maps.Clone(d.System)
	for field, value := range system {
		// The checker wants a word on accelerators also where there are none.
		if value == "" && strings.HasPrefix(field, "accelerator_") && system["accelerators_per_node"] == "0" {
			system[field] = "N/A"
		}
	}
	system["division"], system["status"] = p.Division, availabilities[d.System.Status()]
	inResult := func(name string) string { return filepath.Join(p.result(), name) }
	if d.Quantization != "" {
		if err := atomicfile.WriteFile(p.within("documentation", "calibration.md"), []byte(d.Quantization)); err != nil {
			return err
		}
	}
	test := d.LoadGen
	return errors.Join(
		writeJSON(p.within("systems", p.System+".json"), system),
		writeJSON(inResult("measurements.json"), d.Measurements),
		atomicfile.WriteFile(inResult("config.yaml"), d.Config),
		atomicfile.WriteFile(inResult("user.conf"),
			fmt.Appendf(nil, userConf, test.TargetRate, test.MinDuration.Milliseconds(), test.MinSamples, test.LoadedSamples)),
		atomicfile.WriteFile(inResult("README.md"), fmt.Appendf(nil, resultReadme, d.Version)),
		atomicfile.WriteFile(p.within("src", "rgat", "README.md"), fmt.Appendf(nil, sourceReadme, d.Version)),
	)
}

func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(path, append(text, '\n'))
}

// LastSteps are the commands, for a checkout of mlcommons/inference, whose own output a package must hold.
func (p Package) LastSteps() []string {
	return []string{
		shellquote.Join("python3", "compliance/TEST01/run_verification.py", "--dtype", "int32",
			"-r", p.result(), "-c", p.Audit(), "-o", p.result()),
		shellquote.Join("python3", "tools/submission/truncate_accuracy_log.py", "--input", p.Root(), "--submitter", p.Org,
			"--backup", filepath.Join(p.Folder, "backup")),
		"cd tools/submission && " + shellquote.Join("python3", "-m", "submission_checker.main", "--version", round, "--input", p.Root()),
	}
}
