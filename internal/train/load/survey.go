package load

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/plan"
	"github.com/rgat/rgat/internal/train/settings"
)

// Survey is what a plan knows of the data. Nothing of it is placed.
type Survey struct {
	Counts plan.Graph

	data        *Data
	mappedEdges bool
	files       plan.Files
}

// isPlannedFromCounts holds where no batch is sampled for the plan: it would cost a million reads from disk
// in the timed region, or rgat plan would have to generate the graph.
func isPlannedFromCounts(s settings.Settings) bool {
	return s.Synthetic != "" || s.DatasetSize == "large" || s.DatasetSize == "full"
}

// NewSurvey looks at the data that a job of so many nodes would open. It needs no files for IGBH and --synthetic.
func NewSurvey(ctx context.Context, s settings.Settings, nodes int, log *logging.Logger) (*Survey, error) {
	options := s.DatasetOptions(log.Warning)
	isWhole, isPartitioned := atomicfile.Exists(dataset.Folder(s.Path, s.DatasetSize)), takesPartitions(s, nodes)
	v, isPublished := publishedSurvey(s, isPartitioned)
	switch {
	case s.Synthetic != "":
		return v, nil
	case isPublished && isPlannedFromCounts(s) && isWhole && !isPartitioned:
		v.takeStoredForms(options)
		return v, nil
	case isPublished && (isPlannedFromCounts(s) || !isWhole):
		return v, nil
	}
	v, folder := new(Survey), dataset.Folder(s.Path, s.DatasetSize)
	var err error
	if isPartitioned && partition.Exists(s.Path, s.DatasetSize) {
		folder, err = partition.Folder(s.Path, s.DatasetSize), v.openPart(ctx, options, *cmp.Or(s.NodeRank, new(0)))
	} else {
		err = v.openWhole(ctx, options, isPartitioned)
	}
	if err != nil {
		return nil, err
	}
	v.mappedEdges = !slices.ContainsFunc(v.data.Edges, func(edges graph.CSC) bool { return !edges.Mapped })
	v.files.Stored = bytesIn(folder)
	return v, nil
}

// publishedSurvey has the counts of IGBH or of the generator, and touches no file.
func publishedSurvey(s settings.Settings, isPartitioned bool) (v *Survey, isKnown bool) {
	options, stored := s.DatasetOptions(nil), cmp.Or(s.FeatureType(), dtype.Float32)
	v = new(Survey)
	if s.Synthetic != "" {
		v.Counts = plan.Generated(s.SyntheticGraph(), s.AddReverse)
	} else if v.Counts, isKnown = plan.IGBH(options); isKnown {
		v.files, v.mappedEdges = plan.FilesOfIGBH(options, isPartitioned), isPartitioned || options.Layout == dataset.CSC
	} else {
		return nil, false
	}
	v.data = &Data{Schema: v.Counts.Schema, Supervision: dataset.Supervision{Target: v.Counts.Target, Classes: v.Counts.Classes}}
	if isPartitioned {
		v.data.Partitioned = partition.Random
	}
	for _, t := range v.Counts.Schema.Types {
		v.data.tables = append(v.data.tables, feature.Table{Chunks: []array.Array{array.Of(stored, []byte(nil), 0, t.Width)}})
	}
	return v, true
}

// takeStoredForms chooses among the prepared forms as a run would. A download that is under way has none.
func (v *Survey) takeStoredForms(options dataset.Options) {
	inventory, err := dataset.Inspect(options)
	if err != nil {
		return
	}
	v.data.opened.Add(inventory.Close)
	if features, err := inventory.Features(options.WantedFeatures()); err == nil && len(features) == len(v.data.tables) {
		for t := range features {
			v.data.tables[t].Chunks = features[t : t+1]
		}
	}
	v.mappedEdges = v.mappedEdges || options.Layout == "" && atomicfile.Exists(filepath.Join(inventory.Root, string(dataset.CSC)))
}

func (v *Survey) openWhole(ctx context.Context, options dataset.Options, isPartitioned bool) error {
	options.SkipSeeds = dataset.LacksSeeds(options)
	whole, err := dataset.Open(ctx, options)
	if err != nil {
		return err
	}
	v.data = &Data{Schema: whole.Schema, Supervision: whole.Supervision, Edges: whole.Edges, opened: undo.Stack{whole.Close}}
	v.data.IsDated = whole.IsDated(whole.Target)
	for t := range whole.Features {
		v.data.tables = append(v.data.tables, feature.Table{Chunks: whole.Features[t : t+1]})
	}
	if isPartitioned {
		v.data.Partitioned = partition.Random
	}
	v.Counts = v.data.graphCounts(1)
	if options.SkipSeeds { // the run will draw about so many
		nodes := v.data.TargetType().Count
		v.Counts.TrainSeeds, v.Counts.ValidationSeeds = max(nodes*65/100, 1), max(nodes/5, 1)
	}
	return nil
}

func (v *Survey) openPart(ctx context.Context, options dataset.Options, index int) error {
	part, err := partition.Open(ctx, options, index)
	if err != nil {
		return err
	}
	v.data = &Data{Schema: part.Schema, Supervision: part.Supervision, Edges: part.Edges, Partitioned: part.Method, opened: undo.Stack{part.Close}}
	for _, chunks := range part.Features {
		v.data.tables = append(v.data.tables, feature.Table{Chunks: chunks})
	}
	v.Counts = v.data.graphCounts(part.Parts)
	return nil
}

// bytesIn leaves out what cannot be read.
func bytesIn(folder string) (bytes int) {
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(filepath.Join(folder, name)); err == nil && info.Mode().IsRegular() {
			bytes += int(info.Size())
		}
		return nil
	})
	return bytes
}

// Run describes a run on the data, but for its length.
func (v *Survey) Run(s settings.Settings, shape Shape) plan.Run {
	return plan.Run{
		Job: v.data.work(s, shape, v.Counts), FeatureTier: s.FeatureTier(), GraphTier: s.GraphTier(),
		MappedEdges: v.mappedEdges, Generated: s.Synthetic != "", Files: v.files,
	}
}

// Close unmaps the files.
func (v *Survey) Close() { v.data.Close() }

// PinAhead pins the host memory that a job's tables will take, which costs a tenth of a second for each GB. It goes by published
// counts and touches no data, so the benchmark may do it before its timed region. It returns nil where the sizes are not known.
func PinAhead(ctx context.Context, j *job.Job) *tier.Stock {
	s, devices := j.Settings(), j.LoadingDevices()
	if j.DeviceInfo().SharesHostMemory || s.Synthetic == "" && (s.DatasetSize != "full" || s.FeatureDType == "") {
		return nil
	}
	// Loading meets whatever fails here, and then explains it or takes another tier.
	free, err := tier.Probe(devices)
	if err != nil {
		return nil
	}
	v, _ := publishedSurvey(s, TakesPartitions(j))
	run := v.Run(s, shapeOf(j))
	placed, err := run.PlaceOn(plan.Hardware{GPUMemory: free.GPU, HostMemory: min(free.Host.Private, free.Host.Resident)})
	if err != nil || placed.ToPin == 0 {
		return nil
	}
	// The real counts of edges, and a node's share of the rows, differ a little from the published ones.
	stock, _ := tier.NewStock(ctx, devices, min(tier.StockFor(placed.Plan)+placed.ToPin/50, placed.Room.Host), parallel.Threads(s.Threads))
	if stock != nil {
		j.Log.Infof("Pinned %s of host memory before the timed region.", tier.Size(stock.Left()))
	}
	return stock
}
