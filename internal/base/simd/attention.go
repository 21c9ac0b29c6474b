package simd

import "unsafe"

// Dot returns x·y, where y is at least as long as x.
func (k *Kernels) Dot(x, y []float32) (sum float32) {
	y = y[:len(x)]
	done := vectored(k.dot != nil, len(x))
	if done > 0 {
		sum = k.dot(first(x), first(y), done)
	}
	var s1, s2, s3 float32 // separate sums are both faster and more exact
	for ; done+4 <= len(x); done += 4 {
		a, b := x[done:done+4], y[done:done+4]
		sum, s1, s2, s3 = sum+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i := done; i < len(x); i++ {
		sum += x[i] * y[i]
	}
	return (sum + s1) + (s2 + s3)
}

// DotRows is the most rows that Dot4 takes.
const DotRows = 6

type dot4Kernel func(out *float32, outStride int, rows **float32, y *float32, stride, n int, ahead *uintptr)

// Dot4 sets out[r·outStride+h] to the product of n elements of rows[r] and of y[h·stride:], for h below 4.
// Meanwhile it fetches a row from each of as many addresses in ahead.
func (k *Kernels) Dot4(out []float32, outStride int, rows []*float32, y []float32, stride, n int, ahead []uintptr) {
	if most := len(k.dot4); most > 0 && len(rows) > most {
		k.Dot4(out[most*outStride:], outStride, rows[most:], y, stride, n, ahead[most:])
		rows = rows[:most]
	}
	done := vectored(k.dot4 != nil, n)
	if done > 0 {
		k.dot4[len(rows)-1](first(out), outStride, first(rows), first(y), stride, done, first(ahead))
	} else {
		for r := range rows {
			clear(out[r*outStride:][:4])
		}
	}
	for i := 0; i < 4*len(rows) && done < n; i++ {
		r, h := i/4, i%4
		out[r*outStride+h] += Portable.Dot(unsafe.Slice(rows[r], n)[done:], y[h*stride+done:])
	}
}

// DotParts is Dot4 for four successive parts of each row, n elements long and from a column on, which have a vector each.
func (k *Kernels) DotParts(out []float32, outStride int, rows []*float32, column int, y []float32, stride, n int) {
	if vectored(k.dotParts != nil, n) == n && n > 0 {
		k.dotParts(first(out), outStride, first(rows), len(rows), column, first(y), stride, n)
		return
	}
	if k.dotFours != nil && n == 4 {
		k.dotFours(first(out), outStride, first(rows), len(rows), column, first(y), stride)
		return
	}
	for r, row := range rows {
		for h := range 4 {
			out[r*outStride+h] = k.Dot(unsafe.Slice(row, column+4*n)[column+h*n:][:n], y[h*stride:])
		}
	}
}

// Combination is Σ_j Weights[j·Stride] · Rows[j][Column:]. It is passed by pointer, as copying one that has just been
// written stalls for longer than a narrow sum takes.
type Combination struct {
	Rows    []*float32
	Column  int
	Weights []float32
	Stride  int
	// Add adds the sum to the output.
	Add bool
}

// From returns c with its weights and its columns moved on by so many.
func (c *Combination) From(weight, column int) *Combination {
	return &Combination{Rows: c.Rows, Column: c.Column + column, Weights: c.Weights[weight:], Stride: c.Stride, Add: c.Add}
}

// Combine computes len(out) columns of a combination of at least one row.
func (k *Kernels) Combine(out []float32, c *Combination) {
	done := inFours(k.combine != nil, len(out))
	if done > 0 {
		k.combine(first(out), done, first(c.Rows), len(c.Rows), c.Column, first(c.Weights), c.Stride, c.Add)
	}
	if done < len(out) {
		c.finish(out, done, 0)
	}
}

// Combine4 computes n columns of four combinations of the same rows: the h-th has Weights[h:] and
// goes to out[h·stride:].
func (k *Kernels) Combine4(out []float32, stride, n int, c *Combination) {
	done := inFours(k.combine4 != nil, n)
	if done > 0 {
		k.combine4(first(out), stride, done, first(c.Rows), len(c.Rows), c.Column, first(c.Weights), c.Stride, c.Add)
	}
	for h := 0; h < 4 && done < n; h++ {
		c.finish(out[h*stride:][:n], done, h)
	}
}

// CombineParts is Combine4 for four successive parts of the rows and of out, which are n elements long.
func (k *Kernels) CombineParts(out []float32, n int, c *Combination) {
	const widest = 64 // Combine has wider vectors
	if n > 0 && n <= widest && inFours(k.combineParts != nil, n) == n {
		k.combineParts(first(out[:4*n]), n, n, first(c.Rows), len(c.Rows), c.Column, first(c.Weights), c.Stride, c.Add)
		return
	}
	for h := range 4 {
		k.Combine(out[h*n:][:n], c.From(h, h*n))
	}
}

// finish adds to out only once, as the assembly does: small terms would be lost in a large sum one by one.
func (c *Combination) finish(out []float32, from, head int) {
	for ; from < len(out); from += 64 {
		var scratch [64]float32
		sums := scratch[:min(len(scratch), len(out)-from)]
		for j, row := range c.Rows {
			weight := c.Weights[j*c.Stride+head]
			for i := range sums {
				sums[i] += weight * element(row, c.Column+from+i)
			}
		}
		for i, sum := range sums {
			if c.Add {
				sum += out[from+i]
			}
			out[from+i] = sum
		}
	}
}
