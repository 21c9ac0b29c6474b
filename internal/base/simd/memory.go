package simd

import "unsafe"

// Touch brings the listed elements of a table into the cache; an index may be out of range. Its loop is so
// short that many misses overlap. It loads them, as a processor drops most of a burst of prefetches.
func Touch[T int32 | int64](table []T, indices []int32) {
	if Best.touch != nil && len(indices) > 0 && len(table) > 0 {
		Best.touch((*byte)(unsafe.Pointer(first(table))), int(unsafe.Sizeof(table[0])), len(table)-1, first(indices), len(indices))
	}
}

// TouchEach is Touch for addresses, which must be readable. It has their pages looked up side by side:
// a lookup on its own holds up even a prefetch, and all that follows it.
func TouchEach(addresses []uintptr) {
	if Best.touchEach != nil && len(addresses) > 0 {
		Best.touchEach(first(addresses), len(addresses))
	}
}

// TouchRows is Touch for so many bytes of each row.
func TouchRows(rows []*float32, bytes int) {
	if Best.touchRows != nil && len(rows) > 0 {
		Best.touchRows(first(rows), len(rows), bytes)
	}
}

// StreamRows is how many rows are best read side by side: scattered rows come from memory almost twice
// as fast that way as in turn.
const StreamRows = 8

// Stream copies rows of so many bytes past the cache, which spares reading their destinations first.
// The last StreamRows of src are only fetched. It returns how many rows it copied: whole groups of
// StreamRows, and none unless they and their destinations are whole cache lines.
func (k *Kernels) Stream(dst *byte, stride int, src []*byte, bytes int) int {
	groups := len(src)/StreamRows - 1
	if k.stream == nil || (uintptr(unsafe.Pointer(dst))|uintptr(stride|bytes))%64 != 0 {
		return 0
	}
	k.stream(dst, stride, first(src), groups, bytes)
	return groups * StreamRows
}
