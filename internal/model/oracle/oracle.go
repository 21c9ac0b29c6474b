// Package oracle owns the independent model that devices are checked against: RGAT and RSAGE in
// float64, written as their definitions read and differentiated by gorgonia. It runs every layer on
// every node, and shares no code, folding or trimming with package model. Edges are dense matrices of
// zeros and ones, so it suits graphs of a few thousand edges.
package oracle

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/rgat/rgat/internal/base/graph"
)

// Edge joins two nodes of a relation's types, by id.
type Edge struct{ Src, Dst int }

// Problem is a model, a whole graph and a batch of seeds.
type Problem struct {
	Schema graph.Schema
	// Features has each type's rows, one after another, and Edges each relation's edges.
	Features [][]float64
	Edges    [][]Edge

	// Heads is 0 for RSAGE.
	Layers, Hidden, Heads, Classes int
	// SelfConnection adds a Linear without bias, for each layer and type, of the nodes' own rows.
	SelfConnection bool
	// Parameters are under PyG's names, in C order.
	Parameters map[string][]float64
	// Dropout, if set, gives the factor of each element of a layer's output: 0, or 1 over the share kept.
	Dropout func(layer, nodeType, id, column int) float64

	// Kink moves the point where the LeakyReLUs change slope away from 0. That shows how much the gradients
	// owe to inputs so small that another implementation's rounding may give them the other slope.
	Kink float64

	Target        int
	Seeds, Labels []int

	// Every loss but CrossEntropy takes a row of Targets for each seed, and adds up over the row.
	Loss    Loss
	Targets [][]float64
}

// Loss is one of PyTorch's losses.
type Loss int

// The losses.
const (
	CrossEntropy Loss = iota
	BinaryCrossEntropy
	AbsoluteError
	SquaredError
)

// Solution is what one training step computes.
type Solution struct {
	// Logits has a row for each seed.
	Logits []float64
	// Loss is the mean over the seeds.
	Loss float64
	// Gradients has no entry for a parameter that cannot reach the target type.
	Gradients map[string][]float64
}

const (
	attentionSlope  = 0.2
	activationSlope = 0.01
)

// Solve runs the forward and the backward pass.
func Solve(p Problem) (Solution, error) {
	n := network{Problem: p, tape: newTape(p.Parameters)}
	logits := n.logits()
	if p.Loss != CrossEntropy {
		return n.run(logits, n.pointwiseLoss(logits))
	}
	return n.run(logits, n.crossEntropy(logits))
}

type network struct {
	Problem
	*tape
}

func (n network) logits() matrix {
	x := make([]matrix, len(n.Schema.Types))
	for t, nodes := range n.Schema.Types {
		x[t] = n.constant(nodes.Count, nodes.Width, func(i, j int) float64 { return n.Features[t][i*nodes.Width+j] })
	}
	for layer := range n.Layers {
		out := make([]matrix, len(x))
		for t := range out {
			out[t] = n.filled(x[t].rows, n.Hidden, 0)
			if n.SelfConnection {
				out[t] = n.project(fmt.Sprintf("roots.%d.<%s>.weight", layer, n.Schema.Types[t].Name), x[t], n.Hidden)
			}
		}
		for r, relation := range n.Schema.Relations {
			prefix := fmt.Sprintf("convs.%d.convs.<%s>.", layer, n.Schema.RelationName(r, "___"))
			convolve := n.attend
			if n.Heads == 0 {
				convolve = n.average
			}
			sum := convolve(prefix, n.Edges[r], x[relation.Src], x[relation.Dst])
			out[relation.Dst] = n.each(gorgonia.Add, out[relation.Dst], sum)
		}
		x = out
		if layer < n.Layers-1 {
			for t := range x {
				x[t] = n.dropout(n.leakyReLU(x[t], activationSlope), layer, t)
			}
		}
	}
	seeds := n.selector(len(n.Seeds), x[n.Target].rows, func(i int) int { return n.Seeds[i] })
	return n.plusBias("lin.bias", n.project("lin.weight", n.product(seeds, x[n.Target]), n.Classes))
}

// ends returns the matrices that pick each edge's source and its destination.
func (n network) ends(edges []Edge, src, dst matrix) (sources, destinations matrix) {
	return n.selector(len(edges), src.rows, func(e int) int { return edges[e].Src }),
		n.selector(len(edges), dst.rows, func(e int) int { return edges[e].Dst })
}

