package dataset

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
)

// NewRowsFile marks a data set that holds only rows to be joined to another, as import --like writes it.
const NewRowsFile = "new_rows.json"

// StoredRelation is a relation as it was imported, and says how those of the schema follow from it.
type StoredRelation struct {
	// Name is <src>__<relation>__<dst>. Src and Dst index the schema's types.
	Name     string
	Src, Dst int
	// Forward is the relation of the schema that has its edges. Reverse has them turned round, or is -1.
	// The two are one where the relation is made symmetric.
	Forward, Reverse int
	// HasTimes says that its edges have times of their own.
	HasTimes bool
}

// IsSymmetric says that the stored self-loops are dropped, and that SelfLoops replace them.
func (s StoredRelation) IsSymmetric() bool { return s.Forward == s.Reverse }

// StoredRelations lists those that the schema's relations follow from.
func (inv *Inventory) StoredRelations() (all []StoredRelation) {
	for index, r := range inv.relations {
		if r.rule == reversed {
			continue
		}
		l := r.stored()
		all = append(all, StoredRelation{
			Name: l.String(), Src: inv.typeIndex(l.src), Dst: inv.typeIndex(l.dst), Forward: index,
			Reverse: slices.Index(inv.relations, r.mirror()), HasTimes: inv.has(filepath.Join(l.String(), EdgeTimeFile)),
		})
	}
	return all
}

// SelfLoops tells how many a node of a symmetric relation has. Unless onAll, they stop at the last node that has an edge.
func (d *Dataset) SelfLoops() (each int, onAll bool) {
	switch {
	case d.Timeline != nil:
		return 0, true
	case d.options.Inference:
		return 1, true
	default:
		return 2, d.options.AllLoops
	}
}

// StoredLists returns a stored relation's edges by destination, or else by source, with no times but their own.
// The lists are in no certain order. They are built unless a relation of the schema has them.
func (d *Dataset) StoredLists(ctx context.Context, s StoredRelation, bySource bool) (graph.DatedEdges, error) {
	same, r := s.Forward, derived{d.relations[s.Forward].stored(), asStored}
	if bySource {
		same, r = s.Reverse, derived{r.reverse(), reversed}
	}
	if same >= 0 && !s.IsSymmetric() && !s.HasTimes {
		return graph.DatedEdges{CSC: d.Edges[same]}, nil
	}
	list, err := d.datedList(ctx, r)
	if err != nil {
		return graph.DatedEdges{}, err
	}
	return d.sortRelation(ctx, list)
}
