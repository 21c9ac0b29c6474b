// Package settings resolves a run's settings once: the defaults, a stored run, the user's flags, and then the devices.
// The result is passed by value, so nothing can change it for others.
//
// A field's yaml name is its flag, and its other tags say all that differs from one setting to another:
//
//	range, oneof   the values that are accepted
//	either         settings that say the same in other ways; giving one overrides all that were stored
//	is             the roles that are declared below
package settings

import (
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/loader/tier"
)

// The roles that a field's tag "is" may list.
const (
	roleAuto     = "auto"     // --auto chooses it unless it is given
	roleTunable  = "tunable"  // the closed division leaves it to the submitter
	roleShared   = "shared"   // it is outside Spec, but decides when collectives run, so all machines need the same value
	rolePath     = "path"     // it is stored as an absolute path, and may differ between machines
	roleUnstored = "unstored" // it is left out of a run's config
	roleGPU      = "gpu"      // the stored value of a run on GPUs does not apply on a CPU
)

// Limits, far above what anyone trains with, that keep sizes and counts from overflowing. The tags have them too.
const (
	MaxLayers    = 32
	MaxBatchSize = 1 << 24
	MaxEpochs    = 1 << 24
	MaxGPUs      = 4096
)

// BenchmarkAccuracy is the target on IGBH.
const BenchmarkAccuracy = 0.72

// InferenceGraph is the value of --graph_rules for the graph as MLPerf Inference builds it.
const InferenceGraph = "inference"

// ReferenceGraph is the value of --graph_rules for the training graph with the reference's self-loops even under --auto.
const ReferenceGraph = "reference"

// BenchmarkFanOut is the reference's, first hop first.
var BenchmarkFanOut = []int{15, 10, 5}

// Spec decides a run's weights and scores. It is stored, compared and restored.
type Spec struct {
	Data         `yaml:",inline"`
	Task         `yaml:",inline"`
	Architecture `yaml:",inline"`
	Optimizer    `yaml:",inline"`
	Stopping     `yaml:",inline"`
}

// Data is the graph as the model sees it.
type Data struct {
	DatasetSize  string `yaml:"dataset_size" either:"graph"`
	Synthetic    string `yaml:"synthetic,omitempty" either:"graph"`
	Dim          int    `yaml:"dim,omitempty" range:"0..65536"`
	AddReverse   bool   `yaml:"add_reverse"`
	Directed     bool   `yaml:"directed" is:"auto"`
	GraphRules   string `yaml:"graph_rules" oneof:"|training|inference|reference"`
	FeatureDType string `yaml:"feature_dtype" oneof:"|fp32|fp16|fp8" is:"tunable"`
}

// Task is what is predicted. Zero values are taken from the data.
type Task struct {
	NumClasses int    `yaml:"num_classes" range:"0.."`
	TargetType string `yaml:"target_type"`
	Metric     string `yaml:"metric" oneof:"|accuracy|macro_f1|log_loss|auroc|average_precision|micro_f1|mae|rmse" is:"tunable"`
}

// Architecture is what a forward pass needs beside the weights.
type Architecture struct {
	Model           string `yaml:"model" is:"auto"`
	HiddenChannels  int    `yaml:"hidden_channels" range:"1..65536" is:"auto"`
	NumLayers       int    `yaml:"num_layers" range:"1..32" is:"auto"`
	NumHeads        int    `yaml:"num_heads" range:"1..65536" is:"auto"`
	FanOut          []int  `yaml:"fan_out,flow" is:"auto"`
	SelfConnection  bool   `yaml:"self_connection" is:"auto"`
	NeighbourCounts bool   `yaml:"neighbour_counts" is:"auto"`
	Precision       string `yaml:"precision" oneof:"|fp32|tf32|bf16|int8" is:"tunable gpu"`
}

// Optimizer is where training starts, and how it steps.
type Optimizer struct {
	Auto              bool    `yaml:"auto"`
	Dropout           float64 `yaml:"dropout" range:"0..0.999" is:"auto"`
	WeightDecay       float64 `yaml:"weight_decay" range:"0.." is:"auto"`
	L2Penalty         float64 `yaml:"l2_penalty" range:"0..1000000" is:"auto"`
	TrainBatchSize    int     `yaml:"train_batch_size,omitempty" range:"0..16777216" either:"batch" is:"auto tunable"`
	GlobalBatchSize   int     `yaml:"global_batch_size,omitempty" range:"0.." either:"batch" is:"tunable"`
	LearningRate      float64 `yaml:"learning_rate" range:"0.." is:"auto tunable"`
	LearningRateDecay float64 `yaml:"learning_rate_decay" range:"0.." is:"auto"`
	RandomSeed        int64   `yaml:"random_seed" either:"seed" is:"tunable"`
	InitWeights       string  `yaml:"init_weights" either:"start" is:"path"`
	CkptPath          string  `yaml:"ckpt_path" either:"start" is:"path"`
}

