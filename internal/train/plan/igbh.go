package plan

import (
	"cmp"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/synthetic"
)

// Generated returns the counts of a generated graph, without drawing it.
func Generated(g synthetic.Graph, addReverse bool) (counts Graph) {
	counts.Schema, counts.Edges = g.Schema(addReverse)
	counts.TrainSeeds, counts.ValidationSeeds = g.Seeds()
	counts.Target, counts.Classes = typeNamed(counts.Schema, "paper"), g.Classes
	return counts
}

func typeNamed(schema graph.Schema, name string) int {
	return slices.IndexFunc(schema.Types, func(t graph.NodeType) bool { return t.Name == name })
}

// IGBH returns the counts of one of the five sizes without its files. Where none is published, it takes Full's
// mean degrees, and at most Full's number of nodes, which overstates the smaller sizes.
func IGBH(o dataset.Options) (counts Graph, isIGBH bool) {
	size, isIGBH := dataset.IGBH(o.Name)
	if !isIGBH {
		return Graph{}, false
	}
	full, _ := dataset.IGBH("full")
	like := Generated(synthetic.Graph{
		Papers: size.Nodes["paper"], Width: synthetic.DefaultWidth, Classes: cmp.Or(o.Classes, dataset.ManyClasses),
		ValidationFraction: synthetic.DefaultValidationFraction,
	}, o.AddReverse)
	counts = like
	counts.Schema, counts.Edges = graph.Schema{}, nil
	// The three smallest sizes train without journals and conferences.
	isUsed := func(t graph.NodeType) bool {
		return o.Inference || o.Name == "large" || o.Name == "full" || t.Name != "journal" && t.Name != "conference"
	}
	for _, t := range like.Schema.Types {
		if t.Count = cmp.Or(size.Nodes[t.Name], min(t.Count, full.Nodes[t.Name])); isUsed(t) {
			counts.Schema.Types = append(counts.Schema.Types, t)
		}
	}
	for r, relation := range like.Schema.Relations {
		if src, dst := like.Schema.Types[relation.Src], like.Schema.Types[relation.Dst]; isUsed(src) && isUsed(dst) {
			relation.Src, relation.Dst = typeNamed(counts.Schema, src.Name), typeNamed(counts.Schema, dst.Name)
			counts.Schema.Relations, counts.Edges = append(counts.Schema.Relations, relation), append(counts.Edges, like.Edges[r])
		}
	}
	counts.Target = typeNamed(counts.Schema, "paper")
	return counts, true
}

// Files is the disk space of a data set, in bytes.
type Files struct {
	// Stored is the download, or what is on disk already. Prepared is what compress-graph or partition will add.
	Stored, Prepared int
}

// FilesOfIGBH returns the space of the download, and of the forms of it that a run is to read.
func FilesOfIGBH(o dataset.Options, partitioned bool) (files Files) {
	const storedEdgeBytes, labelBytes = 16, 8
	used, _ := IGBH(o)
	o.AddReverse, o.Inference = false, true // every file is downloaded, and holds each edge once
	stored, _ := IGBH(o)
	files.Stored = stored.featureBytes(dtype.Float32) + labelBytes*stored.Schema.Types[stored.Target].Count
	for _, edges := range stored.Edges {
		files.Stored += storedEdgeBytes * edges
	}
	if partitioned || o.Layout == dataset.CSC || o.Layout == dataset.CSR {
		files.Prepared += used.edgeBytes()
	}
	if as := cmp.Or(o.FeatureType, dtype.Float32); partitioned || as != dtype.Float32 {
		files.Prepared += used.featureBytes(as)
	}
	return files
}

func (g Graph) featureBytes(as dtype.Type) (bytes int) {
	for _, t := range g.Schema.Types {
		bytes += t.Count * t.Width * as.Size()
	}
	return bytes
}

// edgeBytes is the size of the graph's sorted edges.
func (g Graph) edgeBytes() (bytes int) {
	for r, relation := range g.Schema.Relations {
		bytes += 4*g.Edges[r] + 8*(g.Schema.Types[relation.Dst].Count+1)
	}
	return bytes
}
