package load

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
	"gonum.org/v1/gonum/floats"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/settings"
)

// The inputs of docs/projections.md, which gives their sources. A pair is the worse end of a range and the better.
var (
	stepMilliseconds    = [2]float64{21.3, 16.8}
	samplerMilliseconds = [2]float64{2.5, 1.5}
	pcieRate            = [2]float64{19e9, 38e9}
	nvlinkRate          = [2]float64{185e9, 370e9}
	infiniBandRate      = [2]float64{40e9, 45e9}
)

const (
	smallCollectiveMilliseconds = 0.3
	piecesOfAnExchange          = 4
	perMilliseconds             = 1024 // seeds
	countedRows                 = 1731 // a seed, on the generated graph
	rowBytes, gpusInANode       = 1024, 8
	h100Free, hostFree          = 78 << 30, 1900 << 30
	diskRate                    = 25e9
	trainSeeds, validation      = 94_605_581, 788_379
)

const (
	author = iota
	conference
	fos
	institute
	journal
	paper
)

// full is IGBH-Full with its reverse relations. It publishes no count for the last two, which are the generator's guesses.
func full() (schema graph.Schema, edges []int) {
	const papers = 269_346_174
	names := []string{"author", "conference", "fos", "institute", "journal", "paper"}
	for t, count := range []int{277_220_883, 4_547, 712_960, 26_918, 49_052, papers} {
		schema.Types = append(schema.Types, graph.NodeType{Name: names[t], Count: count, Width: rowBytes})
	}
	schema.Relations, edges = []graph.Relation{{Src: paper, Dst: paper}}, []int{2 * (3_727_095_830 + papers)}
	for _, r := range [][3]int{
		{paper, author, 716_761_549}, {paper, fos, 1_050_280_600}, {author, institute, 48_521_486},
		{paper, journal, papers * 35 / 100}, {paper, conference, papers * 2 / 100},
	} {
		schema.Relations = append(schema.Relations, graph.Relation{Src: r[0], Dst: r[1]}, graph.Relation{Src: r[1], Dst: r[0]})
		edges = append(edges, r[2], r[2])
	}
	return schema, edges
}

// cluster is a shipped config, planned for one of its nodes.
type cluster struct {
	machines int
	work     workload
	request  tier.Request
	plan     *tier.Plan
}

func planned(t *testing.T, config string) cluster {
	var given struct {
		Machines   int    `yaml:"num_nodes"`
		Train      int    `yaml:"train_batch_size"`
		Validation int    `yaml:"val_batch_size"`
		Features   string `yaml:"feature_memory"`
		Graph      string `yaml:"graph_memory"`
	}
	testkit.Check(t, yaml.Unmarshal(testkit.Must(os.ReadFile(testkit.Path("configs", config))), &given))
	s := new(settings.Settings)
	s.TrainBatchSize, s.ValBatchSize, s.FanOut = given.Train, given.Validation, []int{15, 10, 5}
	schema, edges := full()
	c := cluster{machines: max(given.Machines, 1)}
	c.work = workload{
		settings: *s, edges: edges, rowBytes: slices.Repeat([]int{rowBytes}, len(schema.Types)),
		model:  model.Config{Schema: schema, Target: paper, Classes: 2983, Kind: model.RGAT, Hidden: 512, Layers: 3, Heads: 4},
		device: device.Info{Compute: dtype.BFloat16}, batchesOfRows: batchesOfRows(c.machines),
	}
	c.request = tier.Request{
		GPUs: gpusInANode, Room: tier.RoomOnGPU(h100Free, c.work.stepBytes()),
		TableTier: testkit.Must(tier.Parse("", given.Features)), GraphTier: testkit.Must(tier.Parse("", given.Graph)),
	}
	c.request.Room.Host = hostFree
	for _, nodes := range schema.Types {
		c.request.Tables = append(c.request.Tables, tier.Table{Rows: nodes.Count / c.machines, RowBytes: rowBytes})
	}
	for r, relation := range schema.Relations {
		c.request.Graph.Bytes += 4*edges[r] + 8*(schema.Types[relation.Dst].Count+1)
	}
	c.request.Graph.ToPin = c.request.Graph.Bytes
	c.work.addReads(&c.request)
	c.plan = testkit.Must(c.request.Plan())
	return c
}

func (c cluster) inGPU(t int) float64 {
	return float64(c.plan.Tables[t].InGPU) / float64(c.request.Tables[t].Rows)
}

// rows is what a seed reads, in all and from pinned memory.
func (c cluster) rows() (all, pinned float64) {
	for t, table := range c.request.Tables {
		perSeed := table.Reads / float64(c.work.settings.TrainBatchSize)
		all, pinned = all+perSeed, pinned+perSeed*(1-c.inGPU(t))
	}
	return all, pinned
}

// projection is one end of the range, with times in milliseconds for 1,024 seeds.
type projection struct {
	pcie, nvlink, infiniBand, loading, step, rate, partitioned, minutes float64
	limit                                                               string
	// enough is the rate of PCIe, or of InfiniBand between machines, at which loading takes as long as the step.
	enough float64
}

