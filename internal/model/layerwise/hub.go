package layerwise

import (
	"context"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// hub is a node with very many edges of one relation. A device gives a node to one thread, needs all of
// its sources at once, and sums them in float32, which loses whole per cents over millions of terms.
// So a hub's edges go in pieces, each as two matrix products, and the host joins the pieces in float64.
type hub struct {
	relation int
	id       int32
	// row is the node's place in its tile.
	row int
}

// softmaxSum is one head's weighted sum so far, with weights that are relative to the largest score.
type softmaxSum struct {
	largest float32
	total   float64
	sum     []float64
}

// addHub adds the relation's convolution, without its bias, to the hub's row of sums.
func (w *workspace) addHub(ctx context.Context, h hub, layer int, inputs source, row device.Matrix) error {
	relation, edges := w.Model.Schema.Relations[h.relation], &w.Edges[h.relation]
	weights := w.Model.Relation(w.Weights, layer, relation.Dst, h.relation)
	heads := make([]softmaxSum, max(w.Model.Heads, 1))
	for head := range heads {
		heads[head] = softmaxSum{largest: float32(math.Inf(-1)), sum: make([]float64, len(weights.Src)/w.Model.Hidden)}
	}
	var srcVectors, ownScores []float32
	if w.Model.Kind.Attends {
		own, err := w.hostRow(w.projected(inputs, weights.SparseDst), relation.Dst, h.id)
		if err != nil {
			return err
		}
		srcVectors = fold(weights.SrcVectors, weights.Src, len(heads))
		for vector := range slices.Chunk(fold(weights.DstVectors, weights.Dst, len(heads)), len(own)) {
			ownScores = append(ownScores, simd.Best.Dot(vector, own))
		}
	}

	var ids []int32
	piece := int64(w.tileRows / 4) // its rows stay in a cache between the two products
	for from, to := edges.Edges(h.id); from < to; from += piece {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		ids = edges.AppendSources(ids[:0], from, min(to, from+piece))
		if err := w.addPiece(heads, w.projected(inputs, weights.SparseSrc), relation.Src, ids, srcVectors, ownScores); err != nil {
			return err
		}
		w.bar.Add(int64(len(ids)))
	}

	sums, err := w.download(row)
	if err != nil {
		return err
	}
	for channel := range sums {
		head, projected := heads[channel/(len(sums)/len(heads))], 0.0
		for i, weight := range weights.Src[channel*len(head.sum):][:len(head.sum)] {
			projected += float64(weight) * head.sum[i]
		}
		sums[channel] += float32(projected / head.total)
	}
	w.Queue.Copy(row, w.uploadRows(sums, 1, len(sums)))
	return nil
}

// projection is a source whose rows are another's times a weight.
type projection struct {
	*workspace
	inputs source
	weight device.Matrix
}

// projected returns the inputs themselves if the weight is absent.
func (w *workspace) projected(inputs source, weight device.Matrix) source {
	if !weight.Present() {
		return inputs
	}
	return projection{w, inputs, weight}
}

func (p projection) take(wanted []typeRows) error {
	if err := p.inputs.take(wanted); err != nil {
		return err
	}
	for i, some := range wanted {
		wanted[i].rows = p.arena.Matrix(dtype.Float32, len(some.ids), p.weight.Cols)
		p.Queue.MatMul(device.Product{C: wanted[i].rows, A: some.rows, B: p.weight})
	}
	return nil
}

func (w *workspace) hostRow(from source, nodeType int, id int32) ([]float32, error) {
	row, err := takeOfType(from, nodeType, []int32{id})
	if err != nil {
		return nil, err
	}
	return w.download(row)
}

// fold is device.Folding on the host: vectors [heads, C] and weights [heads·C, in] give [heads, in].
func fold(vectors, weights []float32, heads int) []float32 {
	in := len(weights) / len(vectors)
	folded := make([]float32, heads*in)
	for channel, factor := range vectors {
		out := folded[channel/(len(vectors)/heads)*in:][:in]
		for i, weight := range weights[channel*in:][:in] {
			out[i] += factor * weight
		}
	}
	return folded
}

// addPiece adds some sources to each head's sum. Without vectors, all have the same score.
func (w *workspace) addPiece(heads []softmaxSum, from source, nodeType int, ids []int32, srcVectors, ownScores []float32) error {
	if err := w.begin(); err != nil {
		return err
	}
	sources, err := takeOfType(from, nodeType, ids)
	if err != nil {
		return err
	}
	count := len(ids) * len(heads)
	scores := make([]float32, (count+simd.ExpBlock-1)/simd.ExpBlock*simd.ExpBlock) // [sources, heads], and padding
	if srcVectors != nil {
		products := w.arena.Matrix(dtype.Float32, len(ids), len(heads))
		w.Queue.MatMul(device.Product{C: products, A: sources, B: w.uploadRows(srcVectors, len(heads), sources.Cols), TransB: true})
		sourceScores, err := w.download(products)
		if err != nil {
			return err
		}
		for head, own := range ownScores {
			for i := head; i < count; i += len(heads) {
				scores[i] = max(sourceScores[i]+own, device.AttentionSlope*(sourceScores[i]+own))
			}
		}
	}
	for head := range heads {
		heads[head].rebase(scores[head:count], len(heads))
	}
	simd.Best.Exp(scores)

	weighted := w.arena.Matrix(dtype.Float32, len(heads), sources.Cols)
	w.Queue.MatMul(device.Product{C: weighted, A: w.uploadRows(scores[:count], len(ids), len(heads)), B: sources, TransA: true})
	sums, err := w.download(weighted)
	if err != nil {
		return err
	}
	for head := range heads {
		heads[head].add(scores[head:count], len(heads), sums[head*sources.Cols:])
	}
	return nil
}

// rebase makes the sum so far, and every so manyth of the new scores, relative to the largest score of all.
func (s *softmaxSum) rebase(scores []float32, stride int) {
	largest := s.largest
	for i := 0; i < len(scores); i += stride {
		largest = max(largest, scores[i])
	}
	for i := 0; i < len(scores); i += stride {
		scores[i] -= largest
	}
	factor := math.Exp(float64(s.largest) - float64(largest))
	s.largest, s.total = largest, s.total*factor
	for i := range s.sum {
		s.sum[i] *= factor
	}
}

func (s *softmaxSum) add(weights []float32, stride int, weightedSum []float32) {
	for i := 0; i < len(weights); i += stride {
		s.total += float64(weights[i])
	}
	for i := range s.sum {
		s.sum[i] += float64(weightedSum[i])
	}
}
