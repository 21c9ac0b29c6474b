package naming

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// NodeSet is a compact record of some nodes of one type, which finds them again after the rows were sorted or added to.
// It takes about 2 bits for a node without an id, and 4 bytes for one with an id.
type NodeSet struct {
	Count int `json:"count"`
	// Numbers and IDs are ascending keys, stored as varint gaps and deflated. The key of an id is the top IDBits of its hash.
	Numbers []byte `json:"numbers"`
	IDs     []byte `json:"ids,omitempty"`
	IDBits  int    `json:"id_bits,omitempty"`
}

// An id is mistaken for a member with a chance of 2^-spareBits. In a set of over 8 million ids the chance grows, so that
// the record stays within idBudgetBits. A member is never missed.
const spareBits, idBudgetBits = 28, 1 << 28

// NewSet records the nodes of these numbers.
func (n Names) NewSet(nodes []int32) NodeSet {
	var members []uint64 // a bit for each number
	if len(nodes) > 0 {
		members = make([]uint64, slices.Max(nodes)/64+1)
	}
	for _, node := range nodes {
		members[node/64] |= 1 << (node % 64)
	}
	set := NodeSet{Count: len(nodes), Numbers: pack(func(yield func(uint64) bool) {
		for i, word := range members {
			for ; word != 0; word &= word - 1 {
				if !yield(uint64(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	})}
	if n.HasIDs() && len(nodes) > 0 {
		set.IDBits = bits.Len(uint(len(nodes))) + max(0, min(spareBits, idBudgetBits/len(nodes)-4))
		keys := make([]uint64, len(nodes))
		for i, node := range nodes {
			keys[i] = set.keyOf(n.Node(int(node)))
		}
		slices.Sort(keys)
		set.IDs = pack(slices.Values(keys))
	}
	return set
}

func (s NodeSet) keyOf(id string) uint64 { return xxhash.Sum64String(id) >> (64 - s.IDBits) }

// MatchesByID reports whether Members goes by the nodes' ids. Otherwise it goes by their numbers, which mean nothing in another graph.
func (s NodeSet) MatchesByID(n Names) bool { return s.IDBits > 0 && n.HasIDs() }

// Members returns those of the nodes that are in the set, in no fixed order.
func (s NodeSet) Members(n Names, nodes []int32) (members []int32, err error) {
	type keyed struct {
		key  uint64
		node int32
	}
	if s.IDBits < 0 || s.IDBits > 64 {
		return nil, fmt.Errorf("the record of nodes is damaged: its keys have %d bits", s.IDBits)
	}
	packed, wanted := s.Numbers, make([]keyed, len(nodes))
	for i, node := range nodes {
		wanted[i] = keyed{uint64(node), node}
		if s.MatchesByID(n) {
			packed, wanted[i].key = s.IDs, s.keyOf(n.Node(int(node)))
		}
	}
	slices.SortFunc(wanted, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	gaps := bufio.NewReader(flate.NewReader(bytes.NewReader(packed)))
	for key := uint64(0); len(wanted) > 0; {
		gap, err := binary.ReadUvarint(gaps)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("the record of nodes is damaged: %w", err)
		}
		for key += gap; len(wanted) > 0 && wanted[0].key <= key; wanted = wanted[1:] {
			if wanted[0].key == key {
				members = append(members, wanted[0].node)
			}
		}
	}
	return members, nil
}

func pack(ascending iter.Seq[uint64]) []byte {
	var packed bytes.Buffer
	deflater, _ := flate.NewWriter(&packed, flate.HuffmanOnly) // the level is valid
	gaps, previous := bufio.NewWriter(deflater), uint64(0)
	for key := range ascending {
		_, _ = gaps.Write(binary.AppendUvarint(gaps.AvailableBuffer(), key-previous)) // a buffer cannot fail
		previous = key
	}
	_, _ = gaps.Flush(), deflater.Close()
	return packed.Bytes()
}