func (c cluster) project(end int, rows, epochs float64) (p projection) {
	_, pinned := c.rows()
	time := func(rows, rate float64) float64 { return 1000 * perMilliseconds * rows * rowBytes / rate }
	p.pcie = time(pinned, pcieRate[end])
	p.nvlink = time((rows-pinned)*(gpusInANode-1)/gpusInANode, nvlinkRate[end])
	p.infiniBand = time(rows*float64(c.machines-1)/float64(c.machines), infiniBandRate[end])
	p.loading = samplerMilliseconds[end] + max(p.pcie, p.nvlink)
	if c.machines > 1 { // the ids, the first piece's gathering and all the rows go one after another
		p.loading = 2*smallCollectiveMilliseconds + p.nvlink/piecesOfAnExchange + p.infiniBand
		const collectivesOfThreeHops = 9
		p.partitioned = p.loading + samplerMilliseconds[end] + collectivesOfThreeHops*smallCollectiveMilliseconds
	}
	p.step, p.limit = stepMilliseconds[end]*rows/countedRows, "the step"
	if p.loading > p.step {
		p.limit = []string{"PCIe", "NVLink", "InfiniBand"}[floats.MaxIdx([]float64{p.pcie, p.nvlink, p.infiniBand})]
	}
	link, linkRate := p.pcie, pcieRate[end]
	if c.machines > 1 {
		link, linkRate = p.infiniBand, infiniBandRate[end]
	}
	p.enough = linkRate * link / (p.step - (p.loading - link))
	p.rate = 1000 * perMilliseconds / max(p.loading, p.step)
	stored := c.request.Graph.Bytes
	for _, table := range c.request.Tables {
		stored += table.Rows * table.RowBytes
	}
	const evaluationsAnEpoch = 20
	seeds := epochs * (trainSeeds + evaluationsAnEpoch*validation)
	p.minutes = (float64(stored)/diskRate + seeds/p.rate/float64(gpusInANode*c.machines)) / 60
	return p
}

func TestWhereIGBHFullGoesOnH100s(t *testing.T) {
	eight, sixtyFour := planned(t, "full-8xh100.yaml"), planned(t, "full-64xh100.yaml")
	for _, c := range []cluster{eight, sixtyFour} {
		if c.plan.Graph != tier.GPU || !c.plan.Sharded {
			t.Errorf("on %d nodes the graph is %s, sharded: %v", c.machines, c.plan.Graph.Place(), c.plan.Sharded)
		}
	}
	for nodeType, place := range sixtyFour.plan.Tables {
		if place.Memory != tier.GPU {
			t.Errorf("on 64 GPUs table %d is %s", nodeType, place.Memory.Place())
		}
	}
	for _, small := range []int{conference, fos, institute, journal, paper} {
		if place := eight.plan.Tables[small]; place.Memory != tier.GPU {
			t.Errorf("on 8 GPUs table %d is %s", small, place.Memory.Place())
		}
	}
	if authors := eight.plan.Tables[author]; authors.Memory != tier.Pinned || authors.InGPU == 0 {
		t.Errorf("on 8 GPUs the authors, who should take what is left and be pinned for the rest, are %+v", authors)
	}
}

func TestTheManualHasTheProjection(t *testing.T) {
	eight, sixtyFour := planned(t, "full-8xh100.yaml"), planned(t, "full-64xh100.yaml")
	rowsOnEight, _ := eight.rows()
	rowsOnSixtyFour, _ := sixtyFour.rows()
	var names []string
	cells := map[string][]string{}
	for _, column := range []struct {
		cluster
		rowsASeed, epochs float64
	}{{eight, rowsOnEight, 0.86}, {sixtyFour, countedRows, 1.185}, {sixtyFour, rowsOnSixtyFour, 1.185}} {
		add := func(name, format string, args ...any) {
			if cells[name] == nil {
				names = append(names, name)
			}
			cells[name] = append(cells[name], fmt.Sprintf(format, args...))
		}
		worse, better := column.project(0, column.rowsASeed, column.epochs), column.project(1, column.rowsASeed, column.epochs)
		_, pinned := column.rows()
		add("kept for the steps, on each GPU", "%s", tier.Size(column.request.Room.Kept))
		add("papers and authors in GPU memory", "%.0f%% and %.0f%%", 100*column.inGPU(paper), 100*column.inGPU(author))
		add("rows a seed; of them pinned", "%s; %.0f", humanize.Comma(int64(column.rowsASeed)), pinned)
		addTime := func(name string, least, most float64) {
			add(name+", ms", "%s", strings.TrimPrefix(fmt.Sprintf("%.0f to %.0f", least, most), "0 to 0"))
		}
		addTime("PCIe", better.pcie, worse.pcie)
		addTime("NVLink", better.nvlink, worse.nvlink)
		addTime("InfiniBand", better.infiniBand, worse.infiniBand)
		addTime("loading", better.loading, worse.loading)
		addTime("loading from partitions", better.partitioned, worse.partitioned)
		addTime("the step", better.step, worse.step)
		add("the limit at best; at worst", "%s; %s", better.limit, worse.limit)
		add("GB/s of that link to keep up with the step", "%.0f to %.0f", worse.enough/1e9, better.enough/1e9)
		add("estimated seeds/s for each GPU", "%.0f,000 to %.0f,000", worse.rate/1000, better.rate/1000)
		add("estimated minutes to 0.72", "%.1f to %.1f", better.minutes, worse.minutes)
	}
	var table strings.Builder
	for _, name := range names {
		fmt.Fprintf(&table, "| %s | %s |\n", name, strings.Join(cells[name], " | "))
	}
	if page := testkit.Must(os.ReadFile(testkit.Path("docs", "projections.md"))); !strings.Contains(string(page), table.String()) {
		t.Errorf("docs/projections.md should have:\n%s", &table)
	}
}
