package model

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/format/weights"
)

// Tensor is one parameter's place in the flat buffers, under PyG's name and in its shape.
type Tensor struct {
	Name   string
	Shape  []int
	Offset int
	// bound limits the uniform initial values.
	bound float64
	// transposed says that the flat buffer holds the matrix's transpose.
	transposed bool
}

// Len is the number of elements.
func (t Tensor) Len() int {
	n := 1
	for _, size := range t.Shape {
		n *= size
	}
	return n
}

// Layout places a model's tensors in one flat buffer, in the order in which the backward pass
// finishes their gradients.
type Layout struct {
	Tensors []Tensor
	// Len is the buffer's elements, with padding.
	Len int

	headWeight, headBias span
	layers               [][]typeLayout // by layer and destination type
}

// span is a matrix in the flat buffer.
type span struct {
	offset, rows, cols int
	// transposed marks a projection of sparse features, which is [in, hidden].
	transposed bool
}

func (s span) end() int { return s.offset + s.rows*s.cols }

// typeLayout holds the convolutions into one node type. Their biases are the rows of one matrix,
// since only their sum matters.
type typeLayout struct {
	convolutions []convolutionLayout
	biases       span
	self         span // with Config.SelfConnection
}

type convolutionLayout struct {
	relation                                int
	weight, dstWeight, srcVector, dstVector span
}

// NewLayout returns the layout of a model.
func NewLayout(c Config) *Layout {
	l := &Layout{layers: make([][]typeLayout, c.Layers)}
	headBound := linearBound(c.Hidden)
	l.headWeight = l.add("lin.weight", headBound, c.Classes, c.Hidden)
	l.headBias = l.add("lin.bias", headBound, c.Classes)
	for layer := c.Layers - 1; layer >= 0; layer-- {
		l.layers[layer] = make([]typeLayout, len(c.Schema.Types))
		for t := range l.layers[layer] {
			l.layers[layer][t] = l.addType(c, layer, t)
		}
	}
	l.align()
	return l
}

func (l *Layout) addType(c Config, layer, t int) (into typeLayout) {
	prefix := func(r int) string {
		return fmt.Sprintf("convs.%d.convs.%s.", layer, moduleKey(c.Schema.RelationName(r, "___")))
	}
	own := c.input(layer, t)
	if c.SelfConnection {
		into.self = l.addProjection(fmt.Sprintf("roots.%d.%s.weight", layer, moduleKey(c.Schema.Types[t].Name)), linearBound(own.width), c.Hidden, own)
	}
	for r, relation := range c.Schema.Relations {
		if relation.Dst == t {
			conv := c.Kind.addWeights(l, c, prefix(r), c.input(layer, relation.Src), own)
			conv.relation = r
			into.convolutions = append(into.convolutions, conv)
		}
	}
	l.align()
	into.biases = span{offset: l.Len, rows: len(into.convolutions), cols: c.Hidden}
	for _, conv := range into.convolutions {
		name, bound := c.Kind.bias(c.input(layer, c.Schema.Relations[conv.relation].Src).width)
		l.Tensors = append(l.Tensors, Tensor{Name: prefix(conv.relation) + name, Shape: []int{c.Hidden}, Offset: l.Len, bound: bound})
		l.Len += c.Hidden
	}
	return into
}

// moduleKey is what PyG makes of a name, as PyTorch takes a dot for the end of a module's.
func moduleKey(name string) string { return "<" + strings.ReplaceAll(name, ".", "#") + ">" }

// linearBound is that of the initial values of PyTorch's Linear.
func linearBound(in int) float64 { return 1 / math.Sqrt(float64(in)) }

func (l *Layout) add(name string, bound float64, shape ...int) span {
	l.align()
	tensor := Tensor{Name: name, Shape: shape, Offset: l.Len, bound: bound}
	l.Tensors = append(l.Tensors, tensor)
	l.Len += tensor.Len()
	cols := shape[len(shape)-1]
	return span{offset: tensor.Offset, rows: tensor.Len() / cols, cols: cols}
}

// addProjection places a weight of shape [hidden, width of the input].
func (l *Layout) addProjection(name string, bound float64, hidden int, of input) span {
	s := l.add(name, bound, hidden, of.width)
	if of.sparse {
		s.rows, s.cols, s.transposed, l.Tensors[len(l.Tensors)-1].transposed = s.cols, s.rows, true, true
	}
	return s
}

// place sets the tensor in a flat buffer, from values in its own shape.
func (t Tensor) place(flat, values []float32) {
	if t.transposed {
		values = transposed(values, t.Shape[0], t.Shape[1])
	}
	copy(flat[t.Offset:], values)
}

// align starts the next tensor on a cache line, also in a 16-bit copy.
func (l *Layout) align() { l.Len = (l.Len + 31) &^ 31 }

// Parameters counts the model's parameters.
func (l *Layout) Parameters() (n int) {
	for _, t := range l.Tensors {
		n += t.Len()
	}
	return n
}

// Head returns the linear head's part of a flat buffer.
func (l *Layout) Head(flat []float32) (weights, biases []float32) {
	return flat[l.headWeight.offset:l.headWeight.end()], flat[l.headBias.offset:l.headBias.end()]
}

// Initial returns a flat buffer of random weights, from PyG's and PyTorch's default distributions.
func (l *Layout) Initial(seed int64) []float32 {
	flat, key := make([]float32, l.Len), philox.New(seed, philox.Initialise, 0, 0)
	for i, t := range l.Tensors {
		stream := key.Stream(uint32(i))
		for j := 0; j < t.Len() && t.bound > 0; j++ {
			flat[t.Offset+j] = float32(t.bound * (float64(stream.Uint64()>>11)/(1<<52) - 1))
		}
		if t.transposed { // so that a table starts from the same weights, however it is stored
			t.place(flat, flat[t.Offset:][:t.Len()])
		}
	}
	return flat
}

// Named returns a flat buffer's tensors by name, for reading: most are views of it, but some are copies.
func (l *Layout) Named(flat []float32) map[string]weights.Tensor {
	named := make(map[string]weights.Tensor, len(l.Tensors))
	for _, t := range l.Tensors {
		values := flat[t.Offset:][:t.Len()]
		if t.transposed {
			values = transposed(values, t.Shape[1], t.Shape[0])
		}
		named[t.Name] = weights.Tensor{Shape: t.Shape, Values: values}
	}
	return named
}

// Flat is the reverse of Named. It wants exactly the model's tensors, in their shapes.
func (l *Layout) Flat(named map[string]weights.Tensor) ([]float32, error) {
	const remedy = "--model, --hidden_channels, --num_layers, --num_heads, --self_connection, --neighbour_counts, --num_classes " +
		"and the graph's relations must be those it was trained with"
	flat, extra := make([]float32, l.Len), maps.Clone(named)
	for _, t := range l.Tensors {
		found, ok := extra[t.Name]
		if !ok {
			return nil, fmt.Errorf("the tensor %s is missing; %s", t.Name, remedy)
		}
		if !slices.Equal(found.Shape, t.Shape) {
			return nil, fmt.Errorf("the tensor %s has shape %v, but this model's has %v; %s", t.Name, found.Shape, t.Shape, remedy)
		}
		t.place(flat, found.Values)
		delete(extra, t.Name)
	}
	if len(extra) > 0 {
		return nil, fmt.Errorf("this model has no tensor %q; %s", slices.Min(slices.Collect(maps.Keys(extra))), remedy)
	}
	return flat, nil
}
