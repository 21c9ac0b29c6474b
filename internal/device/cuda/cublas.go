//go:build gpu

package cuda

/*
#include "libraries.h"

// Scalars in C's memory spare Go an allocation for each product.
static const void *scalar(int value) {
	static const float values[] = {0, 1};
	return &values[value];
}
*/
import "C"

import (
	"errors"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

// workspaceBytes is what cuBLAS's manual recommends for the H100. With a handle and a workspace for each
// stream, it promises the same bits from every run.
const workspaceBytes = 32 << 20

// blas is a queue's cuBLAS handle, made by its first product.
type blas struct {
	handle            C.cublasHandle_t
	workspace         device.Buffer
	besideCollectives bool
	// known has the products so far. Only for another can cuBLAS need to load a kernel.
	known map[shape]bool
}

// shape is all that cuBLAS chooses a kernel by.
type shape struct {
	m, n, k, heads                C.int
	transA, transB, add, together bool
	operands, result              C.cudaDataType
	strides, steps, misalignments [3]int
}

const (
	// cuBLAS's choice looks at alignments of up to so many bytes.
	blasAlignment = 256
	mostShapes    = 1 << 14
)

// isNew notes a shape, and reports whether this is its first product.
func (b *blas) isNew(s shape) bool {
	if b.known[s] {
		return false
	}
	if b.known == nil || len(b.known) == mostShapes {
		b.known = map[shape]bool{}
	}
	b.known[s] = true
	return true
}

func blasError(status C.cublasStatus_t) error {
	if status == C.CUBLAS_STATUS_SUCCESS {
		return nil
	}
	return errors.New(C.GoString(C.cublasGetStatusString(status)))
}

// SetLaunching implements device.Launcher.
func (q *Queue) SetLaunching(l device.Launching) {
	q.graphs.enabled, q.blas.besideCollectives = l.Graphs, l.BesideCollectives
}

// FillingRows implements device.Launcher. That is a tile of cuBLAS's for each multiprocessor.
func (q *Queue) FillingRows() int { return 128 * q.device.multiprocessors }

// multiplyingProcessors is what cuBLAS is told that it has. The H100's products give each multiprocessor a fixed share,
// and take twice as long if one is busy. So a sixteenth is left to the loader, 8 of an H100's, and more to the all-reduce.
// The count can change a product's bits, so it must not depend on where the features lie, nor on tuning.
func (d *Device) multiplyingProcessors(besideCollectives bool) int {
	spare := d.multiprocessors / 16
	if besideCollectives {
		spare += min(CollectiveMultiprocessors, d.multiprocessors/4)
	}
	return d.multiprocessors - spare
}

func (b *blas) open(q *Queue) {
	workspace, err := q.device.Alloc(device.Local, workspaceBytes)
	b.workspace = workspace
	q.Fail(err)
	q.submit("lowering a stream's priority", q.giveWay)
	q.submit("starting cuBLAS", func() error { return b.create(q.stream, q.device.multiplyingProcessors(b.besideCollectives)) })
}

func (b *blas) create(stream cu.Stream, multiprocessors int) error {
	Allocating.RLock()
	defer Allocating.RUnlock()
	var handle C.cublasHandle_t
	if err := blasError(C.cublasCreate(&handle)); err != nil {
		return err
	}
	b.handle = handle
	return errors.Join(
		// Setting the stream resets the workspace, so it comes first.
		blasError(C.cublasSetStream(handle, C.cudaStream_t(unsafe.Pointer(stream.C())))),
		blasError(C.cublasSetWorkspace(handle, b.workspace.Ptr, workspaceBytes)),
		blasError(C.cublasSetSmCountTarget(handle, C.int(multiprocessors))),
		blasError(C.cublasSetMathMode(handle, C.CUBLAS_DEFAULT_MATH|C.CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)),
	)
}

func (b *blas) close(d *Device) (err error) {
	if b.handle != nil {
		err = blasError(C.cublasDestroy(b.handle))
	}
	d.Free(b.workspace)
	return err
}

// gemm is a device.Product whose matrices cuBLAS can take.
type gemm struct {
	a, b, c             batch
	transA, transB, add bool
}

// A product is deep if its inner size is so many times its longer outer one, or than leastSide.
const (
	deep      = 32
	leastSide = 1024
)

// multiply asks for Cᵀ = Bᵀ·Aᵀ, since cuBLAS reads rows as columns.
func (q *Queue) multiply(g gemm) {
	inner := g.a.Cols
	if g.transA {
		inner = g.a.Rows
	}
	m, n, k := C.int(g.c.Cols), C.int(g.c.Rows), C.int(inner)
	opA, opB := operation(g.transA), operation(g.transB)
	operands, result, arithmetic := blasType(g.a.Type), blasType(g.c.Type), q.device.precision.arithmetic
	lda, ldb, ldc := C.int(g.a.Stride), C.int(g.b.Stride), C.int(g.c.Stride)
	alpha, beta := C.scalar(1), C.scalar(flag(g.add))

	// A weight's gradient has too few tiles to fill the GPU; cuBLAS splits its inner size best in a single
	// product. And its manual warns that tensor cores may fault on a batch that is not aligned.
	together := g.c.heads > 1 && inner < deep*max(g.c.Rows, g.c.Cols, leastSide) && g.a.isAligned() && g.b.isAligned() && g.c.isAligned()

	if q.blas.handle == nil && q.failure() == nil {
		q.blas.open(q)
	}
	s := shape{m: m, n: n, k: k, heads: C.int(g.c.heads), transA: g.transA, transB: g.transB, add: g.add, together: together}
	s.operands, s.result = operands, result
	for i, b := range [...]batch{g.a, g.b, g.c} {
		s.strides[i], s.steps[i], s.misalignments[i] = b.Stride, b.step, int(uintptr(b.Ptr)%blasAlignment)
	}
	q.record("cuBLAS", func() (err error) {
		if q.blas.isNew(s) {
			Allocating.RLock()
			defer Allocating.RUnlock()
		}
		if together {
			return blasError(C.cublasGemmStridedBatchedEx(q.blas.handle, opB, opA, m, n, k, alpha,
				g.b.Ptr, operands, ldb, C.longlong(g.b.step), g.a.Ptr, operands, lda, C.longlong(g.a.step), beta,
				g.c.Ptr, result, ldc, C.longlong(g.c.step), C.int(g.c.heads), arithmetic, C.CUBLAS_GEMM_DEFAULT))
		}
		for h := 0; h < g.c.heads && err == nil; h++ {
			err = blasError(C.cublasGemmEx(q.blas.handle, opB, opA, m, n, k, alpha,
				g.b.head(h).Ptr, operands, ldb, g.a.head(h).Ptr, operands, lda, beta,
				g.c.head(h).Ptr, result, ldc, arithmetic, C.CUBLAS_GEMM_DEFAULT))
		}
		return err
	})
}

func operation(transposed bool) C.cublasOperation_t {
	if transposed {
		return C.CUBLAS_OP_T
	}
	return C.CUBLAS_OP_N
}

func blasType(t dtype.Type) C.cudaDataType {
	if t == dtype.BFloat16 {
		return C.CUDA_R_16BF
	}
	return C.CUDA_R_32F
}
