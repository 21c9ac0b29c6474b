package naming

import "github.com/cespare/xxhash/v2"

// A split that rgat draws for a graph without one has this seed, and holds out this share of the labelled nodes for testing.
const (
	SplitSeed = 42
	TestShare = 0.15
)

// Lot is a uniform random number in [0, 1) that depends only on a node's id and the seed. A drawn test set has the
// lowest lots and a drawn validation set the highest, so a node stays in its set when other rows come and go.
// Stored splits and encoders rest on this function.
func Lot(id string, seed int64) float64 {
	var hash xxhash.Digest
	hash.ResetWithSeed(uint64(seed))
	_, _ = hash.WriteString(id) // it cannot fail
	return float64(hash.Sum64()>>11) / (1 << 53)
}
