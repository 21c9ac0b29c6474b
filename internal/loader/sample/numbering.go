package sample

import (
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/base/simd"
)

// numbering gives the sampled nodes of one type their rows, by first occurrence.
type numbering struct {
	ids []int32
	// forgotten counts the first rows, which the tables do not hold.
	forgotten int
	// places has each id's row plus 1, for a type of at most mostPlaces nodes.
	places []int32
	// slots is an open-addressed table for a larger type. A slot holds an id in its high word and its row
	// plus 1 in its low. Both tables are on huge pages.
	slots []int64

	together together
}

// mostPlaces keeps a table of all ids about as small as a batch's hash table, which is slower.
const mostPlaces = 1 << 20

// touchAhead is how many keys' entries are fetched together.
const touchAhead = 256

// reset starts a batch, for a type with so many nodes.
func (n *numbering) reset(count int) error {
	n.ids, n.forgotten = n.ids[:0], 0
	clear(n.slots)
	clear(n.places)
	if n.places != nil || count > mostPlaces {
		return nil
	}
	memory, err := hostmem.Alloc(4 * count)
	n.places = hostmem.As[int32](memory)
	return err
}

func (n *numbering) free() {
	hostmem.Free(hostmem.As[byte](n.slots))
	hostmem.Free(hostmem.As[byte](n.places))
	n.slots, n.places = nil, nil
}

// number sets each out[i] to the place of keys[i] in list, to which it appends the keys that are new.
// places holds each key's place plus 1. Whether a key is new cannot be predicted, so nothing branches on it.
func number(out, keys, places, list []int32) []int32 {
	count, list := int32(len(list)), reuse.Resized(list, len(list)+len(keys))
	for i, key := range keys {
		if i%touchAhead == 0 {
			simd.Touch(places, keys[i:min(len(keys), i+touchAhead)])
		}
		place := places[key]
		list[count] = key
		if place == 0 {
			place = count + 1
		}
		places[key], out[i], count = place, place-1, max(count, place)
	}
	return list[:count]
}

// reserve makes room for so many more nodes, with the table at most half full.
func (n *numbering) reserve(more int) error {
	need := min(2*(len(n.ids)+more), math.MaxInt32)
	if need <= len(n.slots) {
		return nil
	}
	n.free()
	memory, err := hostmem.Alloc(8 * min(need+need/2, math.MaxInt32))
	if err != nil {
		return err
	}
	n.slots = hostmem.As[int64](memory)
	n.enter()
	return nil
}

// enter fills an empty table with the rows that are not forgotten. Edges lead to the first of equal nodes.
func (n *numbering) enter() {
	known := n.ids[n.forgotten:]
	if n.places != nil {
		for i, id := range slices.Backward(known) {
			n.places[id] = int32(n.forgotten + i + 1)
		}
		return
	}
	for i, id := range known {
		n.insert(id, n.home(id), int32(n.forgotten+i))
	}
}

// forget makes the nodes so far count as new when they come again.
func (n *numbering) forget() {
	clear(n.slots)
	if n.places != nil {
		for _, id := range n.ids[n.forgotten:] {
			n.places[id] = 0
		}
	}
	n.forgotten = len(n.ids)
}

// recall enters all rows in the table, which is empty after a reset or a forget.
func (n *numbering) recall() error {
	n.forgotten = 0
	if n.places == nil {
		if err := n.reserve(0); err != nil {
			return err
		}
	}
	n.enter()
	return nil
}

// home is where the search for an id starts.
func (n *numbering) home(id int32) int32 {
	return int32(uint64(id) * 0x9E3779B97F4A7C15 >> 32 * uint64(len(n.slots)) >> 32)
}

// insert returns id's row, which becomes the given one if id has none yet. Whether it has one cannot
// be predicted, so the only branch is on a collision.
func (n *numbering) insert(id, home, row int32) int32 {
	for i := int(home); ; i++ {
		if i == len(n.slots) {
			i = 0
		}
		slot, fresh := n.slots[i], int64(id)<<32|int64(row+1)
		slot |= fresh & ((slot - 1) >> 63)
		if int32(slot>>32) == id {
			n.slots[i] = slot
			return int32(slot) - 1
		}
	}
}

// addSeeds gives every seed a row of its own.
func (n *numbering) addSeeds(seeds []int32) error {
	n.ids = append(n.ids, seeds...)
	return n.recall()
}

// relabel replaces ids with rows, and adds the nodes that are new.
func (n *numbering) relabel(threads int, ids []int32) error {
	if n.places != nil {
		n.ids = n.together.number(threads, ids, ids, n.places, n.ids)
		return nil
	}
	if isWorthTogether(threads, ids) {
		return n.relabelTogether(threads, ids)
	}
	var homes [touchAhead]int32
	for ; len(ids) > 0; ids = ids[min(len(ids), len(homes)):] {
		some := ids[:min(len(ids), len(homes))]
		if err := n.reserve(len(some)); err != nil {
			return err
		}
		for i, id := range some {
			homes[i] = n.home(id)
		}
		simd.Touch(n.slots, homes[:len(some)])
		count, all := int32(len(n.ids)), reuse.Resized(n.ids, len(n.ids)+len(some))
		for i, id := range some {
			all[count], some[i] = id, n.insert(id, homes[i], count)
			count = max(count, some[i]+1)
		}
		n.ids = all[:count]
	}
	return nil
}
