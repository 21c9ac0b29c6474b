package auto

import (
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/schema"
	"github.com/rgat/rgat/internal/train/settings"
)

// size is what the choices follow from.
type size struct {
	trainSeeds, validationSeeds, outputs, ranks int
	// featureValues counts those of all node types.
	featureValues int
	// hasNeighbours says that a relation leads to the target type.
	hasNeighbours bool
	// hasSelfLoops says that one of them gives each such node its own features.
	hasSelfLoops bool
	// isSparse and isDated are said of the target type.
	isSparse, isDated bool
	direction         dataset.Direction
}

// measure fills in what follows from the schema.
func (z *size) measure(of graph.Schema, target int) {
	const sparseEntries = 64 // about as many as a row has
	for _, t := range of.Types {
		if t.Sparse {
			t.Width = min(t.Width, sparseEntries)
		}
		z.featureValues += t.Count * t.Width
	}
	z.isSparse = of.Types[target].Sparse
	z.hasNeighbours = slices.ContainsFunc(of.Relations, func(r graph.Relation) bool { return r.Dst == target && r.Name != schema.SelfRelation })
}

// The most training seeds of a small and of a medium graph.
const small, medium = 10_000, 1_000_000

// isWorthTrials holds where loading twice is cheap. Other graphs than tables also need few enough seeds for a model to overfit them.
func (z size) isWorthTrials() bool {
	isTable := z.isSparse || z.isDated || !z.hasNeighbours
	return z.featureValues <= 1<<30 && (isTable || z.trainSeeds <= trialSeeds)
}

// candidate is settings that may suit a graph.
type candidate struct {
	settings.Spec
	// Deepens is set for a costly model, which is tried only if the best so far has at least so many layers.
	Deepens int
}

// candidates lists first the one that stays unless another is clearly better, and last the one that needs most memory.
func candidates(z size) []candidate {
	base, stepsPerEpoch := schedule(z)
	// shape has decay for an epoch of up to 16 steps; in a longer one, each step takes its share.
	shape := func(model string, selfConnection bool, decay float64, fanOut ...int) candidate {
		c := base
		c.Model, c.SelfConnection, c.NumLayers, c.FanOut = model, selfConnection || !z.hasSelfLoops, len(fanOut), fanOut
		c.WeightDecay = math.Round(1000*decay*min(1, 16/float64(stepsPerEpoch))) / 1000
		c.Directed = z.direction == dataset.OneWay && !z.isWorthTrials()
		// Counts cost a copy of each batch's features, which a large graph's wide ones are spared.
		c.NeighbourCounts = c.SelfConnection && z.hasNeighbours && !c.IgnoresEdges() && (z.isDated || z.featureValues <= 1<<30)
		return candidate{Spec: c}
	}
	// Adam gives a rare word or key steps as long as a common one's, so decay lets a table's model overfit them.
	// A penalty on the sum of the seeds' losses, as logistic regression has, does not. A falling rate lets the weights settle.
	table := func(model string, penalty float64, fanOut ...int) candidate {
		c := shape(model, true, 0, fanOut...)
		c.L2Penalty, c.LearningRate = twoDigits(penalty/float64(z.trainSeeds)), 0.01
		c.LearningRateDecay = twoDigits(min(max(float64(stepsPerEpoch)/100, 0.1), 16))
		c.HiddenChannels, c.Dropout = max(base.HiddenChannels/2, z.widthOfOutputs()), 0.2
		if len(fanOut) == 1 { // it is linear, so it gains nothing from being wider than its outputs
			c.HiddenChannels = max(16, z.widthOfOutputs())
		}
		return c
	}
	deepening := func(layers int, c candidate) candidate {
		c.Deepens = layers
		return c
	}

	switch {
	case z.isDated && z.hasNeighbours:
		// A fan-out of 0 at the last hop gives each row a layer of its own before it is averaged with others.
		penalty := min(0.01*float64(z.trainSeeds), 50)
		all := []candidate{
			table("rgat", penalty, 8, 8, 0),    // attention to the latest rows
			table("rsage", penalty/10, 32, 32), // long histories
			table("rsage", penalty/10, 32, 0),  // only the target's own rows tell
			table("rgat", penalty/10, 8, 8, 0), // the labels are precise
			table("rgat", penalty, 8, 8, 4),    // what those rows name
			deepening(3, table("rgat", penalty/3, 8, 8, 4, 0)),
		}
		if !z.isWorthTrials() {
			return all[:1]
		}
		return all
	case !z.isWorthTrials() && z.trainSeeds > medium:
		return []candidate{shape("rgat", true, 0, 15, 10, 5)}
	case !z.isWorthTrials():
		return []candidate{shape("rgat", true, 1, 15, 10)}
	case !z.hasNeighbours:
		return []candidate{
			table("rsage", 16, 0), table("rsage", 1, 0), table("rsage", 16, 0, 0), table("rsage", 1, 0, 0), shape("rsage", true, 1, 0, 0),
			deepening(2, table("rsage", 1, 0, 0, 0)),
		}
	case z.isSparse && z.trainSeeds > small:
		return []candidate{
			table("rsage", 16, 25), table("rsage", 4, 25, 0), table("rsage", 4, 10, 4),
			deepening(2, table("rsage", 4, 15, 10, 0)),
		}
	}
	deepest := "rgat"
	if !z.hasSelfLoops { // attention beside a self-connection would be a third matrix on wide features
		deepest = "rsage"
	}
	deep := 0
	if z.isSparse { // a table with words or many categories is mostly told by those, and each wide layer is slow
		deep = 2
	}
	return []candidate{
		table("rsage", 16, 25),    // logistic regression on a row and its keys
		table("rsage", 1, 25),     // the same for features that are small, or tell the class clearly
		table("rsage", 16, 25, 0), // with a hidden layer
		table("rsage", 4, 0),      // these two are for links that are only noise
		table("rsage", 0.25, 0),
		shape("rsage", false, 0.1, 15, 10), // few labels, and neighbours that share them
		deepening(deep, shape("rsage", true, 1, 0, 0)),
		deepening(deep, shape("rsage", true, 1, 15, 10)), // own features and neighbours both tell
		deepening(2, table("rgat", 1, 15, 10, 0)),
		deepening(deep, shape(deepest, false, 0.5, 15, 10, 5)), // the edges are all there is
	}
}

