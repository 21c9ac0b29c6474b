package model

import (
	"maps"
	"slices"
)

// Kind is a kind of model: how a relation weighs a node's neighbours, and the parameters for that, as PyG has them.
type Kind struct {
	// Attends says that learned scores weigh the neighbours, in several heads. Otherwise they count alike.
	Attends bool
	// addWeights places a convolution's tensors but for its bias, under names that begin with the prefix.
	addWeights func(l *Layout, c Config, prefix string, src, dst input) convolutionLayout
	// bias gives the last part of the bias's name, and the bound of its initial values.
	bias func(srcWidth int) (name string, bound float64)
}

// Kinds are the models, by the names that --model takes.
var Kinds = map[string]*Kind{
	"rgat":  RGAT,
	"rsage": RSAGE,
}

// KindNames lists the keys of Kinds in order.
func KindNames() []string { return slices.Sorted(maps.Keys(Kinds)) }
