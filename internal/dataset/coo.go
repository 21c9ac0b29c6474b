package dataset

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/format/array"
)

const edgeFile = "edge_index.npy"

func (l link) file() string { return filepath.Join(l.String(), edgeFile) }

func typeIndex(schema graph.Schema, name string) int {
	return slices.IndexFunc(schema.Types, func(t graph.NodeType) bool { return t.Name == name })
}

func (inv *Inventory) typeIndex(name string) int { return typeIndex(inv.Schema, name) }

func (inv *Inventory) nodeType(name string) graph.NodeType {
	return inv.Schema.Types[inv.typeIndex(name)]
}

// openCOO returns a stored relation's edges as [E,2].
func (inv *Inventory) openCOO(l link) (array.Array, error) {
	edges, err := inv.open(l.file())
	switch {
	case err != nil:
		return edges, err
	case edges.Len() == 0:
		edges.Shape, edges.Strides = []int{0, 2}, []int{2, 1}
		return edges, nil
	case len(edges.Shape) != 2 || !slices.Contains(edges.Shape, 2):
		return edges, fmt.Errorf("%s has shape %v, where edges are [E 2] or [2 E]", edges.Path, edges.Shape)
	case edges.Type == dtype.Bool || edges.Type.IsFloat() && edges.Type != dtype.Float64:
		return edges, fmt.Errorf("%s holds %v, which cannot hold every id; save the edges as int32 or int64", edges.Path, edges.Type)
	case edges.Shape[1] != 2 || edges.Shape[0] == 2 && inv.edgesAreColumns(l, edges):
		return edges.Transposed(), nil
	default:
		return edges, nil
	}
}

// edgesAreColumns decides for a relation of two edges, whose shape does not tell: by which reading
// has only ids that exist, or else by how the other relations are stored.
func (inv *Inventory) edgesAreColumns(l link, square array.Array) bool {
	if asRows, asColumns := inv.fits(l, square), inv.fits(l, square.Transposed()); asRows != asColumns {
		return asColumns
	}
	byRow, byColumn := 0, 0
	for _, other := range inv.relations {
		if edges, err := inv.open(other.stored().file()); err == nil && len(edges.Shape) == 2 {
			if edges.Shape[0] != 2 {
				byRow++
			} else if edges.Shape[1] != 2 {
				byColumn++
			}
		}
	}
	// The same either way, or written by rgat, which writes rows.
	isClear := square.Column(0).Int64(1) == square.Column(1).Int64(0) || inv.has(OriginFile)
	if (byRow == 0) == (byColumn == 0) && !isClear {
		inv.options.warnf("%s has shape [2 2]; each row is taken as one edge", square.Path)
	}
	return byRow == 0 && byColumn > 0
}

func (inv *Inventory) columns(l link, edges array.Array, src, dst int) EdgeList {
	return Columns(IDs{edges.Column(src), inv.nodeType(l.src)}, IDs{edges.Column(dst), inv.nodeType(l.dst)})
}

func (inv *Inventory) fits(l link, edges array.Array) bool {
	return inv.columns(l, edges, 0, 1).Read(0, new(Pairs)) == nil
}

// storedList lists edge_index.npy, and explains a bad id.
func (inv *Inventory) storedList(ctx context.Context, l link) (EdgeList, error) {
	edges, err := inv.openCOO(l)
	if err != nil {
		return EdgeList{}, err
	}
	list, swapped := inv.columns(l, edges, 0, 1), inv.columns(l, edges, 1, 0)
	fitsSwapped := sync.OnceValue(func() bool { return swapped.Each(ctx, inv.options.Threads, func(int, *Pairs) {}) == nil })
	read := list.Read
	list.Read = func(chunk int, into *Pairs) error {
		err := read(chunk, into)
		bad, ok := errors.AsType[badID](err)
		if !ok {
			return err
		}
		// This chunk comes first, as it mostly settles the question without a pass over the file.
		if swapped.Read(chunk, into) == nil && fitsSwapped() {
			return fmt.Errorf("%w.\nThe ids would fit with the two columns swapped; the source type, %s, belongs in the first", err, l.src)
		}
		table := inv.tables[inv.typeIndex(bad.nodeType)]
		if isRaw(table) && bad.id > 0 && bad.id < graph.MaxNodes {
			rows := max(bad.id+1, int64(sizes[inv.options.Name].Nodes[bad.nodeType]))
			return fmt.Errorf("%w.\nPerhaps %w", err, array.CutShort(table.Path, rows*int64(table.Shape[1])*4, int64(len(table.Data))))
		}
		return fmt.Errorf("%w.\nIds count from 0, and number the rows of %s", err, table.Path)
	}
	return list, nil
}

// EdgeList lists one relation of the schema: from edge_index.npy, with reverses and self-loops as the
// reference adds them, or from a compressed form if that file is gone.
func (inv *Inventory) EdgeList(ctx context.Context, relation int) (EdgeList, error) {
	return inv.edgeList(ctx, inv.relations[relation])
}

func (inv *Inventory) edgeList(ctx context.Context, r derived) (EdgeList, error) {
	if !inv.has(r.stored().file()) {
		lists, err := inv.standIn(r)
		if err != nil {
			return EdgeList{}, err
		}
		return inv.compressedList(lists)
	}
	list, err := inv.storedList(ctx, r.stored())
	switch {
	case err != nil || r.rule == asStored || r.rule == forward:
		return list, err
	case r.rule == reversed:
		return list.Reversed(), nil
	default:
		return list.symmetric(ctx, inv.options.Threads)
	}
}

// StoredEdges counts the rows of a relation's own edge_index.npy, if it has a sound one.
func (inv *Inventory) StoredEdges(relation int) (count int, ok bool) {
	r := inv.relations[relation]
	if r.rule == reversed {
		return 0, false
	}
	edges, err := inv.openCOO(r.stored())
	return edges.Len() / 2, err == nil
}

// edgeSources names the files that EdgeList reads.
func (inv *Inventory) edgeSources(r derived) []string {
	if !inv.has(r.stored().file()) {
		if lists, err := inv.standIn(r); err == nil {
			return []string{lists.indptr, lists.indices}
		}
	}
	return []string{r.stored().file()}
}
