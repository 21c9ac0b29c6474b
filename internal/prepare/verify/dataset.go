package verify

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
)

func (v *verifier) dataset(ctx context.Context, inventory *dataset.Inventory) {
	v.schema = inventory.Schema
	v.storedFeatures(ctx, inventory)
	v.storedEdges(ctx, inventory)
	for _, layout := range []dataset.Layout{dataset.CSC, dataset.CSR} {
		v.compressedEdges(ctx, inventory, layout)
	}
	v.supervision(ctx, inventory)
}

func (v *verifier) storedFeatures(ctx context.Context, inventory *dataset.Inventory) {
	size, _ := dataset.IGBH(v.options.Name)
	for _, nodeType := range v.schema.Types {
		if published, ok := size.Nodes[nodeType.Name]; ok && published != nodeType.Count {
			v.warnf("there are %d nodes of type %s, where %d are published", nodeType.Count, nodeType.Name, published)
		}
	}
	for _, precision := range []dtype.Type{dtype.Float32, dtype.Float16, dtype.Float8} {
		tables, err := inventory.Features(precision)
		if err != nil {
			v.record("features", precision.String(), -1, err)
			continue
		}
		if precision == dtype.Float32 {
			v.features = tables
		}
		for t, table := range tables {
			if table.Sparse != nil { // which Features has read whole
				if precision == dtype.Float32 {
					v.record(v.schema.Types[t].Name, featureForm(table)+", sparse", table.Shape[0], nil)
				}
				continue
			}
			scan := featureScan{nodeType: v.schema.Types[t].Name, chunks: []array.Array{table}}
			if precision != dtype.Float32 {
				if table.Path == v.features[t].Path {
					continue
				}
				scan.source = &v.features[t]
			}
			v.record(scan.nodeType, featureForm(table), table.Shape[0], v.scanFeatures(ctx, scan))
		}
	}
}

func featureForm(table array.Array) string {
	return fmt.Sprintf("%d × %v", table.Shape[1], table.Type)
}

func (v *verifier) storedEdges(ctx context.Context, inventory *dataset.Inventory) {
	size, _ := dataset.IGBH(v.options.Name)
	v.edges = make([]*digest, len(v.schema.Relations))
	for relation := range v.edges {
		name := v.schema.RelationName(relation, "__")
		stored, isStored := inventory.StoredEdges(relation)
		if published, ok := size.Edges[name]; ok && isStored && stored != published {
			v.warnf("%s stores %d edges, where %d are published", name, stored, published)
		}
		list, err := inventory.EdgeList(ctx, relation)
		found := digest{edges: -1}
		if err == nil {
			found, err = v.scanEdges(ctx, name, list, nil)
		}
		if v.record(name, "edges", found.edges, err) {
			v.edges[relation] = &found
		}
	}
}

func (v *verifier) compressedEdges(ctx context.Context, inventory *dataset.Inventory, layout dataset.Layout) {
	lists, err := inventory.CompressedLists(layout)
	if err != nil {
		v.record("edges", string(layout), -1, err)
	}
	for relation, list := range lists {
		name := v.schema.RelationName(relation, "__")
		found, err := v.scanEdges(ctx, name, list, nil)
		if want := v.edges[relation]; err == nil && want != nil && found != *want {
			folder := filepath.Join(inventory.Root, string(layout))
			err = fmt.Errorf("%s holds other edges of %s than its source; remove that folder, and run rgat compress-graph", folder, name)
		}
		v.record(name, string(layout), found.edges, err)
	}
}

func (v *verifier) supervision(ctx context.Context, inventory *dataset.Inventory) {
	s, err := inventory.Supervision(ctx)
	if errors.Is(err, dataset.ErrNoSeeds) { // as after a download
		v.options.Warn(err.Error())
		err = nil
	}
	v.recordSupervision(s, err)
	if err == nil && inventory.IsDated(s.Target) {
		_, err := inventory.SortByTime(ctx, s.Target)
		v.record("times", "-", -1, err)
	}
	if err == nil && len(s.Test) > 0 {
		v.record("seeds", "test", len(s.Test), s.CheckLabels(ctx, s.Test, v.options.Threads))
	}
	for _, classes := range []int{dataset.ManyClasses, dataset.FewClasses} {
		path := filepath.Join(inventory.Root, v.schema.Types[s.Target].Name, dataset.LabelFile(classes))
		if _, err := os.Stat(path); err == nil && s.Labels.Path != "" && path != s.Labels.Path {
			v.otherLabels(ctx, classes)
		}
	}
}

// otherLabels checks the labelling that was not chosen, but not against the seeds, which are for the other.
func (v *verifier) otherLabels(ctx context.Context, classes int) {
	options := v.options
	options.Classes, options.SkipSeeds = classes, true
	var s dataset.Supervision
	inventory, err := dataset.Inspect(options)
	if err == nil {
		defer inventory.Close()
		s, err = inventory.Supervision(ctx)
	}
	v.recordSupervision(s, err)
}

func (v *verifier) recordSupervision(s dataset.Supervision, err error) {
	v.sawLabels = true
	if len(s.Labels.Shape) == 0 {
		v.record("labels", "-", -1, err)
		return
	}
	form := map[dataset.LabelKind]string{
		dataset.OneClass: fmt.Sprintf("%d classes", s.Classes), dataset.Values: "numbers", dataset.LabelSets: fmt.Sprintf("sets of %d", s.Classes),
	}
	v.record("labels", form[s.Labels.Kind], s.Labels.Shape[0], nil)
	if s.Train != nil || err != nil {
		v.record("seeds", "training", len(s.Train), err)
		v.record("seeds", "validation", len(s.Validation), err)
	}

	labels := s.Labels
	size, _ := dataset.IGBH(v.options.Name)
	if labelled, ok := size.Labelled[s.Classes]; ok && labelled < labels.Len() {
		labels.Array = labels.Slice(0, labelled) // the rest are known to be filler
	}
	if row, ok := constantTail(labels); ok {
		const message = "%s: every label from row %d to row %d is %d, which looks like a damaged copy; fetch it again"
		v.warnf(message, labels.Path, row, labels.Len()-1, labels.Of(int32(row)))
	}
}

// constantTail finds the last run of one class, and reports whether it is too long to be chance, given
// how often a label repeats the one before it. Labels that are sorted by class so raise no alarm.
func constantTail(labels dataset.Labels) (row int, suspect bool) {
	const chance, probes = 1e-9, 1 << 20
	n := labels.Len()
	if n == 0 || labels.Kind != dataset.OneClass || labels.Of(int32(n-1)) < 0 {
		return 0, false
	}
	last := labels.Of(int32(n - 1))
	for row = n - 1; row > 0 && labels.Of(int32(row-1)) == last; {
		row--
	}
	pairs, repeats := 0, 0
	for id := 1; id < row; id += 1 + row/probes {
		pairs++
		if labels.Of(int32(id)) == labels.Of(int32(id-1)) {
			repeats++
		}
	}
	return row, math.Pow(float64(repeats+1)/float64(pairs+2), float64(n-row-1)) < chance
}
