package model

// RSAGE has PyG's SAGEConv, without a root weight, for each relation.
var RSAGE = &Kind{
	addWeights: func(l *Layout, c Config, prefix string, src, _ input) convolutionLayout {
		return convolutionLayout{weight: l.addProjection(prefix+"lin_l.weight", linearBound(src.width), c.Hidden, src)}
	},
	bias: func(srcWidth int) (string, float64) { return "lin_l.bias", linearBound(srcWidth) },
}