// widthOfOutputs is a width that does not constrict them.
func (z size) widthOfOutputs() int { return min(powerOfTwoBelow(2*z.outputs), 512) }

func twoDigits(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 2, 64), 64)
	return rounded
}

// schedule has the choices that all candidates share.
func schedule(z size) (c settings.Spec, stepsPerEpoch int) {
	c.NumHeads, c.KeepBest = 4, true
	var batch int
	switch {
	case z.trainSeeds <= small:
		c.HiddenChannels, c.Dropout, c.LearningRate, c.Epochs, c.Patience = 64, 0.5, 0.005, 300, 20
		batch = min(max(powerOfTwoBelow(z.trainSeeds/8), 64), 256)
		// A short last batch would jolt the weights just before they are evaluated.
		batch = divideUp(z.trainSeeds, divideUp(z.trainSeeds, batch))
	case z.trainSeeds <= medium:
		c.HiddenChannels, c.Dropout, c.LearningRate, c.Epochs, c.Patience = 128, 0.3, 0.003, 100, 8
		batch = 512
	default:
		c.HiddenChannels, c.Dropout, c.LearningRate, c.Epochs, c.Patience = 256, 0.2, 0.002, 20, 8
		batch = 1024 * z.ranks
	}
	c.HiddenChannels = max(c.HiddenChannels, z.widthOfOutputs())
	c.TrainBatchSize = divideUp(batch, z.ranks)
	batch = c.TrainBatchSize * z.ranks
	stepsPerEpoch = divideUp(z.trainSeeds, batch)

	// Between evaluations lie enough steps to gain something, even on a vast graph, and twice the seeds that one takes.
	between := max(100, stepsPerEpoch/64, 2*z.validationSeeds/batch)
	c.ValidationFracWithinEpoch = 1 / float64(powerOfTwoBelow(stepsPerEpoch/between))
	return c, stepsPerEpoch
}

func divideUp(n, by int) int { return (n + by - 1) / by }

// powerOfTwoBelow is at least 1, and may be n itself.
func powerOfTwoBelow(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }
