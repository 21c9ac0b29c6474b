// Package adjacency owns where a graph's edges live during a run, and so who samples them: a GPU,
// from the memory of the machine's GPUs or the host's pinned memory, or else the host.
package adjacency

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
)

// Options say what to place, and for whom.
type Options struct {
	Schema graph.Schema
	// Edges must stay open as long as the Graph.
	Edges []graph.CSC
	// Part says that Edges are one machine's share, with its rows for destinations.
	Part bool
	// Devices are those of this process that sample, all of one kind.
	Devices []device.Device
	Memory  tier.Memory
	// Plan is of a request that the edges were added to. Without one, they are planned for alone.
	Plan    *tier.Plan
	Threads int
	// Messages takes the line that says where the graph is. It may be nil.
	Messages io.Writer
}

// Graph is the placed edges. Each GPU has a copy or a shard of them, or all share the host's.
type Graph struct {
	// Edges are what the host samples from.
	Edges []graph.CSC

	devices []device.Device
	stock   *tier.Stock
	// relations[d] is what device d samples from.
	relations [][]device.Adjacency
	release   []func()
}

// AddTo enters the edges in a request, without their reads.
func (o Options) AddTo(request *tier.Request) { request.Graph, request.GraphTier = o.size(), o.Memory }

func (o Options) size() (size tier.Graph) {
	for r, edges := range o.Edges {
		bytes := listsOf(o, r).bytes()
		size.Bytes += bytes
		if edges.Mapped {
			size.Mapped += bytes
		}
		if edges.Pages == nil {
			size.ToPin += bytes
		}
	}
	return size
}

// Place copies the edges to their tier.
func Place(ctx context.Context, options Options) (*Graph, error) {
	room, err := tier.Measure(options.Devices)
	if err != nil {
		return nil, err
	}
	return placeWithin(ctx, options, room)
}

func placeWithin(ctx context.Context, options Options, room tier.Room) (_ *Graph, err error) {
	plan := options.Plan
	if plan == nil {
		request := tier.NewRequest(options.Devices)
		request.Room = room
		options.AddTo(&request)
		plan, err = request.Plan()
		if err != nil {
			return nil, err
		}
	}
	g := &Graph{Edges: slices.Clone(options.Edges), devices: options.Devices, relations: make([][]device.Adjacency, len(options.Devices))}
	if plan.Graph == tier.Pinned {
		g.stock = plan.Stock
	}
	all := make([]lists, len(g.Edges))
	for r := range all {
		all[r] = listsOf(options, r)
	}
	size, memory, notes := options.size(), plan.Graph, plan.GraphNotes
	switch memory {
	case tier.GPU:
		err = g.upload(ctx, all, plan.Sharded)
	case tier.Pinned:
		err = g.pin(ctx, all)
		if err != nil && options.Memory == tier.Auto && ctx.Err() == nil {
			g.Close()
			memory, notes, err = size.AsItIs(), []string{err.Error()}, nil
		}
	case tier.Host:
		err = g.read(ctx, all)
	}
	if err != nil {
		g.Close()
		return nil, fmt.Errorf("the graph %s: %w", memory.Place(), err)
	}
	if size.Mapped == 0 && memory == tier.Disk {
		memory, notes = tier.Host, []string{"only what rgat compress-graph or rgat partition has written can stay on disk"}
	}
	if plan.Sharded {
		notes = slices.Concat([]string{fmt.Sprintf("sharded over %d GPUs", len(g.devices))}, notes)
	}
	sampler := "GPU"
	if memory >= tier.Host {
		sampler = "CPU"
	}
	line := fmt.Sprintf("graph: %s %s, sampled by the %s", tier.Size(size.Bytes), memory.Place(), sampler)
	fmt.Fprintln(cmp.Or(options.Messages, io.Discard), strings.Join(slices.Concat([]string{line}, notes), "; "))
	return g, nil
}