// Stopping is when a run evaluates, when it ends, and which weights it leaves.
type Stopping struct {
	Length                    `yaml:",inline"`
	ValBatchSize              int     `yaml:"val_batch_size" range:"0..16777216" is:"tunable"`
	ValidationFracWithinEpoch float64 `yaml:"validation_frac_within_epoch" is:"auto"`
	EvaluateOnEpochEnd        bool    `yaml:"evaluate_on_epoch_end" is:"tunable"`
	Patience                  int     `yaml:"patience" range:"0.." is:"auto"`
	KeepBest                  bool    `yaml:"keep_best" is:"auto tunable"`
}

// Length says only how far a run goes. Runs that differ in nothing else take the same steps.
type Length struct {
	Epochs        int      `yaml:"epochs" range:"1..16777216" is:"auto tunable"`
	MaxSteps      int      `yaml:"max_steps" range:"-1.." is:"tunable"`
	ValidationAcc *float64 `yaml:"validation_acc" range:"0.."`
}

// Exec is how and where a run is carried out. For a given number of ranks, it never changes a result.
type Exec struct {
	Path       string `yaml:"path" is:"path"`
	Devices    `yaml:",inline"`
	Memory     `yaml:",inline"`
	Cluster    `yaml:",inline"`
	Output     `yaml:",inline"`
	Submission `yaml:",inline"`
}

// Devices is what computes.
type Devices struct {
	CPUMode    bool `yaml:"cpu_mode" either:"device"`
	GPUs       int  `yaml:"gpus,omitempty" range:"0..4096" either:"device" is:"unstored"`
	Threads    int  `yaml:"threads" range:"0..4096"`
	CUDAGraphs bool `yaml:"cuda_graphs"`
}

// Memory is where the data and the sampled batches are held.
type Memory struct {
	Layout           string `yaml:"layout" oneof:"|COO|CSC|CSR"`
	FeatureMemory    string `yaml:"feature_memory" oneof:"auto|gpu|pinned|host|disk" is:"gpu"`
	GraphMemory      string `yaml:"graph_memory" oneof:"auto|gpu|pinned|host|disk" is:"gpu"`
	SampleBuffer     string `yaml:"sample_buffer" oneof:"|memory|disk" is:"shared"`
	SampleBufferDir  string `yaml:"sample_buffer_dir" is:"path"`
	SeedsPerCall     int    `yaml:"seeds_per_call" range:"0.." is:"shared"`
	TrainChannelSize string `yaml:"train_channel_size" is:"shared"`
	ValChannelSize   string `yaml:"val_channel_size" is:"shared"`
}

// Cluster is how the job was launched. It is recorded, but a stored run never passes it on.
type Cluster struct {
	NumTrainingProcs      int     `yaml:"num_training_procs" range:"0..4096"`
	SplitTrainingSampling bool    `yaml:"split_training_sampling" is:"shared"`
	NumNodes              int     `yaml:"num_nodes"`
	NodeRank              *int    `yaml:"node_rank"`
	MasterAddr            string  `yaml:"master_addr"`
	TrainingPGMasterPort  int     `yaml:"training_pg_master_port"`
	RPCTimeout            float64 `yaml:"rpc_timeout" range:"1..16777216" is:"shared"`
	JobToken              string  `yaml:"job_token,omitempty" is:"unstored"`
	UsePartitions         *bool   `yaml:"use_partitions"`
}

// Output is what a run writes.
type Output struct {
	OutDir               string `yaml:"out_dir,omitempty" is:"path unstored"`
	Resume               bool   `yaml:"resume,omitempty" is:"unstored"`
	Tensorboard          bool   `yaml:"tensorboard"`
	CkptSteps            int    `yaml:"ckpt_steps" range:"-1.." is:"shared"`
	CheckpointOnEpochEnd bool   `yaml:"checkpoint_on_epoch_end" is:"shared"`
	KeepCheckpoints      int    `yaml:"keep_checkpoints" range:"1.."`
	Timeline             string `yaml:"timeline,omitempty" is:"path unstored"`
	MetricsAddr          string `yaml:"metrics_addr,omitempty" is:"unstored"`
}

// Submission is what MLPerf asks of a run beside its Spec.
type Submission struct {
	SubmissionOrg      string `yaml:"submission_org"`
	SubmissionPlatform string `yaml:"submission_platform"`
	Ruleset            string `yaml:"ruleset" oneof:"4.0.0|4.1.0|5.0.0|5.1.0"`
	// DrawSeed has the run fill in Spec.RandomSeed.
	DrawSeed           bool   `yaml:"draw_seed,omitempty" either:"seed" is:"shared unstored"`
	ClearCaches        *bool  `yaml:"clear_caches" either:"caches" is:"shared"`
	ClearCachesCommand string `yaml:"clear_caches_command,omitempty" either:"caches" is:"unstored"`
}

