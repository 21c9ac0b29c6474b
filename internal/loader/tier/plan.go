package tier

import (
	"cmp"
	"fmt"
	"slices"
)

// The flags that choose the tiers.
const (
	FeatureFlag = "--feature_memory"
	GraphFlag   = "--graph_memory"
)

// Request is all that a plan depends on, for one machine.
type Request struct {
	// GPUs counts the devices that load batches, and is 0 on the CPU.
	GPUs int
	// Unconnected says why the GPUs cannot share a table, if they cannot.
	Unconnected error
	Room        Room

	Tables    []Table
	TableTier Memory
	Graph     Graph
	GraphTier Memory
}

// Table is the features of one node type.
type Table struct {
	Rows, RowBytes int
	// Reads is the rows that a batch is expected to take. Without any, the smallest tables come first.
	Reads float64
}

// Graph is the edges. Of its bytes, some may be in mapped files, and some would have to be copied to be pinned.
type Graph struct {
	Bytes, Mapped, ToPin int
	// Reads is the offsets and edges that a batch is expected to take.
	Reads float64
}

// Plan says where everything goes.
type Plan struct {
	Tables []TablePlace
	Graph  Memory
	// Sharded says that the GPUs share one copy of the graph. Otherwise each has its own.
	Sharded bool
	// TableNotes and GraphNotes tell the user why something is in no faster place.
	TableNotes, GraphNotes []string
	// Cache is the Room's.
	Cache int
	// OnEachGPU and OnHost are the bytes that the plan takes there. Of the latter, ToPin are allocated for pinning.
	OnEachGPU, OnHost, ToPin int
	// Stock, if the caller sets it, has the memory for ToPin.
	Stock *Stock
}

// TablePlace is a table's tier. One that is Pinned may have its first rows in GPU memory instead.
type TablePlace struct {
	Memory Memory
	// InGPU counts the rows that are sharded over the GPUs.
	InGPU int
}

const (
	// What a read from pinned memory costs, of which only the ratios count: docs/performance.md has the sources.
	secondsPerScatteredRead = 10e-9
	secondsPerPinnedByte    = 1 / 30e9
	// pinnedPerPageTableByte is for a GPU's page tables, which may take 8 bytes of its memory for each pinned 4 KiB.
	pinnedPerPageTableByte = 512
)

// Plan gives each tier that was asked for or refuses it, and the remaining room to whatever saves most time for its bytes.
func (r Request) Plan() (_ *Plan, err error) {
	r.TableTier, err = r.resolve(FeatureFlag, r.TableTier)
	if err != nil {
		return nil, err
	}
	r.GraphTier, err = r.resolve(GraphFlag, r.GraphTier)
	if err != nil {
		return nil, err
	}
	best, err := r.besidePageTables(r.Graph.Reads * secondsPerScatteredRead / float64(max(r.Graph.Bytes, 1)))
	if err != nil {
		return nil, err
	}
	// Rows from disk cost more than any way of sampling.
	if graphLast, err := r.besidePageTables(-1); err == nil && graphLast.onDisk < best.onDisk {
		best = graphLast
	}
	return best.annotated(), nil
}

// resolve returns what a flag's tier means here. The host has no GPU memory, and no need of pinning.
func (r Request) resolve(flag string, wanted Memory) (Memory, error) {
	if r.GPUs == 0 && wanted == GPU {
		return Auto, fmt.Errorf("%s gpu needs a GPU, and this run is on the CPU; use auto, host or disk", flag)
	}
	if r.GPUs == 0 && wanted == Pinned {
		return Host, nil
	}
	return wanted, nil
}

// besidePageTables plans until there is room for the page tables of what is pinned, whose room pins a little more.
func (r Request) besidePageTables(graphWorth float64) (*planner, error) {
	for pageTables := 0; ; {
		p := &planner{Request: r, gpu: r.Room.GPU - pageTables, host: r.Room.Host}
		p.plan = Plan{Tables: make([]TablePlace, len(r.Tables)), Cache: r.Room.Cache}
		if err := p.placeAll(graphWorth); err != nil || p.pinned/pinnedPerPageTableByte <= pageTables {
			p.plan.OnEachGPU, p.plan.OnHost = r.Room.GPU-pageTables-p.gpu, r.Room.Host-p.host
			return p, err
		}
		pageTables = p.pinned / pinnedPerPageTableByte
	}
}