func (g *Graph) upload(ctx context.Context, all []lists, sharded bool) error {
	spread := func(content tier.Content, elementBytes int) ([]device.Shards, error) {
		if sharded {
			return g.shard(ctx, content, elementBytes)
		}
		return g.replicate(ctx, content)
	}
	for _, l := range all {
		offsets, err := spread(l.offsets, 8)
		if err != nil {
			return err
		}
		sources, err := spread(l.sources, 4)
		if err != nil {
			return err
		}
		for d := range g.devices {
			g.relations[d] = append(g.relations[d], device.Adjacency{Offsets: offsets[d], Sources: sources[d]})
		}
	}
	return nil
}

// replicate returns each device's own copy of a list.
func (g *Graph) replicate(ctx context.Context, content tier.Content) ([]device.Shards, error) {
	copies, err := g.alloc(func(int) int { return content.Bytes })
	if err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(copies, 1)), content.Replicate(ctx, g.devices, copies)
}

// shard returns a list that all devices share. It is cut evenly, wherever a node's edges begin, so no hub can fill one GPU.
func (g *Graph) shard(ctx context.Context, content tier.Content, elementBytes int) ([]device.Shards, error) {
	each := tier.ShardLength(content.Bytes/elementBytes, len(g.devices)) * elementBytes
	shards, err := g.alloc(func(d int) int { return min(each, max(0, content.Bytes-d*each)) })
	if err != nil {
		return nil, err
	}
	return slices.Repeat([]device.Shards{shards}, len(g.devices)), content.Shard(ctx, g.devices, shards)
}

// alloc returns a buffer on each device.
func (g *Graph) alloc(bytes func(d int) int) (buffers device.Shards, err error) {
	for i, d := range g.devices {
		buffer, err := d.Alloc(device.Local, bytes(i))
		if err != nil {
			return nil, err
		}
		buffers = append(buffers, buffer)
		g.release = append(g.release, func() { d.Free(buffer) })
	}
	return buffers, nil
}

func (g *Graph) pin(ctx context.Context, all []lists) error {
	for r, l := range all {
		region, err := g.inHostMemory(ctx, r, l)
		if err == nil {
			err = region.Pin(ctx)
		}
		if err != nil {
			return err
		}
		for d := range g.devices {
			g.relations[d] = append(g.relations[d], l.within(region))
		}
	}
	return nil
}

// read takes the mapped relations into memory, where huge pages make random reads cheaper.
func (g *Graph) read(ctx context.Context, all []lists) error {
	for r, l := range all {
		if !g.Edges[r].Mapped {
			continue
		}
		region, err := g.inHostMemory(ctx, r, l)
		if err != nil {
			return err
		}
		relation := l.within(region)
		g.Edges[r] = graph.CSC{Offsets: hostmem.As[int64](relation.Offsets[0].Bytes()), Sources: relation.Sources[0].Ints().Values()}
	}
	return nil
}

// inHostMemory returns a relation's own pages if it was built, and otherwise a copy.
func (g *Graph) inHostMemory(ctx context.Context, relation int, l lists) (*tier.Region, error) {
	if pages := g.Edges[relation].Pages; pages != nil {
		region := tier.BorrowRegion(g.devices, pages)
		g.release = append(g.release, region.Close)
		return region, nil
	}
	region, err := g.stock.Take(g.devices, l.bytes())
	if err != nil {
		return nil, err
	}
	g.release = append(g.release, region.Close)
	copied := l.within(region)
	if err := l.offsets.Fill(ctx, copied.Offsets[0].Bytes()); err != nil {
		return nil, err
	}
	return region, l.sources.Fill(ctx, copied.Sources[0].Bytes())
}

// On returns the relations that one of the devices samples from, or nil if the host samples for it.
func (g *Graph) On(d device.Device) []device.Adjacency {
	at := slices.Index(g.devices, d)
	if at < 0 && d.Info().SharesHostMemory { // any CPU device reads Edges
		return nil
	}
	return g.relations[at]
}

// OnHost returns a graph of other edges, which the host samples for the same devices. It needs no Close.
func (g *Graph) OnHost(edges []graph.CSC) *Graph {
	return &Graph{Edges: edges, devices: g.devices, relations: make([][]device.Adjacency, len(g.devices))}
}

// Close frees the copies, once every sampler is closed and before the devices are.
func (g *Graph) Close() {
	for _, release := range g.release {
		release()
	}
	g.release = nil
	clear(g.relations)
}
