package train

import (
	"io"
	"os"
	"slices"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/train/launch"
	"github.com/rgat/rgat/internal/train/settings"
)

// Options are the settings of a run; start from [DefaultOptions]. Each field is the flag of its yaml name, and a nil,
// empty or zero value leaves the choice to the run where its help says so.
//
// A field that differs from DefaultOptions counts as given, so neither Auto nor a resumed run changes it.
// To give a value that equals the default, such as Auto false, use [Options.Set].
//
// Run takes every field. The tag "for" names the other commands that do, where "use" stands for those that use trained weights.
type Options struct {
	Path        string `yaml:"path" section:"Data" for:"submission bench loader sample use" help:"the folder that holds the data sets; RGAT_DATA sets the default"`
	DatasetSize string `yaml:"dataset_size" for:"submission bench loader sample use" help:"tiny, small, medium, large, full, or the name of any data set in --path"`
	Synthetic   string `yaml:"synthetic" for:"bench loader use" help:"instead of reading a data set, generate an IGBH-shaped graph with this many papers in memory; full gives it IGBH-Full's size"`
	Dim         int    `yaml:"dim" for:"bench loader use" help:"the width of the features of --synthetic (default 1024)"`
	NumClasses  int    `yaml:"num_classes" for:"submission bench loader sample use" help:"the number of classes; 2983 or 19 also picks IGBH's labels (default 2983 for IGBH, and otherwise what the labels hold)"`
	TargetType  string `yaml:"target_type" for:"submission bench loader sample use" help:"the node type to predict (default the only one that has labels, or else paper)"`
	AddReverse  bool   `yaml:"add_reverse" flag:"0|1" for:"submission bench loader sample use" help:"add reverse relations and self-loops; 0 takes the edges as stored"`
	Directed    bool   `yaml:"directed" for:"submission bench loader sample use" help:"keep the direction of edges within a node type, with one relation for each direction; --auto chooses this where it helps"`
	GraphRules  string `yaml:"graph_rules" for:"submission bench loader sample use export" help:"training, or inference for MLPerf Inference's graph: one self-loop on each paper, and all 11 relations; reference keeps --auto from giving self-loops to the nodes after the last one with an edge (default training, but inference with RGAT.pt)"`
	Layout      string `yaml:"layout" for:"submission bench loader sample use" help:"which stored form of the edges to read: COO, CSC or CSR (default the fastest that is on disk)"`

	FeatureDType  string `yaml:"feature_dtype" section:"Memory" for:"submission bench loader use" help:"the precision in which features are held: fp32, fp16 or fp8 (default the original features with --auto, and otherwise the smallest copy on disk)"`
	FeatureMemory string `yaml:"feature_memory" for:"submission bench loader use" help:"where the features are held: auto, gpu, pinned (host memory that a GPU reads directly), host or disk"`
	GraphMemory   string `yaml:"graph_memory" for:"submission bench loader use" help:"where the edges are held: auto, gpu, pinned, host or disk; with host or disk, the CPU does the sampling"`

	Auto            bool    `yaml:"auto" section:"Model" for:"submission bench" help:"choose the settings that are not given, stop early and keep the best weights; --auto=false takes the benchmark's recipe (default on, except for the benchmark's graphs)"`
	Model           string  `yaml:"model" for:"submission bench use" help:"rgat (graph attention) or rsage (GraphSAGE, which averages the neighbours)"`
	HiddenChannels  int     `yaml:"hidden_channels" for:"submission bench use" help:"the width of each layer, over all heads"`
	NumLayers       int     `yaml:"num_layers" for:"submission bench sample use" help:"the number of layers, each of which reaches one hop further"`
	NumHeads        int     `yaml:"num_heads" for:"submission bench use" help:"the number of attention heads"`
	Dropout         float64 `yaml:"dropout" for:"submission bench" help:"the dropout rate between layers"`
	SelfConnection  bool    `yaml:"self_connection" for:"submission bench use" help:"in each layer, add a projection of the node's own features"`
	NeighbourCounts bool    `yaml:"neighbour_counts" for:"submission bench use" help:"give each node its number of neighbours in each relation as further features"`
	FanOut          []int   `yaml:"fan_out" for:"submission bench sample use" help:"how many neighbours to sample in each relation, with one number for each layer, first hop first; -1 takes all (default 15,10,5, but all when predicting with a run of --auto)"`

	TrainBatchSize    int     `yaml:"train_batch_size" section:"Training" for:"submission bench sample" help:"the seeds (target nodes) in a training batch, for each GPU or other rank (default 1024, or 512 with several nodes)"`
	GlobalBatchSize   int     `yaml:"global_batch_size" for:"submission bench sample" help:"the seeds in a training step over all ranks, instead of --train_batch_size; it stays the same when a run resumes on more or fewer ranks"`
	ValBatchSize      int     `yaml:"val_batch_size" for:"submission bench sample use" help:"the seeds in an evaluation batch, for each rank (default 1024, or 512 with several nodes)"`
	LearningRate      float64 `yaml:"learning_rate" for:"submission bench" help:"Adam's learning rate"`
	LearningRateDecay float64 `yaml:"learning_rate_decay" for:"submission bench" help:"divide the learning rate by 1 + this times the epochs so far; 0 keeps it constant"`
	WeightDecay       float64 `yaml:"weight_decay" for:"submission bench" help:"each step shrinks the weights by this times the learning rate, as AdamW does"`
	L2Penalty         float64 `yaml:"l2_penalty" for:"submission bench" help:"add this times each weight to its gradient; it regularises rare features more than --weight_decay does"`
	Epochs            int     `yaml:"epochs" for:"submission sample" help:"the maximum number of passes over the training seeds"`
	MaxSteps          int     `yaml:"max_steps" for:"submission loader sample" help:"stop after this many steps; 0 sets no limit"`
	RandomSeed        int64   `yaml:"random_seed" for:"bench loader sample use" help:"the random seed for the initial weights, the order of the seeds, sampling and dropout"`
	DrawSeed          bool    `yaml:"draw_seed" help:"node 0 draws --random_seed from the system's randomness, as the closed division asks; --resume keeps it"`

	ValidationFracWithinEpoch float64  `yaml:"validation_frac_within_epoch" for:"submission" help:"how often to evaluate, as a fraction of an epoch"`
	ValidationAcc             *float64 `yaml:"validation_acc" for:"submission" help:"stop at this validation accuracy; a value above 1 means no target (default 0.72 for IGBH, and no target for other graphs)"`
	EvaluateOnEpochEnd        bool     `yaml:"evaluate_on_epoch_end" for:"submission" help:"also evaluate after the last step of each epoch"`
	Metric                    string   `yaml:"metric" for:"submission evaluate explain" help:"the metric for early stopping, --keep_best and --auto: accuracy, macro_f1, log_loss, auroc, average_precision, micro_f1, mae or rmse (default mae for regression, micro_f1 for multi-label tasks, auroc for two classes with --auto, and otherwise accuracy)"`
	Patience                  int      `yaml:"patience" for:"submission" help:"early stopping: stop after this many evaluations without improvement; 0 turns it off"`
	KeepBest                  bool     `yaml:"keep_best" for:"submission" help:"save the weights of the best evaluation instead of the last"`

	CPUMode    bool   `yaml:"cpu_mode" section:"Devices" for:"submission bench loader use" help:"use the CPU even if there is a GPU"`
	GPUs       int    `yaml:"gpus" for:"submission bench loader infer" help:"fail unless this node has at least this many working GPUs; --num_training_procs says how many are used"`
	Threads    int    `yaml:"threads" for:"submission bench loader sample use" help:"the number of CPU threads; 0 uses every core"`
	Precision  string `yaml:"precision" for:"submission bench use" help:"the precision of matrix multiplications: fp32, bf16, tf32 on a GPU, or int8 for inference on a CPU (default fp32 on a CPU and bf16 on a GPU)"`
	CUDAGraphs bool   `yaml:"cuda_graphs" for:"submission bench use" help:"launch each step on a GPU as a few CUDA graphs, which changes no result; has no effect on a CPU"`

	NumTrainingProcs      int  `yaml:"num_training_procs" for:"submission bench loader sample evaluate infer" help:"the number of ranks (copies of the model) on this node (default one for each training GPU, or 1 on a CPU)"`
	SplitTrainingSampling bool `yaml:"split_training_sampling" for:"submission bench loader evaluate infer" help:"GPU 2i trains while GPU 2i+1 samples and gathers for it; has no effect on a CPU"`

	NumNodes             int     `yaml:"num_nodes" section:"Several nodes" for:"submission bench loader sample evaluate" help:"the number of machines in the job (default 1, or what the launcher has started)"`
	NodeRank             *int    `yaml:"node_rank" for:"submission bench loader evaluate" help:"this machine's number, from 0 (default 0)"`
	MasterAddr           string  `yaml:"master_addr" for:"submission bench loader evaluate" help:"the name or address of node 0 (default localhost)"`
	TrainingPGMasterPort int     `yaml:"training_pg_master_port" for:"submission bench loader evaluate" help:"the port on node 0 at which the nodes meet (default 12111)"`
	RPCTimeout           float64 `yaml:"rpc_timeout" for:"submission bench loader evaluate" help:"seconds to wait for the nodes to join, and within which a lost node stops the others"`
	JobToken             string  `yaml:"job_token" for:"submission bench loader evaluate" help:"the secret that every node must know; RGAT_JOB_TOKEN keeps it off the command line (default the one in ~/.config/rgat/job_token, and none for the benchmark's data)"`
	UsePartitions        *bool   `yaml:"use_partitions" for:"submission bench evaluate predict" help:"1 trains from partitions, and 0 from the whole data set; by default several nodes take partitions if there are any"`

	SampleBuffer     string `yaml:"sample_buffer" section:"Sample buffers" for:"submission bench loader use" help:"sample many batches at once, and hold them in memory or on disk"`
	SampleBufferDir  string `yaml:"sample_buffer_dir" for:"submission bench loader use" help:"the folder for --sample_buffer disk (default $TMPDIR)"`
	SeedsPerCall     int    `yaml:"seeds_per_call" for:"submission bench loader use" help:"the seeds in a sampling round, for each rank, rounded up to whole batches (default 32 batches, with --sample_buffer)"`
	TrainChannelSize string `yaml:"train_channel_size" for:"submission bench loader" help:"the maximum size of a rank's buffer of training samples"`
	ValChannelSize   string `yaml:"val_channel_size" for:"submission use" help:"the maximum size of a rank's buffer of validation samples"`

	OutDir               string `yaml:"out_dir" section:"Files and checkpoints" for:"submission sample infer" help:"the folder for the run's files (default runs/<time>)"`
	Resume               bool   `yaml:"resume" help:"continue from the newest checkpoint in --out_dir, with that run's settings, or start if there is none"`
	Tensorboard          bool   `yaml:"tensorboard" for:"submission" help:"also write the metrics for TensorBoard, to <out_dir>/tensorboard"`
	InitWeights          string `yaml:"init_weights" for:"submission" help:"start from these weights (safetensors, or a reference .ckpt) with a fresh optimiser"`
	CkptPath             string `yaml:"ckpt_path" for:"submission" help:"continue from this checkpoint, which rgat or the Python reference wrote"`
	CkptSteps            int    `yaml:"ckpt_steps" for:"submission" help:"write a checkpoint at this interval of steps, or -1 for never (default by time: after 30 s, then at under 1% of the time; never in a closed run or a series)"`
	CheckpointOnEpochEnd bool   `yaml:"checkpoint_on_epoch_end" for:"submission" help:"write a checkpoint after each epoch"`
	KeepCheckpoints      int    `yaml:"keep_checkpoints" for:"submission" help:"how many of the newest checkpoints to keep"`

	Timeline    string `yaml:"timeline" section:"Monitoring" for:"bench" help:"write every rank's stages to this file in Chrome's trace event format, for Perfetto; only node 0 needs it"`
	MetricsAddr string `yaml:"metrics_addr" for:"bench" help:"serve /metrics for Prometheus and /healthz at HOST:PORT, without authentication; only node 0 needs it"`

	SubmissionOrg      string `yaml:"submission_org" section:"The MLPerf log" for:"submission infer" help:"the submitter, for the log"`
	SubmissionPlatform string `yaml:"submission_platform" for:"submission infer" help:"the system's name, for the log; by default made from its devices"`
	Ruleset            string `yaml:"ruleset" for:"submission" help:"the MLPerf rule set: 4.0.0, 4.1.0, 5.0.0 or 5.1.0"`
	ClearCaches        *bool  `yaml:"clear_caches" for:"submission" help:"1 empties the machine's page cache before the timed region, which needs root (default 0, but 1 in a submission on full)"`
	// ClearCachesCommand is never read from a config file or written to one, so that no file runs a command.
	ClearCachesCommand string `yaml:"clear_caches_command" for:"submission" help:"the site's shell command that empties the page cache without root, as through sudo; implies --clear_caches 1"`

	// Progress takes the progress display and warnings. It may be nil.
	Progress io.Writer `yaml:"-"`
	// set lists the flags that went through Set.
	set []string
}