// Settings are those of one command, resolved and checked.
type Settings struct {
	Spec `yaml:",inline"`
	Exec `yaml:",inline"`

	// OneRank keeps a job to one device.
	OneRank bool `yaml:"-"`
	// SeedWasDrawn says that nobody chose RandomSeed.
	SeedWasDrawn bool `yaml:"-"`
	// given has what the user or a stored run has set.
	given Values
}

// Defaults returns the benchmark's recipe. Its zero values depend on the data or the devices.
func Defaults() (s Settings) {
	s.Data = Data{DatasetSize: "full", AddReverse: true}
	s.Architecture = Architecture{Model: "rgat", HiddenChannels: 512, NumLayers: 3, NumHeads: 4}
	s.Optimizer = Optimizer{Dropout: 0.2, LearningRate: 0.001, RandomSeed: 42}
	s.Stopping = Stopping{Length: Length{Epochs: 2}, ValidationFracWithinEpoch: 0.05}
	s.Exec = Exec{
		Path:       "datasets",
		Memory:     Memory{FeatureMemory: "auto", GraphMemory: "auto", TrainChannelSize: "16GB", ValChannelSize: "16GB"},
		Cluster:    Cluster{RPCTimeout: 180},
		Output:     Output{KeepCheckpoints: 3},
		Submission: Submission{SubmissionOrg: "rgat", Ruleset: "5.1.0"},
	}
	return s
}

// Closed returns the Spec that MLPerf Training's closed division requires, apart from the tunable settings.
func Closed() Spec {
	closed := Defaults().Spec
	closed.GraphRules, closed.NumClasses, closed.TargetType = "training", dataset.ManyClasses, "paper"
	closed.FanOut, closed.ValidationAcc = BenchmarkFanOut, new(BenchmarkAccuracy)
	return closed
}

// IsGiven tells whether the user, or the run that is taken up, has set a flag.
func (s Settings) IsGiven(flag string) bool {
	_, given := s.given[flag]
	return given
}

// NamesGraphMemory tells whether the user chose the graph's place, rather than a command on their behalf.
func (s Settings) NamesGraphMemory() bool {
	return s.IsGiven("graph_memory") && s.given["graph_memory"] != "auto"
}

// Target returns the validation score that ends the run, if there is one.
func (l Length) Target() (target float64, exists bool) {
	if l.ValidationAcc == nil || *l.ValidationAcc > 1 {
		return 0, false
	}
	return *l.ValidationAcc, true
}

// Exceeds tells whether it allows more steps than another.
func (l Length) Exceeds(other Length) bool {
	return l.Epochs > other.Epochs || other.MaxSteps > 0 && (l.MaxSteps <= 0 || l.MaxSteps > other.MaxSteps)
}

// IsExact tells whether every hop takes every neighbour.
func (a Architecture) IsExact() bool { return len(a.FanOut) > 0 && slices.Max(a.FanOut) == -1 }

// IgnoresEdges tells whether no hop takes a neighbour.
func (a Architecture) IgnoresEdges() bool {
	return len(a.FanOut) > 0 && !slices.ContainsFunc(a.FanOut, func(count int) bool { return count != 0 })
}

// Exact returns the same model with the fan-out that draws nothing, so that its answers depend only on the weights and the graph.
func (a Architecture) Exact() Architecture {
	if !a.IgnoresEdges() {
		a.FanOut = slices.Repeat([]int{-1}, len(a.FanOut))
	}
	return a
}

// FeatureType is 0 where the data decides.
func (d Data) FeatureType() dtype.Type {
	t, _ := dtype.Parse(d.FeatureDType) // Check has accepted it, as it has the values below
	return t
}

// FeatureTier is --feature_memory.
func (m Memory) FeatureTier() tier.Memory {
	memory, _ := tier.Parse("", m.FeatureMemory)
	return memory
}

// GraphTier is --graph_memory.
func (m Memory) GraphTier() tier.Memory {
	memory, _ := tier.Parse("", m.GraphMemory)
	return memory
}

// ChannelBytes returns the most that a rank's buffers of training and of validation samples hold.
func (m Memory) ChannelBytes() (train, validation int64) {
	train, _ = parseSize("", m.TrainChannelSize)
	validation, _ = parseSize("", m.ValChannelSize)
	return train, validation
}

// DatasetOptions say which data set to open, and how. Warn may be nil.
func (s Settings) DatasetOptions(warn func(string)) dataset.Options {
	layout, _ := dataset.ParseLayout(s.Layout)
	return dataset.Options{
		Path: s.Path, Name: s.DatasetSize, Target: s.TargetType, Classes: s.NumClasses, AddReverse: s.AddReverse,
		Inference: s.GraphRules == InferenceGraph, Layout: layout, FeatureType: s.FeatureType(), Threads: s.Threads, Warn: warn,
		Directed: s.Directed, AllLoops: s.Auto && s.GraphRules != ReferenceGraph, OriginalFeatures: s.Auto,
	}
}
