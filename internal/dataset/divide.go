package dataset

import (
	"cmp"
	"context"
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/torch"
)

// The places of the three sets in a Sets.
const (
	trainSet = iota
	validationSet
	testSet
)

// Sets are the training, the validation and the test seeds.
type Sets [3][]int32

var (
	setStems = [...]string{TrainSeeds, ValidationSeeds, TestSeeds}
	setNames = [...]string{"training", "validation", "test"}
)

// candidates are the nodes that seeds are drawn from.
type candidates struct {
	target graph.NodeType
	// labels is nil where every node has one.
	labels *Labels
	names  naming.Names
}

func (c candidates) lacksLabel(id int32) bool { return c.labels != nil && c.labels.Of(id) < 0 }

// drawAsTheReference returns the reference's seeds, less those without a label, as parts of order.
func (c candidates) drawAsTheReference(ctx context.Context, order []int32, shares Shares) (Sets, error) {
	n := len(order)
	train, validation := int(float64(n)*TrainFraction), int(float64(n)*shares.ValidationFraction)
	if err := torch.Randperm(ctx, order, train+validation, shares.RandomSeed); err != nil {
		return Sets{}, err
	}
	return Sets{slices.DeleteFunc(order[:train], c.lacksLabel), slices.DeleteFunc(order[train:min(train+validation, n)], c.lacksLabel)}, nil
}

// drawByLot completes the kept sets by each node's own lot, so that a node's set does not depend on the other nodes.
// It stays within a kept training set. Every labelled node that is left over trains. The training seeds are a part of room.
func (c candidates) drawByLot(room []int32, kept Sets, shares Shares) Sets {
	sets := kept
	apart, inTrain := newIDSet(c.target, slices.Concat(kept[validationSet], kept[testSet])), newIDSet(c.target, kept[trainSet])
	pool := room[:0]
	for id := range int32(c.target.Count) {
		if !apart.has(id) && !c.lacksLabel(id) && (len(kept[trainSet]) == 0 || inTrain.has(id)) {
			pool = append(pool, id)
		}
	}
	lot := func(id int32) float64 { return naming.Lot(c.names.Node(int(id)), shares.RandomSeed) }
	// take removes the nodes whose key is below the fraction: at least the lowest one, and never all.
	take := func(fraction float64, key func(int32) float64) (taken []int32) {
		byKey := func(a, b int32) int { return cmp.Or(cmp.Compare(key(a), key(b)), cmp.Compare(a, b)) }
		for _, id := range pool {
			if key(id) < fraction {
				taken = append(taken, id)
			}
		}
		if most := min(len(pool)-1, cmp.Or(shares.MostHeldOut, len(pool))); most < 1 {
			return nil
		} else if len(taken) == 0 {
			taken = []int32{slices.MinFunc(pool, byKey)}
		} else if len(taken) > most {
			slices.SortFunc(taken, byKey)
			taken = taken[:most]
			slices.Sort(taken)
		}
		pool = slices.DeleteFunc(pool, newIDSet(c.target, taken).has)
		return taken
	}
	if len(kept[testSet]) == 0 && len(kept[trainSet]) == 0 && shares.TestFraction > 0 {
		sets[testSet] = take(shares.TestFraction, lot)
	}
	if len(kept[validationSet]) == 0 {
		sets[validationSet] = take(shares.ValidationFraction, func(id int32) float64 { return 1 - lot(id) })
	}
	sets[trainSet] = pool
	return sets
}

// LacksSeeds reports whether a data set is there, and has no training or no validation seeds.
func LacksSeeds(options Options) bool {
	root := Folder(options.Path, options.Name)
	return len(labelFiles(root)) > 0 && (len(SeedFiles(root, TrainSeeds)) == 0 || len(SeedFiles(root, ValidationSeeds)) == 0)
}
