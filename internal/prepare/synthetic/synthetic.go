// Package synthetic draws graphs with IGBH-Full's types and mean degrees. A node's class is its id
// modulo the number of classes; its features hint weakly at that class, and its edges tend to stay
// inside it, so a model does well only if its message passing works.
//
// Every block of edges and every row of features is a function of the seed and its place, whichever thread or
// machine draws it. Arrays gives the graph as files, and Open gives one machine's share of it in memory.
package synthetic

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// version changes whenever the same Graph would give other bytes.
const version = 2

// The defaults of generate, which are also those of --synthetic.
const (
	DefaultWidth              = 1024
	DefaultValidationFraction = 0.005
)

var (
	full, _ = dataset.IGBH("full")
	// FullPapers is IGBH-Full's number of papers. A graph with that many takes Full's other published counts too.
	FullPapers = full.Nodes["paper"]
)

// Graph is everything that the files' bytes depend on.
type Graph struct {
	Papers, Width, Classes int
	ValidationFraction     float64
	FeatureType            dtype.Type
	Seed                   int64
}

// Check refuses a graph that cannot be made. Its messages call the number of papers by the given flag.
func (g Graph) Check(papersFlag string) error {
	const (
		maxPapers = 2_000_000_000 // keeps the authors' ids within 32 bits
		// Each class has a centre in feature space, and they are held in memory.
		maxCentreValues = 1 << 27
		maxValidation   = 1 - dataset.TrainFraction
	)
	switch {
	case g.Papers < 3 || g.Papers > maxPapers:
		return usage.Errorf("%s must be from 3 to %d, not %d", papersFlag, maxPapers, g.Papers)
	case g.Width < 1:
		return usage.Errorf("--dim must be at least 1, not %d", g.Width)
	case g.Classes < 1 || g.Classes > dataset.MaxClasses:
		return usage.Errorf("--num_classes must be from 1 to %d, not %d", dataset.MaxClasses, g.Classes)
	case g.Classes > maxCentreValues/g.Width:
		return usage.Errorf("--num_classes %d times --dim %d is above the limit of %d", g.Classes, g.Width, maxCentreValues)
	case !(g.ValidationFraction >= 0 && g.ValidationFraction <= maxValidation):
		return usage.Errorf("--validation_frac must be from 0 to %v, as the other papers train, not %v", maxValidation, g.ValidationFraction)
	default:
		return nil
	}
}

type nodeType struct {
	name     string
	perPaper float64
}

var (
	paper      = nodeType{"paper", 1}
	author     = nodeType{"author", 1.03}
	fos        = nodeType{"fos", 0.1}
	institute  = nodeType{"institute", 0.01}
	journal    = nodeType{"journal", 0.01}
	conference = nodeType{"conference", 0.002}

	nodeTypes = []nodeType{paper, author, fos, institute, journal, conference}
)

// The random streams of one seed.
const (
	centreStream = iota
	featureStream
	edgeStream
	seedStream
)

// Arrays lists the graph's files.
func (g Graph) Arrays(ctx context.Context, threads int) []stage.Array {
	var arrays []stage.Array
	centres := g.centres()
	for i, t := range nodeTypes {
		arrays = append(arrays, g.features(ctx, t, g.key(featureStream, i), centres, threads))
	}
	for i := range relations {
		arrays = append(arrays, g.edges(ctx, i, threads))
	}
	for _, v := range g.vectors() {
		arrays = append(arrays, v.array(ctx, threads))
	}
	recipe := fmt.Sprintf("version %d of %+v", version, g)
	if g.Papers == FullPapers {
		recipe += ", with IGBH-Full's counts"
	}
	for i := range arrays {
		arrays[i].Recipe = recipe
	}
	return arrays
}

// published has IGBH-Full's counts if the graph has its number of papers, and is otherwise empty.
func (g Graph) published() dataset.Size {
	if g.Papers != FullPapers {
		return dataset.Size{}
	}
	return full
}

func (g Graph) count(t nodeType) int {
	const leastNodes = 3
	return cmp.Or(g.published().Nodes[t.name], max(leastNodes, int(float64(g.Papers)*t.perPaper)))
}

// labelled counts the first papers, from which the seeds are drawn.
func (g Graph) labelled() int { return cmp.Or(g.published().Labelled[g.Classes], g.Papers) }

// Seeds counts the training and the validation seeds.
func (g Graph) Seeds() (train, validation int) {
	labelled := g.labelled()
	train = int(float64(labelled) * dataset.TrainFraction)
	return train, min(max(1, int(float64(labelled)*g.ValidationFraction)), labelled-train)
}

// vector is a file of integers.
type vector struct {
	name    string
	length  int
	element func(i int) int
}

// vectors lists the labels, the training seeds and the validation seeds.
func (g Graph) vectors() []vector {
	order, labelled := g.key(seedStream, 0), g.labelled()
	train, validation := g.Seeds()
	return []vector{
		{paper.name + "/" + dataset.LabelFile(g.Classes), g.Papers, func(id int) int { return id % g.Classes }},
		{dataset.TrainSeeds + ".npy", train, func(i int) int { return order.Permute(i, labelled) }},
		{dataset.ValidationSeeds + ".npy", validation, func(i int) int { return order.Permute(train+i, labelled) }},
	}
}

func (g Graph) key(stream, index int) philox.Key {
	return philox.New(g.Seed, philox.Generate, 0, 0).Sub(stream, index)
}

// source returns the random numbers of one row or block. Philox only seeds them: PCG is several times as fast.
func source(key philox.Key, id int) *rand.PCG {
	return rand.NewPCG(key.Block(uint32(id), 0))
}

const blockLength = 1 << 16

func (v vector) array(ctx context.Context, threads int) stage.Array {
	fill := func(w *npy.Writer, bar *progress.Bar) error {
		return parallel.Try(ctx, threads, blocks(v.length, blockLength), func(_, block int) error {
			from := block * blockLength
			values := make([]int64, min(blockLength, v.length-from))
			for i := range values {
				values[i] = int64(v.element(from + i))
			}
			n, err := w.WriteAt(hostmem.As[byte](values), int64(from)*8)
			bar.Add(int64(n))
			return err
		})
	}
	return stage.Array{Name: v.name, Type: dtype.Int64, Shape: []int{v.length}, Bytes: int64(v.length) * 8, Fill: fill}
}

func blocks(n, size int) int { return (n + size - 1) / size }