// attend is PyG's GATConv. A head's score stands in each of that head's columns.
func (n network) attend(prefix string, edges []Edge, src, dst matrix) matrix {
	srcWeight, dstWeight := "lin.weight", "lin.weight"
	if src.cols != dst.cols {
		srcWeight, dstWeight = "lin_src.weight", "lin_dst.weight"
	}
	sources, destinations := n.ends(edges, src, dst)
	zj := n.product(sources, n.project(prefix+srcWeight, src, n.Hidden))
	zi := n.product(destinations, n.project(prefix+dstWeight, dst, n.Hidden))

	terms := n.each(gorgonia.Add,
		n.each(gorgonia.HadamardProd, zj, n.repeated(prefix+"att_src", len(edges), n.Hidden)),
		n.each(gorgonia.HadamardProd, zi, n.repeated(prefix+"att_dst", len(edges), n.Hidden)))
	perHead := n.Hidden / n.Heads
	sameHead := n.constant(n.Hidden, n.Hidden, func(i, j int) float64 { return indicator(i/perHead == j/perHead) })
	scores := n.leakyReLU(n.product(terms, sameHead), attentionSlope)

	// Gorgonia's own SoftMax is faulty, and this one is over edges, not columns.
	exponentials := n.apply(gorgonia.Exp, scores)
	collect := n.transposed(destinations)
	totals := n.product(destinations, n.product(collect, exponentials))
	alpha := n.each(gorgonia.HadamardDiv, exponentials, n.nonZero(totals))
	return n.plusBias(prefix+"bias", n.product(collect, n.each(gorgonia.HadamardProd, alpha, zj)))
}

// average is PyG's SAGEConv without a root weight.
func (n network) average(prefix string, edges []Edge, src, dst matrix) matrix {
	degrees := make([]float64, dst.rows)
	for _, edge := range edges {
		degrees[edge.Dst]++
	}
	sources, destinations := n.ends(edges, src, dst)
	sums := n.product(n.transposed(destinations), n.product(sources, src))
	means := n.each(gorgonia.HadamardProd, sums, n.constant(dst.rows, src.cols, func(i, _ int) float64 { return 1 / max(degrees[i], 1) }))
	return n.plusBias(prefix+"lin_l.bias", n.project(prefix+"lin_l.weight", means, n.Hidden))
}

func (n network) project(weight string, x matrix, width int) matrix {
	return n.product(x, n.transposed(n.parameter(weight, width, x.cols)))
}

func (n network) plusBias(bias string, x matrix) matrix {
	return n.each(gorgonia.Add, x, n.repeated(bias, x.rows, x.cols))
}

// repeated has a parameter in every row.
func (n network) repeated(name string, rows, cols int) matrix {
	return n.product(n.filled(rows, 1, 1), n.parameter(name, 1, cols))
}

// leakyReLU has the lower slope at the kink, as PyTorch's does and gorgonia's does not.
func (n network) leakyReLU(x matrix, slope float64) matrix {
	isAbove := func(a, b *gorgonia.Node) (*gorgonia.Node, error) { return gorgonia.Gt(a, b, true) }
	above := n.each(isAbove, x, n.filled(x.rows, x.cols, n.Kink))
	extra := n.each(gorgonia.HadamardProd, above, n.filled(x.rows, x.cols, 1-slope))
	return n.each(gorgonia.HadamardProd, x, n.each(gorgonia.Add, extra, n.filled(x.rows, x.cols, slope)))
}

func (n network) dropout(x matrix, layer, nodeType int) matrix {
	if n.Dropout == nil {
		return x
	}
	mask := n.constant(x.rows, x.cols, func(id, column int) float64 { return n.Dropout(layer, nodeType, id, column) })
	return n.each(gorgonia.HadamardProd, x, mask)
}

// crossEntropy returns each seed's share of the mean loss.
func (n network) crossEntropy(logits matrix) matrix {
	labels := n.selector(logits.rows, logits.cols, func(i int) int { return n.Labels[i] })
	acrossClasses := n.filled(logits.cols, 1, 1)
	totals := n.product(n.apply(gorgonia.Exp, logits), acrossClasses)
	atLabels := n.product(n.each(gorgonia.HadamardProd, logits, labels), acrossClasses)
	losses := n.each(gorgonia.Sub, n.apply(gorgonia.Log, n.nonZero(totals)), atLabels)
	return n.each(gorgonia.HadamardProd, losses, n.filled(logits.rows, 1, 1/float64(logits.rows)))
}

// pointwiseLoss returns each output's share of the mean loss of a seed.
func (n network) pointwiseLoss(x matrix) matrix {
	y := n.constant(x.rows, x.cols, func(i, j int) float64 { return n.Targets[i][j] })
	var losses matrix
	switch difference := n.each(gorgonia.Sub, x, y); n.Loss {
	case AbsoluteError:
		losses = n.leakyReLU(difference, -1)
	case SquaredError:
		losses = n.apply(gorgonia.Square, difference)
	default:
		softplus := n.apply(gorgonia.Log, n.each(gorgonia.Add, n.apply(gorgonia.Exp, x), n.filled(x.rows, x.cols, 1)))
		losses = n.each(gorgonia.Sub, softplus, n.each(gorgonia.HadamardProd, x, y))
	}
	return n.each(gorgonia.HadamardProd, losses, n.filled(x.rows, x.cols, 1/float64(x.rows)))
}
