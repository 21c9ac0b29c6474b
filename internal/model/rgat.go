package model

import "math"

// RGAT has PyG's GATConv for each relation. It is the benchmark's model.
var RGAT = &Kind{
	Attends:    true,
	addWeights: addAttentionWeights,
	bias:       func(int) (string, float64) { return "bias", 0 },
}

func addAttentionWeights(l *Layout, c Config, prefix string, src, dst input) (conv convolutionLayout) {
	if src.width == dst.width {
		src.sparse = src.sparse || dst.sparse
		conv.weight = l.addProjection(prefix+"lin.weight", glorot(c.Hidden, src.width), c.Hidden, src)
		conv.dstWeight = conv.weight
	} else {
		conv.weight = l.addProjection(prefix+"lin_src.weight", glorot(c.Hidden, src.width), c.Hidden, src)
		conv.dstWeight = l.addProjection(prefix+"lin_dst.weight", glorot(c.Hidden, dst.width), c.Hidden, dst)
	}
	channels := c.Hidden / c.Heads
	conv.srcVector = l.add(prefix+"att_src", glorot(c.Heads, channels), 1, c.Heads, channels)
	conv.dstVector = l.add(prefix+"att_dst", glorot(c.Heads, channels), 1, c.Heads, channels)
	return conv
}

func glorot(rows, cols int) float64 { return math.Sqrt(6 / float64(rows+cols)) }
