package auto

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/train/settings"
)

// size is what the choices follow from.
type size struct {
	trainSeeds, validationSeeds, classes, ranks int
	// featureValues counts those of all node types.
	featureValues int
	// hasNeighbours says that a relation leads to the classified type.
	hasNeighbours bool
	// hasSelfLoops says that one of them gives each such node its own features.
	hasSelfLoops bool
	direction    dataset.Direction
}

// The most training seeds of a small and of a medium graph.
const small, medium = 10_000, 1_000_000

// isWorthTrials holds where loading twice is cheap, and the seeds are few enough for a model to overfit them.
func (z size) isWorthTrials() bool { return z.trainSeeds <= 100_000 && z.featureValues <= 1<<30 }

// candidates lists the settings that may suit a graph, the simplest first.
func candidates(z size) []settings.Spec {
	base, stepsPerEpoch := schedule(z)
	// shape has decay for an epoch of up to 16 steps; in a longer one, each step takes its share.
	shape := func(model string, selfConnection bool, decay float64, fanOut ...int) settings.Spec {
		c := base
		c.Model, c.SelfConnection, c.NumLayers, c.FanOut = model, selfConnection || !z.hasSelfLoops, len(fanOut), fanOut
		c.WeightDecay = math.Round(1000*decay*min(1, 16/float64(stepsPerEpoch))) / 1000
		c.Directed = z.direction == dataset.OneWay && !z.isWorthTrials()
		return c
	}
	switch {
	case z.trainSeeds > medium:
		return []settings.Spec{shape("rgat", true, 0, 15, 10, 5)}
	case !z.isWorthTrials() || !z.hasNeighbours:
		return []settings.Spec{shape("rgat", true, 1, 15, 10)}
	}
	// Adam gives a rare word or key steps as long as a common one's, so decay lets a table's model overfit them.
	// A penalty on the sum of the seeds' losses, as logistic regression has, does not.
	table := func(penalty float64, fanOut ...int) settings.Spec {
		c := shape("rsage", true, 0, fanOut...)
		c.L2Penalty = twoDigits(penalty / float64(z.trainSeeds))
		return c
	}
	return []settings.Spec{
		table(16, 25),    // logistic regression on a row and its keys
		table(1, 25),     // the same for features that are small, or tell the class clearly
		table(16, 25, 0), // with a hidden layer
		table(4, 0),      // these three are for links that are only noise
		table(0.25, 0),
		shape("rsage", true, 1, 0, 0),
		shape("rsage", true, 1, 15, 10),      // own features and neighbours both tell
		shape("rsage", false, 0.1, 15, 10),   // few labels, and neighbours that share them
		shape("rgat", false, 0.5, 15, 10, 5), // the edges are all there is
	}
}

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
	c.HiddenChannels = max(c.HiddenChannels, min(powerOfTwoBelow(2*z.classes), 512))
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
