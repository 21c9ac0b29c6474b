package synthetic

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/stage"
)

const (
	// centreLength is how far a class's centre lies from the origin, in units of the noise.
	centreLength = 1.5
	// quantileBits lets one random word give five normal values, from a table that fits the L1 cache.
	quantileBits = 12
	blockValues  = 1 << 18
)

var normalQuantiles = sync.OnceValue(func() *[1 << quantileBits]float32 {
	var table [1 << quantileBits]float32
	for i := range table {
		table[i] = float32(math.Sqrt2 * math.Erfinv(float64(2*i+1)/float64(len(table))-1))
	}
	return &table
})

// centres returns a row for each class that some node has.
func (g Graph) centres() []float32 {
	centres := make([]float32, min(g.Classes, g.count(author))*g.Width)
	drawAround(centres, centres, source(g.key(centreStream, 0), 0))
	scale := float32(centreLength / math.Sqrt(float64(g.Width)))
	for i := range centres {
		centres[i] *= scale
	}
	return centres
}

func (g Graph) features(ctx context.Context, t nodeType, key philox.Key, centres []float32, threads int) stage.Array {
	rows, rowBytes := g.count(t), g.Width*g.FeatureType.Size()
	blockRows := min(rows, blocks(blockValues, g.Width))
	fill := func(w *npy.Writer, bar *progress.Bar) error {
		buffers := make([][]byte, threads)
		return parallel.Try(ctx, threads, blocks(rows, blockRows), func(worker, block int) error {
			if buffers[worker] == nil {
				buffers[worker] = make([]byte, blockRows*rowBytes)
			}
			from, row := block*blockRows, make([]float32, g.Width)
			encoded := buffers[worker][:min(blockRows, rows-from)*rowBytes]
			for i := range len(encoded) / rowBytes {
				g.drawRow(row, from+i, key, centres)
				dtype.Encode(encoded[i*rowBytes:], row, g.FeatureType, 1)
			}
			n, err := w.WriteAt(encoded, int64(from*rowBytes))
			bar.Add(int64(n))
			return err
		})
	}
	return stage.Array{Name: t.name + "/node_feat.npy", Type: g.FeatureType, Shape: []int{rows, g.Width}, Bytes: int64(rows * rowBytes), Fill: fill}
}

func (g Graph) drawRow(row []float32, id int, key philox.Key, centres []float32) {
	drawAround(row, centres[id%g.Classes*g.Width:], source(key, id))
}

// drawAround fills row with centre plus standard normal noise.
func drawAround(row, centre []float32, random *rand.PCG) {
	const mask = 1<<quantileBits - 1
	table := normalQuantiles()
	for len(row) >= 5 && len(centre) >= 5 {
		bits := random.Uint64()
		row[0] = centre[0] + table[bits&mask]
		row[1] = centre[1] + table[bits>>quantileBits&mask]
		row[2] = centre[2] + table[bits>>(2*quantileBits)&mask]
		row[3] = centre[3] + table[bits>>(3*quantileBits)&mask]
		row[4] = centre[4] + table[bits>>(4*quantileBits)&mask]
		row, centre = row[5:], centre[5:]
	}
	for i := range row {
		row[i] = centre[i] + table[random.Uint64()&mask]
	}
}
