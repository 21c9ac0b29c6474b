package dataset

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/manifest"
)

// needsComparison reports whether a converted copy must be compared with all of its source: the source is newer,
// and the copy has no checksum of it, being the reference's or an earlier release's. IGBH's files are never edited.
func (inv *Inventory) needsComparison(source, converted string, recorded []manifest.File) bool {
	if _, isIGBH := IGBH(inv.options.Name); isIGBH || len(recorded) > 0 && !slices.ContainsFunc(recorded, manifest.File.IsOnlySampled) {
		return false
	}
	original, errOriginal := os.Stat(inv.path(source))
	copied, errCopied := os.Stat(inv.path(converted))
	return cmp.Or(errOriginal, errCopied) == nil && original.ModTime().After(copied.ModTime())
}

// matchesSource reports whether a type's converted table is its source, rounded, as far as its manifest cannot tell.
func (inv *Inventory) matchesSource(nodeType int, converted array.Array) bool {
	const probes = 32
	source := inv.tables[nodeType]
	var recorded []manifest.File
	if filepath.Ext(converted.Path) != ".pt" {
		_, itsManifest := convertedFeatures(inv.Schema.Types[nodeType].Name, converted.Type)
		m, _ := manifest.Read[featuresDetails](inv.path(itsManifest), featuresFormat, featuresVersion) // opening has checked it
		recorded = m.Sources
	}
	if inv.needsComparison(inv.nameOf(source), inv.nameOf(converted), recorded) {
		return roundsTo(source, converted, source.Shape[0])
	}
	return recorded != nil || roundsTo(source, converted, min(probes, source.Shape[0]))
}

// RoundingError bounds the error of a table's values, with room to spare.
func RoundingError(table array.Array) (relative, absolute float64) {
	switch table.Type {
	case dtype.Float8:
		return 0.07, float64(table.Scale) / 512
	case dtype.BFloat16:
		return 0.005, 0
	case dtype.Float16:
		return 0.001, 1e-7
	default:
		return 0, 0
	}
}

// roundsTo compares so many evenly spaced rows of a table with its narrower copy.
func roundsTo(source, converted array.Array, probes int) bool {
	relative, absolute := RoundingError(converted)
	want, got := make([]float32, source.Shape[1]), make([]float32, source.Shape[1])
	for probe := range probes {
		row := probe * (source.Shape[0] - 1) / max(probes-1, 1)
		source.ReadFloat32(want, row)
		converted.ReadFloat32(got, row)
		for i := range want {
			// What is not finite is left to the loader, which names the row.
			if difference := math.Abs(float64(want[i] - got[i])); difference > relative*math.Abs(float64(want[i]))+absolute && !math.IsInf(difference, 0) {
				return false
			}
		}
	}
	return true
}

// compareLists refuses compressed edges that differ from edge_index.npy, where their manifest cannot tell.
func (inv *Inventory) compareLists(ctx context.Context, l lists) error {
	var recorded []manifest.File
	if l.form.ours {
		recorded = inv.sourcesOf(l)
	}
	if !inv.needsComparison(l.relation.stored().file(), l.indices, recorded) {
		return nil
	}
	source, errSource := inv.edgeList(ctx, l.relation)
	compressed, errCompressed := inv.compressedList(l)
	if err := cmp.Or(errSource, errCompressed); err != nil {
		return err
	}
	var sums [2]atomic.Uint64
	for i, list := range []EdgeList{source, compressed} {
		err := list.Each(ctx, inv.options.Threads, func(_ int, edges *Pairs) {
			sum := uint64(0)
			for e, src := range edges.Src {
				sum += HashEdge(src, edges.Dst[e])
			}
			sums[i].Add(sum)
		})
		if err != nil {
			return err
		}
	}
	if sums[0].Load() != sums[1].Load() {
		return inv.stale(l.form, fmt.Errorf("it holds other edges than %s", inv.path(l.relation.stored().file())))
	}
	return nil
}

// sourcesOf returns the files that a relation of ours was compressed from. Finding the form has checked its manifest.
func (inv *Inventory) sourcesOf(l lists) []manifest.File {
	m, _ := manifest.Read[relationDetails](inv.path(filepath.Join(filepath.Dir(l.indptr), manifest.Name)), relationFormat, graphVersion)
	return m.Sources
}
