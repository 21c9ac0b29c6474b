// Package philox makes randomness a function: Philox4x32-10 of a key and a counter. Every draw is
// named by what it is for, so threads, devices, buffering and resuming change none of them.
package philox

import "math/bits"

// Key names one stream of random numbers. Its low word is Philox's first key word.
type Key uint64

// Purpose separates the streams of one seed.
type Purpose uint32

// The values are part of what a seed means; never renumber them.
const (
	Shuffle Purpose = iota + 1
	Initialise
	Sample
	Dropout
	Validate
	Generate
	Partition
	Explain
)

// New returns the key of a purpose, for one step (or epoch) of one rank.
func New(seed int64, purpose Purpose, step, rank int) Key {
	return Key(seed).derive(uint32(step), uint32(rank), uint32(purpose))
}

// Sub returns the key of one part of k's work: a hop and a relation, or a layer and a node type.
func (k Key) Sub(major, minor int) Key {
	return k.derive(uint32(major), uint32(minor), 0)
}

func (k Key) derive(a, b, c uint32) Key {
	x0, x1, _, _ := k.rounds(a, b, c, 1) // Block leaves the last word 0
	return Key(x0) | Key(x1)<<32
}

// Block returns the 128 bits at the counter (index, id, 0, 0), low words first.
func (k Key) Block(id, index uint32) (low, high uint64) {
	x0, x1, x2, x3 := k.rounds(index, id, 0, 0)
	return uint64(x0) | uint64(x1)<<32, uint64(x2) | uint64(x3)<<32
}

func (k Key) rounds(x0, x1, x2, x3 uint32) (y0, y1, y2, y3 uint32) {
	k0, k1 := uint32(k), uint32(k>>32)
	for range 10 {
		p0, p1 := uint64(x0)*0xD2511F53, uint64(x2)*0xCD9E8D57
		x0, x1, x2, x3 = uint32(p1>>32)^x1^k0, uint32(p1), uint32(p0>>32)^x3^k1, uint32(p0)
		k0, k1 = k0+bump0, k1+bump1
	}
	return x0, x1, x2, x3
}

const bump0, bump1 = 0x9E3779B9, 0xBB67AE85

// RoundKeys holds the two key words of each round, for a vectorised generator.
type RoundKeys [20]uint32

// Key returns the key that they come from.
func (r *RoundKeys) Key() Key { return Key(r[0]) | Key(r[1])<<32 }

// RoundKeys expands the key.
func (k Key) RoundKeys() (words RoundKeys) {
	for round := range uint32(10) {
		words[2*round], words[2*round+1] = uint32(k)+round*bump0, uint32(k>>32)+round*bump1
	}
	return words
}

// Stream reads the blocks of one id in order, low half first. It is a math/rand/v2 Source.
type Stream struct {
	key   Key
	id    uint32
	draws uint64
	spare uint64
}

// Stream starts at the first block of id.
func (k Key) Stream(id uint32) Stream { return Stream{key: k, id: id} }

// Uint64 returns the next 64 bits.
func (s *Stream) Uint64() uint64 {
	value := s.spare
	if s.draws%2 == 0 {
		value, s.spare = s.key.Block(s.id, uint32(s.draws/2))
	}
	s.draws++
	return value
}

// Below returns the next draw, scaled to [0, n).
func (s *Stream) Below(n uint64) uint64 { return Scale(s.Uint64(), n) }

// Scale turns 64 random bits into a number in [0, n): the high word of their product.
func Scale(draw, n uint64) uint64 {
	high, _ := bits.Mul64(draw, n)
	return high
}

// Permute returns the i-th element of k's random permutation of [0, n). It needs no table, so any
// rank can read any part of an epoch's order at once.
func (k Key) Permute(i, n int) int {
	// A Feistel network permutes a power of four; walking its cycle leads back below n.
	const rounds, leastHalfBits = 8, 4
	half := max(leastHalfBits, (bits.Len(uint(n-1))+1)/2)
	mask := uint32(1)<<half - 1
	for {
		left, right := uint32(i>>half), uint32(i)&mask
		for round := range uint32(rounds) {
			noise, _ := k.Block(right, round)
			left, right = right, (left+uint32(noise))&mask
		}
		i = int(left)<<half | int(right)
		if i < n {
			return i
		}
	}
}
