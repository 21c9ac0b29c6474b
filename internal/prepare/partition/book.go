package partition

import (
	"fmt"
	"iter"
	"math"
	"math/bits"
	"sort"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
)

// MaxParts is the most parts that a graph may be split into.
const MaxParts = math.MaxUint16 + 1

// ownerMap maps the ids of one node type to parts, in one byte an id for up to 256 parts and in two beyond.
type ownerMap struct {
	narrow []uint8
	wide   []uint16
}

// ownerSize is the bytes that ownerMap takes for each id.
func ownerSize(parts int) int {
	if parts <= math.MaxUint8+1 {
		return 1
	}
	return 2
}

// ownersIn views memory of ownerSize(parts) bytes an id.
func ownersIn(memory []byte, parts int) ownerMap {
	if ownerSize(parts) == 1 {
		return ownerMap{narrow: memory}
	}
	return ownerMap{wide: hostmem.As[uint16](memory)}
}

// Len is the number of nodes.
func (o ownerMap) Len() int { return len(o.narrow) + len(o.wide) }

// Owner returns the part that owns a node.
func (o ownerMap) Owner(id int32) int {
	if o.wide != nil {
		return int(o.wide[id])
	}
	return int(o.narrow[id])
}

func (o ownerMap) set(id, part int) {
	if o.wide != nil {
		o.wide[id] = uint16(part)
	} else {
		o.narrow[id] = uint8(part)
	}
}

// Book is one part's view of a node type: every node's owner, and the rows of its own nodes.
// Finding a row costs one cache line, and a quarter of a byte for each node of the type.
type Book struct {
	ownerMap
	// groups has a word for every 32 ids: in its low half a bit for each that the part owns, and in
	// its high half the number of owned ids before them.
	groups []uint64
	rows   int
}

const groupSize = 32

// newBook indexes the nodes of one part, and checks that every owner is one of the parts.
func newBook(owners ownerMap, index, parts, threads int) (*Book, error) {
	nodes := owners.Len()
	memory, err := hostmem.Alloc((nodes + groupSize - 1) / groupSize * 8)
	if err != nil {
		return nil, err
	}
	b := &Book{ownerMap: owners, groups: hostmem.As[uint64](memory)}
	const stray = 1 << groupSize
	parallel.Ranges(threads, nodes, 1<<16, func(_, from, to int) {
		for id := from; id < to; id++ {
			switch owner := owners.Owner(int32(id)); {
			case owner == index:
				b.groups[id/groupSize] |= 1 << (id % groupSize)
			case owner >= parts:
				b.groups[id/groupSize] |= stray
			}
		}
	})
	for g, group := range b.groups {
		if group&stray != 0 {
			id := int32(g * groupSize)
			for owners.Owner(id) < parts {
				id++
			}
			hostmem.Free(memory)
			return nil, fmt.Errorf("node %d belongs to part %d, but there are %d parts", id, owners.Owner(id), parts)
		}
		b.groups[g] |= uint64(b.rows) << groupSize
		b.rows += bits.OnesCount64(group)
	}
	return b, nil
}

func (b *Book) close() {
	hostmem.Free(hostmem.As[byte](b.groups))
	b.groups = nil
}

// Tables returns the book's memory, for a copy on a GPU: each id's owner in so many bytes, and the groups.
func (b *Book) Tables() (owners []byte, ownerBytes int, groups []uint64) {
	if b.wide != nil {
		return hostmem.As[byte](b.wide), 2, b.groups
	}
	return b.narrow, 1, b.groups
}

// Rows is the number of nodes that the part owns.
func (b *Book) Rows() int { return b.rows }

// Row returns the row of a node, or -1 if another part owns it.
func (b *Book) Row(id int32) int32 {
	group := b.groups[uint32(id)/groupSize]
	bit := uint32(1) << (uint32(id) % groupSize)
	row := int32(group>>groupSize) + int32(bits.OnesCount32(uint32(group)&(bit-1)))
	return row | (int32(group>>(uint32(id)%groupSize)&1) - 1) // a branch would be a coin toss
}

// ID returns the node in one of the part's rows.
func (b *Book) ID(row int) int {
	g := sort.Search(len(b.groups), func(g int) bool { return int(b.groups[g]>>groupSize) > row }) - 1
	owned := uint32(b.groups[g])
	for range row - int(b.groups[g]>>groupSize) {
		owned &= owned - 1
	}
	return g*groupSize + bits.TrailingZeros32(owned)
}

// Owned yields each row with its node's global id, in ascending order.
func (b *Book) Owned() iter.Seq2[int32, int32] {
	return func(yield func(row, id int32) bool) {
		row := int32(0)
		for g, group := range b.groups {
			for owned := uint32(group); owned != 0; owned &= owned - 1 {
				if !yield(row, int32(g*groupSize+bits.TrailingZeros32(owned))) {
					return
				}
				row++
			}
		}
	}
}
