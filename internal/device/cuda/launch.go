//go:build gpu

package cuda

// #include "kernels/arguments.h"
import "C"

import (
	"embed"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/rgat/rgat/internal/device"
)

//go:embed kernels/*.fatbin
var fatBinaries embed.FS

// kernel is an entry point of kernels/<file>.cu.
type kernel struct {
	file, name string
	number     int
}

var kernels []kernel

// newKernel is for package-level variables, so that Open can load every kernel: loading one later
// may wait for the whole GPU, and with it for a collective that waits for that kernel.
func newKernel(file, name string) kernel {
	k := kernel{file, name, len(kernels)}
	kernels = append(kernels, k)
	return k
}

func (d *Device) loadKernels() error {
	for _, k := range kernels {
		module, loaded := d.modules[k.file]
		if !loaded {
			image, err := fatBinaries.ReadFile("kernels/" + k.file + ".fatbin")
			if err != nil {
				return err
			}
			module, err = cu.LoadData(string(image))
			if err != nil {
				return fmt.Errorf("loading the kernels: %w; a B200 needs driver 570 or later, and newer GPUs 575", err)
			}
			d.modules[k.file] = module
		}
		function, err := module.Function(k.name)
		if err != nil {
			return fmt.Errorf("loading the kernel %s: %w", k.name, err)
		}
		d.functions = append(d.functions, function)
	}
	return nil
}

func (d *Device) unloadKernels() (err error) {
	for _, module := range d.modules {
		err = errors.Join(err, module.Unload())
	}
	return err
}

// grid counts blocks.
type grid struct{ x, y, z int }

const (
	warpSize = 32
	// A few times the blocks that fit at once: enough to even out their times, and to let another stream's in.
	blocksPerMultiprocessor = 64
)

// blocksFor returns the blocks of a kernel whose warps loop over so many items.
func (d *Device) blocksFor(items, threads int) int {
	return min(divideUp(items, threads/warpSize), d.multiprocessors*blocksPerMultiprocessor)
}

// launch runs a kernel, unless its grid is empty.
func launch[Arguments any](q *Queue, k kernel, g grid, threads int, arguments *Arguments) {
	if g.x == 0 || g.y == 0 || g.z == 0 {
		return
	}
	// Package cu knows only 8-byte parameters. It lays them end to end, so the first is the whole struct.
	size := int(unsafe.Sizeof(*arguments))
	words := divideUp(size, 8)
	q.words, q.parameters = slices.Grow(q.words[:0], words)[:words], q.parameters[:0]
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&q.words[0])), size), unsafe.Slice((*byte)(unsafe.Pointer(arguments)), size))
	for i := range q.words {
		q.parameters = append(q.parameters, unsafe.Pointer(&q.words[i]))
	}
	q.record(k.name, func() error {
		return q.device.functions[k.number].Launch(g.x, g.y, g.z, threads, 1, 1, 0, q.stream, q.parameters)
	})
}

const vectorBytes = 16

// matrix returns m as kernels take it.
func matrix(m device.Matrix) C.Matrix {
	stride := m.Stride * m.Type.Size()
	return C.Matrix{
		base: (*C.char)(m.Ptr), pick: (*C.int)(m.Pick), index: (*C.int)(m.Index),
		stride: C.longlong(stride), rows: C.int(m.Rows), cols: C.int(m.Cols), _type: C.short(m.Type), scale: C.float(m.Scale),
		aligned: C.short(flag(isAligned(m))),
	}
}

// isAligned reports whether every row starts on a 16-byte boundary.
func isAligned(m device.Matrix) bool {
	onlyRow := m.Rows == 1 && m.Pick == nil
	return uintptr(m.Ptr)%vectorBytes == 0 && (onlyRow || m.Stride*m.Type.Size()%vectorBytes == 0)
}

func flag(b bool) C.int {
	if b {
		return 1
	}
	return 0
}

func divideUp(n, divisor int) int { return (n + divisor - 1) / divisor }
