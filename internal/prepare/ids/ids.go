// Package ids numbers the ids of a table's rows in the order in which they first appear. Ids are compared by
// table.Key, so 7 and 7.0 are one id, whether a column holds them as text, integers or floats.
package ids

import (
	"hash/maphash"
	"slices"

	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/format/table"
)

// Absent is the number of an id that is not in the index.
const Absent = -1

// Index is a hash table of ids. The zero value is empty. Lookups may run concurrently while nothing is added.
// Its users keep to fewer than 2^31 ids.
type Index struct {
	// lines has the ids as they were first spelled, each followed by a line break; ends has the breaks' positions.
	lines []byte
	ends  []int
	// slots is at most three quarters full, and its length is a power of two.
	slots []slot
}

type slot struct {
	hash uint32
	// next is one more than the id's number, and 0 in an empty slot.
	next int32
}

var seed = maphash.MakeSeed()

func hashOf(key []byte) uint32 { return uint32(maphash.Bytes(seed, key)) }

// Len is the number of ids.
func (x *Index) Len() int { return len(x.ends) }

// Size is the memory that the index holds, in bytes.
func (x *Index) Size() int { return cap(x.lines) + 8*cap(x.ends) + 8*len(x.slots) }

// Lines returns the ids in order, each followed by a line break.
func (x *Index) Lines() []byte { return x.lines }

// ID returns an id as it was first spelled.
func (x *Index) ID(number int) []byte {
	start := 0
	if number > 0 {
		start = x.ends[number-1] + 1
	}
	return x.lines[start:x.ends[number]]
}

// Find returns an id's number, or Absent.
func (x *Index) Find(id []byte) int32 {
	if x.slots == nil {
		return Absent
	}
	key := table.Key(id)
	return x.probe(key, hashOf(key)).next - 1
}

// Has reports whether an id has a number.
func (x *Index) Has(id string) bool { return x.Find([]byte(id)) != Absent }

// Add returns an id's number, and whether it is new. An empty id is not added, and is Absent. The id is stored as it
// is spelled here: pass table.Key(id) to store 7 for 7.0.
func (x *Index) Add(id []byte) (number int32, added bool) {
	if len(id) == 0 {
		return Absent, false
	}
	x.reserve(1)
	key := table.Key(id)
	return x.add(id, key, hashOf(key))
}

func (x *Index) add(id, key []byte, hash uint32) (number int32, added bool) {
	s := x.probe(key, hash)
	if s.next != 0 {
		return s.next - 1, false
	}
	*s = slot{hash: hash, next: int32(len(x.ends) + 1)}
	x.lines = append(append(x.lines, id...), '\n')
	x.ends = append(x.ends, len(x.lines)-1)
	return s.next - 1, true
}

// probe returns the slot that has the key, or the empty one where it would go.
func (x *Index) probe(key []byte, hash uint32) *slot {
	mask := uint32(len(x.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		if s := &x.slots[at]; s.next == 0 || s.hash == hash && string(table.Key(x.ID(int(s.next-1)))) == string(key) {
			return s
		}
	}
}

// Expect makes space for so many ids in all, as long as those so far, unless that would take more than the given bytes.
// Growing step by step would leave as much again in garbage.
func (x *Index) Expect(total, mostBytes int) {
	const mostBesideText = 32
	more, length := total-x.Len(), len(x.lines)/max(x.Len(), 1)
	if more > 0 && total <= mostBytes/(length+mostBesideText) {
		x.lines, x.ends = slices.Grow(x.lines, more*length), slices.Grow(x.ends, more)
		x.reserve(more)
	}
}

// reserve makes space for more ids.
func (x *Index) reserve(more int) {
	size := max(len(x.slots), 16)
	for 4*(x.Len()+more) > 3*size {
		size *= 2
	}
	if size == len(x.slots) {
		return
	}
	old, mask := x.slots, uint32(size-1)
	x.slots = make([]slot, size)
	for _, s := range old {
		if s.next != 0 {
			at := s.hash & mask
			for x.slots[at].next != 0 {
				at = (at + 1) & mask
			}
			x.slots[at] = s
		}
	}
}

// group is some rows of a column, whose cache misses are taken together instead of one after another.
type group struct {
	ids, keys [groupSize][]byte
	hashes    [groupSize]uint32
	slots     [groupSize]slot
	ends      [groupSize]int
	spelled   []byte
	// touched keeps the compiler from dropping the loads that only fill the cache.
	touched byte
}

const groupSize = 128

// load hashes the rows, and brings their slots and the ids that those lead to into the cache.
func (g *group) load(x *Index, c *table.Column, from, count int) {
	g.spelled = g.spelled[:0]
	for i := range count {
		if c.Kind == table.Text {
			g.ids[i] = c.Text(from + i)
		} else {
			start := len(g.spelled)
			g.spelled = c.AppendText(g.spelled, from+i)
			g.ids[i] = g.spelled[start:]
		}
		g.keys[i] = table.Key(g.ids[i])
		g.hashes[i] = hashOf(g.keys[i])
	}
	mask := uint32(len(x.slots) - 1)
	for i, hash := range g.hashes[:count] {
		g.slots[i] = x.slots[hash&mask]
	}
	if len(x.lines) == 0 {
		return
	}
	for i, hash := range g.hashes[:count] {
		for at := hash & mask; g.slots[i].next != 0 && g.slots[i].hash != hash; {
			at = (at + 1) & mask
			g.slots[i] = x.slots[at]
		}
	}
	for i, s := range g.slots[:count] {
		g.ends[i] = x.ends[max(s.next-1, 0)]
	}
	for i, end := range g.ends[:count] {
		g.touched += x.lines[end] + x.lines[max(end-len(g.keys[i]), 0)]
	}
}

// FindColumn is Find for each value of a column, and several times as fast on a large index. For a List, pass its
// Items. It returns numbers, resized.
func (x *Index) FindColumn(c *table.Column, numbers []int32) []int32 {
	numbers = reuse.Resized(numbers, c.Len())
	var g group
	for from := 0; from < len(numbers); from += groupSize {
		found := numbers[from:min(from+groupSize, len(numbers))]
		if x.slots != nil {
			g.load(x, c, from, len(found))
		}
		for i := range found {
			found[i] = Absent
			if x.slots != nil {
				found[i] = x.probe(g.keys[i], g.hashes[i]).next - 1
			}
		}
	}
	return numbers
}

// AddColumn is Add for each value of a column, in order, except that it stores 7 for 7.0 unless keepSpelling is set.
// A value is new if its number is the next one. It returns numbers, resized.
func (x *Index) AddColumn(c *table.Column, keepSpelling bool, numbers []int32) []int32 {
	numbers = reuse.Resized(numbers, c.Len())
	var g group
	for from := 0; from < len(numbers); from += groupSize {
		found := numbers[from:min(from+groupSize, len(numbers))]
		x.reserve(len(found))
		g.load(x, c, from, len(found))
		for i := range found {
			id := g.keys[i]
			if keepSpelling {
				id = g.ids[i]
			}
			if found[i] = Absent; len(id) > 0 {
				found[i], _ = x.add(id, g.keys[i], g.hashes[i])
			}
		}
	}
	return numbers
}
