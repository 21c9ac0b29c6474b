package device

import (
	"time"

	"github.com/rgat/rgat/internal/base/dtype"
)

const largestSquare = 8192

// ProductPeak measures the best GFLOP/s of square matrix products. Their size doubles until one is
// long enough to time, so it takes about a second on any device.
func ProductPeak(d Device, q Queue) (best float64, err error) {
	const repeats, longEnough = 5, 50 * time.Millisecond
	arena := NewArena(d, q, Local)
	defer arena.Close()
	for n, took := 128, time.Duration(0); n <= largestSquare && took < longEnough; n *= 2 {
		arena.Reset()
		p, err := squareProduct(d, q, arena, n)
		if err != nil {
			return 0, err
		}
		for range repeats {
			began := time.Now()
			q.MatMul(p)
			if err := q.Sync(); err != nil {
				return 0, err
			}
			took = time.Since(began)
			best = max(best, p.FLOP()/took.Seconds()/1e9)
		}
	}
	return best, nil
}

// SustainedRate returns the GFLOP/s of large products over a whole stretch of time, with any pauses in it.
func SustainedRate(d Device, q Queue, stretch time.Duration) (float64, error) {
	const longEnough = 5 * time.Millisecond
	arena := NewArena(d, q, Local)
	defer arena.Close()
	var p Product
	// The size follows the quickest of a few products, so that no pause decides it.
	for n, quickest := 64, time.Duration(0); n <= largestSquare && quickest < longEnough; n *= 2 {
		arena.Reset()
		var err error
		if p, err = squareProduct(d, q, arena, n); err != nil {
			return 0, err
		}
		quickest = time.Hour
		for range 3 {
			began := time.Now()
			q.MatMul(p)
			q.Fail(q.Sync())
			quickest = min(quickest, time.Since(began))
		}
	}
	flop, began := 0.0, time.Now()
	for ; time.Since(began) < stretch && q.Sync() == nil; flop += p.FLOP() {
		q.MatMul(p)
	}
	err := q.Sync()
	return flop / time.Since(began).Seconds() / 1e9, err
}

func squareProduct(d Device, q Queue, arena *Arena, n int) (Product, error) {
	// A GPU multiplies zeros faster than anything else, as they draw less power.
	values, row := make([]float32, n), arena.Matrix(dtype.Float32, 1, n)
	for i := range values {
		values[i] = float32(i*7919%201-100) / 101
	}
	if err := Upload(d, q, row.Buffer(), values); err != nil {
		return Product{}, err
	}
	t := d.Info().Compute
	p := Product{C: arena.Matrix(t, n, n), A: arena.Matrix(t, n, n), B: arena.Matrix(t, n, n)}
	q.Copy(p.A, row.Repeat(n))
	q.Copy(p.B, row.Repeat(n))
	return p, nil
}
