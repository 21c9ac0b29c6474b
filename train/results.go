package train

import (
	"cmp"
	"encoding/json"
)

// Result is what a run leaves in result.json. Times are in seconds.
type Result struct {
	// Status is "success", "missed" (the target), "finished" (there was none) or "stopped" (by a signal).
	Status string `json:"status"`
	// Task is "classes", "multilabel" or "regression", and Metric the one that the run went by.
	Task   string `json:"task"`
	Metric string `json:"metric"`
	// ValScore, by that metric, is that of the last evaluation, or with KeepBest of the best, and nil without one.
	ValScore *float64 `json:"val_score"`
	// BestValScore is that of the first best evaluation, at BestStep, and nil without one.
	BestValScore *float64 `json:"best_val_score"`
	// ValAccuracy and BestValAccuracy are those of the same two evaluations, and nil for a regression.
	ValAccuracy     *float64 `json:"val_accuracy"`
	BestValAccuracy *float64 `json:"best_val_accuracy"`
	BestStep        int      `json:"best_step"`
	// StoppedEarly says that --patience ended the run.
	StoppedEarly bool `json:"stopped_early"`
	// LargestClassShare is the validation accuracy of always giving the commonest answer.
	LargestClassShare float64 `json:"largest_class_share"`
	OneClassPredicted bool    `json:"one_class_predicted"`
	// TestAccuracy and TestMacroF1 are nil but for a run with Auto on a data set with test nodes.
	TestAccuracy *float64 `json:"test_accuracy,omitempty"`
	TestMacroF1  *float64 `json:"test_macro_f1,omitempty"`
	// Target is the accuracy that ends the run; nil if there is none.
	Target *float64 `json:"target,omitempty"`
	Steps  int      `json:"steps"`
	Epochs float64  `json:"epochs"`

	// TimeToTrain is the timed region since the run started or resumed; the next three are its parts.
	TimeToTrain    float64 `json:"time_to_train_s"`
	LoadTime       float64 `json:"load_s"`
	TrainTime      float64 `json:"train_s"`
	EvalTime       float64 `json:"eval_s"`
	TrainSeedsPerS float64 `json:"train_seeds_per_s"`
	// StepTime is the host's time in each stage of a step, over all steps.
	StepTime map[string]float64 `json:"step_time_s"`
	// GPUs are those of the first node, where the driver's management library can see them.
	GPUs []GPUUse `json:"gpus,omitempty"`
	// Stragglers are the ranks that have held the others up for some time.
	Stragglers []Straggler `json:"stragglers,omitempty"`
	// GPUPeak is the most bytes that rgat held on one of them in the timed region, without those of the driver and NVIDIA's libraries.
	GPUPeak int `json:"gpu_peak_bytes,omitempty"`

	Parameters      int    `json:"parameters"`
	Device          string `json:"device"`
	WorldSize       int    `json:"world_size"`
	GlobalBatchSize int    `json:"global_batch_size"`
	// Division is "closed" or "open" for a run with the benchmark's recipe, and OpenBecause says what is outside the closed rules.
	Division    string   `json:"division,omitempty"`
	OpenBecause []string `json:"open_because,omitempty"`
	Version     string   `json:"version"`
	OutDir      string   `json:"out_dir"`

	// Validation and Test score the weights that the run leaves, where it has done so.
	Validation *Scores `json:"validation,omitempty"`
	Test       *Scores `json:"test,omitempty"`
}

// GPUUse is what one GPU did, for all of its processes together, during the timed region.
type GPUUse struct {
	Name string `json:"name"`
	UUID string `json:"uuid"`
	// Utilisation is the share of the time in which some kernel ran, from 0 to 1.
	Utilisation float64 `json:"utilisation"`
	PeakMemory  int     `json:"peak_memory_bytes"`
	// Energy is in joules, and 0 if the GPU does not count it.
	Energy float64 `json:"energy_j,omitempty"`
}

// Scores say how well some weights predict some seeds. The metrics are defined as in scikit-learn.
type Scores struct {
	// Task and Metric are as in Result.
	Task   string `json:"task"`
	Metric string `json:"metric"`
	Seeds  int    `json:"seeds"`
	// Accuracy and MacroF1 repeat those of Metrics, and are 0 for a regression.
	Accuracy float64 `json:"-"`
	MacroF1  float64 `json:"-"`
	Metrics
	// Baseline has, for each metric, the score of the best answer that is the same for all these seeds.
	Baseline Metrics `json:"baseline"`
	// LargestClassShare is the accuracy of always answering LargestClass.
	LargestClass      string  `json:"largest_class,omitempty"`
	LargestClassShare float64 `json:"largest_class_share,omitempty"`
	// PositiveClass is the one of two that the average precision is about: 1, true or yes, or else the rarer.
	PositiveClass string `json:"positive_class,omitempty"`
	// OneClassPredicted says that the seeds have several classes, and all get the same answer.
	OneClassPredicted bool `json:"one_class_predicted"`
	// Classes are those that a seed has or gets, or all the labels.
	Classes []ClassScores `json:"recall_by_class,omitempty"`
	// Confusion[i][j] counts the seeds of Classes[i] that get Classes[j]. It is nil beyond 100 classes.
	Confusion [][]int64 `json:"confusion,omitempty"`
}

// UnmarshalJSON also fills in Accuracy and MacroF1.
func (s *Scores) UnmarshalJSON(text []byte) error {
	type plain Scores
	err := json.Unmarshal(text, (*plain)(s))
	if s.Metrics.Accuracy != nil && s.Metrics.MacroF1 != nil {
		s.Accuracy, s.MacroF1 = *s.Metrics.Accuracy, *s.Metrics.MacroF1
	}
	return err
}

// Metrics has the scores that suit a task and are defined on its seeds; the others are nil.
// For several labels, Accuracy counts the seeds whose whole set is right, and LogLoss, AUROC and AveragePrecision are means over the labels.
type Metrics struct {
	Accuracy         *float64 `json:"accuracy,omitempty"`
	MacroF1          *float64 `json:"macro_f1,omitempty"`
	MicroF1          *float64 `json:"micro_f1,omitempty"`
	LogLoss          *float64 `json:"log_loss,omitempty"`
	AUROC            *float64 `json:"auroc,omitempty"`
	AveragePrecision *float64 `json:"average_precision,omitempty"`
	MAE              *float64 `json:"mae,omitempty"`
	RMSE             *float64 `json:"rmse,omitempty"`
}

// ClassScores are the figures of one class. A share of nothing is 0.
type ClassScores struct {
	Name      string  `json:"class"`
	Seeds     int64   `json:"seeds"`
	Predicted int64   `json:"predicted"`
	Recall    float64 `json:"recall"`
	Precision float64 `json:"precision"`
	F1        float64 `json:"f1"`
}

// export copies an internal result into its public type, which has the same JSON keys. It passes nil and the error on.
func export[Public, Internal any](result *Internal, failure error) (public *Public, err error) {
	text, err := json.Marshal(result)
	if err == nil {
		err = json.Unmarshal(text, &public)
	}
	return public, cmp.Or(failure, err)
}

// Straggler is a rank that was slow in one stage, such as "loading", "backward", "gpu" or "paused".
type Straggler struct {
	Rank  int    `json:"rank"`
	Node  int    `json:"node"`
	Host  string `json:"host"`
	Stage string `json:"stage"`
	// Seconds is its time in that stage during Elapsed seconds of training, and OthersSeconds the other ranks' median.
	Seconds       float64 `json:"seconds"`
	OthersSeconds float64 `json:"others_seconds"`
	Elapsed       float64 `json:"elapsed_seconds"`
}
