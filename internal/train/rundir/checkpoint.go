package rundir

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/weights"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
)

const (
	checkpointVersion = 1

	versionKey, progressKey, checksumPrefix = "rgat_checkpoint", "progress", "crc32."
	stepKey                                 = "rgat_step"
	meanPrefix, variancePrefix, bestPrefix  = "adam.mean.", "adam.variance.", "best."
)

// Progress is how far a run has come.
type Progress struct {
	// Step counts the updates of the run, and AdamSteps those that the moments have seen.
	Step      int `json:"step"`
	AdamSteps int `json:"adam_steps"`
	// Epochs is the share of the training seeds that has been used, counting on through the epochs.
	// It places a run with any batch size.
	Epochs float64 `json:"epochs"`
	// EvaluatedStep is the step of the last evaluation, or 0, and Score its result by Metric. A regression's Accuracy is 0.
	EvaluatedStep int         `json:"evaluated_step"`
	Metric        task.Metric `json:"metric"`
	Score         float64     `json:"val_score"`
	Accuracy      float64     `json:"val_accuracy"`
	// BestStep is that of the best evaluation, or 0, and SinceBest counts the evaluations after it.
	BestStep     int     `json:"best_step,omitempty"`
	BestScore    float64 `json:"best_val_score,omitempty"`
	BestAccuracy float64 `json:"best_val_accuracy,omitempty"`
	SinceBest    int     `json:"evaluations_since_best,omitempty"`
	// Seconds is the time of the run so far.
	Seconds float64 `json:"time_s"`
}

// Checkpoint is one safetensors file, with its version, progress and checksums as metadata.
// It holds tensors under PyG's names. Plain weights have no moments, and of the progress at most the step.
type Checkpoint struct {
	Progress
	Weights, Mean, Variance map[string]weights.Tensor
	// Best has the weights of BestStep, or is empty.
	Best map[string]weights.Tensor
	// Notes is nil in the files of other programs and earlier releases.
	Notes *Notes
}

// WriteCheckpoint saves a checkpoint atomically.
func WriteCheckpoint(path string, c *Checkpoint) error {
	tensors := maps.Clone(c.Weights)
	for name := range c.Weights {
		tensors[meanPrefix+name], tensors[variancePrefix+name] = c.Mean[name], c.Variance[name]
	}
	for name, tensor := range c.Best {
		tensors[bestPrefix+name] = tensor
	}
	progress, err := json.Marshal(c.Progress)
	if err != nil {
		return err
	}
	metadata := map[string]string{
		versionKey: strconv.Itoa(checkpointVersion), progressKey: string(progress), checksumPrefix + progressKey: checksum(progress),
	}
	for name, tensor := range tensors {
		metadata[checksumPrefix+name] = checksum(hostmem.As[byte](tensor.Values))
	}
	if err := c.Notes.addTo(metadata); err != nil {
		return err
	}
	return weights.Write(path, tensors, metadata)
}

func checksum(data []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data)) }

// ReadCheckpoint opens one of our checkpoints, one of the reference's, or plain weights.
func ReadCheckpoint(path string) (*Checkpoint, error) {
	c, err := readCheckpoint(path)
	if err != nil {
		return nil, err
	}
	return c, upgrade(c)
}

func readCheckpoint(path string) (c *Checkpoint, err error) {
	file, err := weights.Read(path)
	switch {
	case err != nil:
		return nil, err
	case file.Training != nil:
		return fromReference(file), nil
	case file.Metadata[versionKey] == "" && file.Metadata[progressKey] == "":
		step, _ := strconv.ParseUint(file.Metadata[stepKey], 10, 31) // others' weights have none
		c = &Checkpoint{Progress: Progress{Step: int(step)}, Weights: file.Tensors}
	default:
		c, err = fromOurs(file)
	}
	if err == nil {
		c.Notes, err = readNotes(file.Metadata)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func fromOurs(file *weights.File) (*Checkpoint, error) {
	if found := file.Metadata[versionKey]; found != strconv.Itoa(checkpointVersion) {
		return nil, fmt.Errorf("the checkpoint has format version %q, and this rgat reads %d; use a newer rgat", found, checkpointVersion)
	}
	c, best := newCheckpoint(), map[string]weights.Tensor{}
	progress := []byte(file.Metadata[progressKey])
	if checksum(progress) != file.Metadata[checksumPrefix+progressKey] || json.Unmarshal(progress, &c.Progress) != nil {
		return nil, fmt.Errorf("the checkpoint is damaged: its %s does not match its checksum", progressKey)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Tensors)) {
		tensor := file.Tensors[name]
		if checksum(hostmem.As[byte](tensor.Values)) != file.Metadata[checksumPrefix+name] {
			return nil, fmt.Errorf("the checkpoint is damaged: the tensor %q does not match its checksum", name)
		}
		if rest, ok := strings.CutPrefix(name, meanPrefix); ok {
			c.Mean[rest] = tensor
		} else if rest, ok := strings.CutPrefix(name, variancePrefix); ok {
			c.Variance[rest] = tensor
		} else if rest, ok := strings.CutPrefix(name, bestPrefix); ok {
			best[rest], c.Best = tensor, best
		} else {
			c.Weights[name] = tensor
		}
	}
	return c, nil
}

// fromReference gives zero moments to the tensors that never had a gradient.
func fromReference(file *weights.File) *Checkpoint {
	c := newCheckpoint()
	c.Weights, c.Step, c.Epochs = file.Tensors, file.Training.Step, file.Training.Epoch
	for name, tensor := range file.Tensors {
		moments := file.Training.Adam[name]
		c.Mean[name] = weights.Tensor{Shape: tensor.Shape, Values: moments.First}
		c.Variance[name] = weights.Tensor{Shape: tensor.Shape, Values: moments.Second}
		c.AdamSteps = max(c.AdamSteps, moments.Step)
	}
	return c
}

func newCheckpoint() *Checkpoint {
	return &Checkpoint{Weights: map[string]weights.Tensor{}, Mean: map[string]weights.Tensor{}, Variance: map[string]weights.Tensor{}}
}

// FitToWeights adds what a file in the form of MLPerf Inference's RGAT.pt dictates: the model's shape, and that benchmark's graph.
// It returns the file's notes, or nil, and whether one of the reference's programs wrote it.
// One that cannot be read is left for its reader to report.
func FitToWeights(base *settings.Base, path string) (notes *Notes, fromReference bool) {
	file, err := weights.Read(path)
	if err != nil {
		return nil, false
	}
	if notes, _ := readNotes(file.Metadata); notes != nil {
		return notes, false
	}
	shape, isInference := weights.InferenceShape(file.Tensors)
	if isInference {
		base.Stored = settings.Overlay(base.Stored, settings.Values{
			"graph_rules": settings.InferenceGraph, "num_classes": strconv.Itoa(shape.Classes),
		})
		base.Shape = settings.Values{
			"model": "rgat", "self_connection": "false",
			"num_layers": strconv.Itoa(shape.Layers), "hidden_channels": strconv.Itoa(shape.Hidden), "num_heads": strconv.Itoa(shape.Heads),
		}
	}
	return nil, isInference || file.Training != nil
}