// planner is a plan in the making.
type planner struct {
	Request
	plan Plan
	// gpu and host are the room that is left. That on each GPU is negative once tables take what was kept for the steps.
	gpu, host      int
	pinned, onDisk int
}

func (p *planner) placeAll(graphWorth float64) error {
	if err := p.placeNamedTables(); err != nil {
		return err
	}
	if err := p.placeNamedGraph(); err != nil {
		return err
	}
	var order []int
	for t := 0; t < len(p.Tables) && p.TableTier == Auto; t++ {
		order = append(order, t)
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(p.Tables[b].worth(), p.Tables[a].worth()), p.Tables[a].bytes()-p.Tables[b].bytes())
	})
	for _, t := range order {
		if graphWorth >= p.Tables[t].worth() {
			p.offerGPUToGraph()
		}
		p.placeTable(t)
	}
	p.offerGPUToGraph()
	p.settleGraph()
	return nil
}

func (t Table) bytes() int { return t.Rows * t.RowBytes }

// worth is the seconds a batch that each byte saves by being in GPU memory.
func (t Table) worth() float64 {
	return t.Reads * max(secondsPerScatteredRead, float64(t.RowBytes)*secondsPerPinnedByte) / float64(max(t.bytes(), 1))
}

// ShardLength is the most that one of so many shards holds of an array.
func ShardLength(length, shards int) int { return (length + shards - 1) / shards }

func (p *planner) onEachGPU(t Table, rows int) int { return ShardLength(rows, p.GPUs) * t.RowBytes }

// placeTable gives a table what is left of the GPUs, and its other rows to the host. Failing that it stays on disk.
func (p *planner) placeTable(index int) {
	t, place := p.Tables[index], TablePlace{Memory: Host}
	if p.GPUs > 0 {
		place.Memory = Pinned
	}
	if p.GPUs > 0 && p.Unconnected == nil {
		place.InGPU = min(t.Rows, max(p.gpu, 0)/max(t.RowBytes, 1)*p.GPUs)
		if place.InGPU == t.Rows {
			place.Memory = GPU
		}
	}
	if (t.Rows-place.InGPU)*t.RowBytes > p.host {
		place = TablePlace{Memory: Disk}
	}
	p.take(index, place)
}

func (p *planner) take(index int, place TablePlace) {
	t := p.Tables[index]
	p.plan.Tables[index] = place
	if place.InGPU > 0 {
		p.gpu -= p.onEachGPU(t, place.InGPU)
	}
	rest := (t.Rows - place.InGPU) * t.RowBytes
	switch place.Memory {
	case Pinned:
		p.host -= rest
		p.pinned += rest
		p.plan.ToPin += rest
	case Host:
		p.host -= rest
	case Disk:
		p.onDisk += rest
	}
}

// graphOnEachGPU is the least that the graph takes there.
func (p *planner) graphOnEachGPU() int {
	if p.Unconnected != nil {
		return p.Graph.Bytes
	}
	return ShardLength(p.Graph.Bytes, p.GPUs)
}

func (p *planner) offerGPUToGraph() {
	if p.plan.Graph == Auto && p.GPUs > 0 && p.graphOnEachGPU() <= p.gpu {
		p.takeGraph(GPU)
	}
}

func (p *planner) takeGraph(memory Memory) {
	p.plan.Graph = memory
	switch memory {
	case GPU:
		p.gpu -= p.graphOnEachGPU()
	case Pinned:
		p.host -= p.Graph.ToPin
		p.pinned += p.Graph.Bytes
		p.plan.ToPin += p.Graph.ToPin
	case Host:
		p.host -= p.Graph.Mapped
	}
}

// settleGraph comes last: a copy on each GPU saves little beside shards, and the CPU can sample a graph where it lies.
func (p *planner) settleGraph() {
	switch {
	case p.plan.Graph == GPU:
		more := p.Graph.Bytes - p.graphOnEachGPU()
		p.plan.Sharded = more > max(p.gpu, 0)
		if !p.plan.Sharded {
			p.gpu -= more
		}
	case p.plan.Graph != Auto:
	case p.GPUs > 0 && p.Graph.ToPin <= p.host:
		p.takeGraph(Pinned)
	default:
		p.plan.Graph = p.Graph.AsItIs()
	}
}

// AsItIs is the tier of a graph that is left alone. A mapped one then lets a run start at once.
func (g Graph) AsItIs() Memory {
	if g.Mapped > 0 {
		return Disk
	}
	return Host
}