// DefaultOptions returns the settings of the benchmark.
func DefaultOptions() (o Options) {
	if err := settings.ValuesOf(settings.Defaults()).Apply(&o); err != nil {
		panic(err) // Options lacks a setting
	}
	return o
}

// Set gives a setting by its flag, with a value as it would be typed. It counts as given even if that is its default.
func (o *Options) Set(flag, value string) error {
	if err := (settings.Values{flag: value}).Apply(o); err != nil {
		return err
	}
	o.set = append(slices.Clip(o.set), flag)
	return nil
}

// request has the given settings that a command takes.
func (o Options) request(command string) settings.Request {
	request, defaults := settings.Request{Given: settings.Values{}, InferenceOnly: settings.UsesWeights(command)}, settings.ValuesOf(settings.Defaults())
	if o.Path == os.Getenv("RGAT_DATA") { // the path of a run that is taken up goes before it
		request.DefaultPath, defaults["path"] = o.Path, o.Path
	}
	for field := range settings.Fields(o) {
		if field.IsFor(command) && (field.String() != defaults[field.Name] || slices.Contains(o.set, field.Name)) {
			request.Given[field.Name] = field.String()
		}
	}
	return request
}

// launching is how a command that takes no stored run starts its job.
func (o Options) launching(command string) launch.Options {
	return launch.Options{Request: o.request(command), Progress: o.Progress}
}

// checkOwn holds a command's own options, given as a pointer, to their ranges and choices.
func checkOwn(options any) error {
	if err := settings.CheckFields(options); err != nil {
		return usage.Errorf("%w", err)
	}
	return nil
}
