package sample

import (
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/base/simd"
)

// Numbering a list together takes several times the work that one thread needs. So it is for long lists and many threads.
const (
	numberingChunk = 4096
	leastTogether  = 16 // threads, and chunks
)

// together numbers one list of keys on many threads, exactly as one thread would. Each key has a cell in a table, which holds
// its place plus 1, or 0. A new key's cell first takes the lowest mark of its occurrences, which tells the first of them.
type together struct {
	// cells has the index of each key's cell, and firsts the first occurrences, at the start of each chunk's part.
	cells  []uint32
	firsts []int32
	// counts has the number of those in each chunk, and then the place of the chunk's first.
	counts []int
}

func isWorthTogether(threads int, keys []int32) bool {
	return min(threads, len(keys)/numberingChunk) >= leastTogether
}

// markOf is negative, and rises with the position.
func markOf(position, keys int) int32 { return int32(position - keys) }

// number is the function of that name, for any number of threads.
func (t *together) number(threads int, out, keys, places, list []int32) []int32 {
	if !isWorthTogether(threads, keys) {
		return number(out, keys, places, list)
	}
	return t.numberCells(threads, out, keys, places, list, func(from, to int) {
		for i := from; i < to; i++ {
			if (i-from)%touchAhead == 0 {
				simd.Touch(places, keys[i:min(to, i+touchAhead)])
			}
			cell, mark := &places[keys[i]], markOf(i, len(keys))
			held := atomic.LoadInt32(cell)
			for held <= 0 && mark < held && !atomic.CompareAndSwapInt32(cell, held, mark) {
				held = atomic.LoadInt32(cell)
			}
			t.cells[i] = uint32(keys[i])
		}
	})
}

// relabelTogether is relabel for a type with slots, whose low words are the cells.
func (n *numbering) relabelTogether(threads int, ids []int32) error {
	if err := n.reserve(len(ids)); err != nil {
		return err
	}
	n.ids = n.together.numberCells(threads, ids, ids, hostmem.As[int32](n.slots), n.ids, func(from, to int) {
		var homes [touchAhead]int32
		for ; from < to; from += touchAhead {
			some := ids[from:min(to, from+touchAhead)]
			for i, id := range some {
				homes[i] = n.home(id)
			}
			simd.Touch(n.slots, homes[:len(some)])
			for i, id := range some {
				n.together.cells[from+i] = 2 * uint32(n.mark(id, homes[i], markOf(from+i, len(ids))))
			}
		}
	})
	return nil
}

// mark returns the index of id's slot, after leaving the mark there unless it has a row or a lower one.
func (n *numbering) mark(id, home, mark int32) int {
	for i := int(home); ; {
		switch slot := atomic.LoadInt64(&n.slots[i]); {
		case slot != 0 && int32(slot>>32) != id:
			i = (i + 1) % len(n.slots)
		case int32(slot) > 0 || int32(slot) < mark, atomic.CompareAndSwapInt64(&n.slots[i], slot, int64(id)<<32|int64(uint32(mark))):
			return i
		}
	}
}

// numberCells has mark fill in the cells of some keys, and mark them. It then numbers the keys.
func (t *together) numberCells(threads int, out, keys, table, list []int32, mark func(from, to int)) []int32 {
	t.cells, t.firsts = reuse.Resized(t.cells, len(keys)), reuse.Resized(t.firsts, len(keys))
	t.counts = reuse.Resized(t.counts, (len(keys)+numberingChunk-1)/numberingChunk+1)
	inChunks := func(run func(from, to int)) {
		parallel.Ranges(threads, len(keys), numberingChunk, func(_, from, to int) { run(from, to) })
	}
	inChunks(mark)
	inChunks(func(from, to int) {
		end := from
		for i := from; i < to; i++ {
			t.firsts[end] = int32(i)
			if table[t.cells[i]] == markOf(i, len(keys)) {
				end++
			}
		}
		t.counts[from/numberingChunk+1] = end - from
	})
	t.counts[0] = len(list)
	for chunk := 1; chunk < len(t.counts); chunk++ {
		t.counts[chunk] += t.counts[chunk-1]
	}
	list = reuse.Resized(list, t.counts[len(t.counts)-1])
	inChunks(func(from, _ int) {
		first, end := t.counts[from/numberingChunk], t.counts[from/numberingChunk+1]
		for j, i := range t.firsts[from:][:end-first] {
			list[first+j], table[t.cells[i]] = keys[i], int32(first+j+1)
		}
	})
	inChunks(func(from, to int) {
		for i := from; i < to; i++ {
			out[i] = table[t.cells[i]] - 1
		}
	})
	return list
}

func (t *together) bytes() int { return 4 * (cap(t.cells) + cap(t.firsts)) }
