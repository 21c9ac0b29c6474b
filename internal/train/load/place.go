package load

import (
	"context"
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/dataset/convert"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/loader/adjacency"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/train/job"
)

// place puts the features and the graph where the ranks will read them, once it knows that both fit.
func (d *Data) place(ctx context.Context) error {
	features, edges := d.featureOptions(ctx), d.graphOptions()
	tiers, err := d.chooseTiers(features.AddTo, edges.AddTo)
	if err != nil {
		return err
	}
	if err := d.loadFeatures(ctx, features, tiers); err != nil {
		return err
	}
	if err := d.loadGraph(ctx, edges, tiers); err != nil {
		return err
	}
	if err := d.agreeOnSampler(ctx); err != nil {
		return err
	}
	var facts []peers.Fact
	for t, nodeType := range d.Schema.Types {
		name, format := "the precision of "+nodeType.Name+"'s features (see --feature_dtype)", d.Features.Format(t)
		facts = append(facts, peers.NewFact(name, fmt.Sprintf("%v, scale %v", format.Type, format.Scale)))
	}
	return d.job.Agree(ctx, "to load the data", facts...)
}

// PlaceFeatures places the features alone.
func (d *Data) PlaceFeatures(ctx context.Context) error {
	features := d.featureOptions(ctx)
	tiers, err := d.chooseTiers(features.AddTo)
	if err != nil {
		return err
	}
	return d.loadFeatures(ctx, features, tiers)
}

// PlaceGraph places the edges alone.
func (d *Data) PlaceGraph(ctx context.Context) error {
	edges := d.graphOptions()
	tiers, err := d.chooseTiers(edges.AddTo)
	if err != nil {
		return err
	}
	return d.loadGraph(ctx, edges, tiers)
}

// chooseTiers keeps the steps' memory free, and places what is wanted in the rest.
func (d *Data) chooseTiers(wanted ...func(*tier.Request)) (*tier.Plan, error) {
	devices := d.job.LoadingDevices()
	request := tier.NewRequest(devices)
	for _, add := range wanted {
		add(&request)
	}
	free, err := tier.Probe(devices)
	if err != nil {
		return nil, err
	}
	free.Host.Private, free.Host.Resident = free.Host.Private+d.stock.Left(), free.Host.Resident+d.stock.Left()
	work := d.work(d.job.Settings(), shapeOf(d.job), d.graphCounts(d.parts()))
	placed, err := work.Place(request, free)
	if err != nil {
		return nil, err
	}
	if placed.ToPin == 0 || tier.StockFor(placed.Plan) > d.stock.Left() { // the tables must not be held beside it
		d.stock.Close()
	}
	d.reserved, placed.Stock = placed.Steps, d.stock
	return placed.Plan, nil
}

func (d *Data) featureOptions(ctx context.Context) feature.Options {
	s := d.job.Settings()
	return feature.Options{
		Tables: d.tables, Devices: d.job.LoadingDevices(), Memory: s.FeatureTier(), Type: s.FeatureType(),
		Threads: s.Threads, Messages: d.job.Log,
		Share: func(own []convert.Magnitudes) ([][]convert.Magnitudes, error) {
			return job.FromEveryMachine(ctx, d.job, "to find the range of its features", own)
		},
	}
}

func (d *Data) graphOptions() adjacency.Options {
	s := d.job.Settings()
	if d.IsDated {
		s.GraphMemory = "host" // only the CPU samples by time
	}
	options := adjacency.Options{
		Schema: d.Schema, Edges: d.Edges, Part: d.IsSpread(), Devices: d.job.LoadingDevices(),
		Memory: s.GraphTier(), Threads: s.Threads, Messages: d.job.Log,
	}
	if s.Auto && !s.NamesGraphMemory() && d.job.DeviceInfo().SharesHostMemory {
		options.Messages = nil // with only a CPU, the graph's place tells the user nothing
	}
	return options
}

func (d *Data) loadFeatures(ctx context.Context, options feature.Options, tiers *tier.Plan) (err error) {
	options.Plan = tiers
	d.Features, err = feature.Load(ctx, options)
	if err == nil {
		d.opened.AddCloser(d.Features)
	}
	return err
}

func (d *Data) loadGraph(ctx context.Context, options adjacency.Options, tiers *tier.Plan) (err error) {
	options.Plan = tiers
	d.Graph, err = adjacency.Place(ctx, options)
	if err == nil {
		d.opened.Add(d.Graph.Close)
	}
	return err
}

// agreeOnSampler has the CPUs sample a spread graph if one machine's must, since a hop is an exchange between like samplers.
func (d *Data) agreeOnSampler(ctx context.Context) error {
	if !d.IsSpread() {
		return nil
	}
	onGPU := d.Graph.On(d.job.LoadingDevices()[0]) != nil
	ofMachines, err := job.FromEveryMachine(ctx, d.job, "to place its part of the graph", onGPU)
	if other := slices.Index(ofMachines, false); err == nil && onGPU && other >= 0 {
		d.Graph.Close()
		d.job.Log.Warnf("the CPU samples the graph after all, as that of node %d does; see its --graph_memory", other)
	}
	return err
}
