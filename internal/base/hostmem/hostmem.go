// Package hostmem owns large host memory. Tables and arenas are mapped, because on the Go heap the
// collector would let the process grow to twice their size.
package hostmem

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/dustin/go-humanize"
	"github.com/edsrzf/mmap-go"

	"github.com/rgat/rgat/internal/base/numa"
)

// ErrOutOfMemory says that the host has too little memory.
var ErrOutOfMemory = errors.New("out of memory")

// Shortage is an ErrOutOfMemory for an allocation of so many bytes.
type Shortage int

func (s Shortage) Error() string {
	return fmt.Sprintf("%v: %s more is needed", ErrOutOfMemory, humanize.IBytes(uint64(s)))
}

func (Shortage) Unwrap() error { return ErrOutOfMemory }

// Alloc returns zeroed, page-aligned memory outside the Go heap, on huge pages where the system
// grants them.
func Alloc(bytes int) ([]byte, error) {
	if bytes == 0 {
		return nil, nil
	}
	memory, err := mmap.MapRegion(nil, bytes, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", Shortage(bytes), err)
	}
	adviseHugePages(memory)
	numa.Spread(memory)
	return memory, nil
}

// AllocPages is Alloc for at least so many bytes, in whole pages on any system.
func AllocPages(bytes int) ([]byte, error) {
	const largestPage = 64 << 10
	return Alloc((bytes + largestPage - 1) / largestPage * largestPage)
}

// Free returns the whole of what Alloc gave.
func Free(memory []byte) {
	if len(memory) > 0 {
		_ = (*mmap.MMap)(&memory).Unmap() // fails only for memory that is not ours
	}
}

// Number is an element that memory can be viewed as.
type Number interface {
	~uint8 | ~int8 | ~uint16 | ~int16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// As views the same memory as elements of another type.
func As[To, From Number](values []From) []To {
	bytes := len(values) * int(unsafe.Sizeof(From(0)))
	if bytes > 0 && bytes < int(unsafe.Sizeof(To(0))) {
		return nil // a pointer to a whole To would reach past them
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(values))), bytes/int(unsafe.Sizeof(To(0))))
}
