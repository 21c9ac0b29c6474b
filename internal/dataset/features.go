package dataset

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/sparse"
)

// The forms of a node type's features.
const (
	sourceFeatures    = "node_feat.npy"
	referenceFeatures = "node_feat_fp16.pt"

	featuresFormat  = "rgat features"
	featuresVersion = 1
)

type featuresDetails struct {
	Type string `json:"dtype"`
	// Scale multiplies fp8 values.
	Scale float32 `json:"scale"`
}

func convertedFeatures(nodeType string, t dtype.Type) (table, itsManifest string) {
	stem := filepath.Join(nodeType, "node_feat_"+t.String())
	return stem + ".npy", stem + ".json"
}

// openTables maps the most precise features of each type.
func (inv *Inventory) openTables(names []string) ([]array.Array, error) {
	tables := make([]array.Array, len(names))
	failures := make([]error, len(names))
	for t, name := range names {
		tables[t], failures[t] = inv.openTable(name)
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	if err := inv.shapeRawTables(names, tables); err != nil {
		return nil, err
	}
	for t, table := range tables {
		if len(table.Shape) == 1 {
			table.Shape, table.Strides = []int{table.Shape[0], 1}, []int{table.Strides[0], 1}
		}
		switch {
		case len(table.Shape) != 2 || table.Shape[1] == 0:
			return nil, fmt.Errorf("%s has shape %v, where features are [nodes width]", table.Path, table.Shape)
		case !table.Type.IsFloat():
			return nil, fmt.Errorf("%s holds %v, where features are floats; save it again after .astype('float32')", table.Path, table.Type)
		case table.Shape[0] > graph.MaxNodes:
			return nil, fmt.Errorf("%s has %d rows; the limit is %d nodes of a type", table.Path, table.Shape[0], graph.MaxNodes)
		}
		tables[t] = table
	}
	return tables, nil
}

func (inv *Inventory) openTable(nodeType string) (array.Array, error) {
	source, asSparse := filepath.Join(nodeType, sourceFeatures), filepath.Join(nodeType, sparse.Folder)
	switch {
	case inv.has(source) && inv.has(asSparse):
		return array.Array{}, fmt.Errorf("%s and %s both hold the features of %s; delete one", inv.path(source), inv.path(asSparse), nodeType)
	case inv.has(source):
		return inv.openWith(source, openArrayOrRaw)
	case inv.has(asSparse):
		return inv.openWith(asSparse, sparse.Open)
	}
	for _, t := range []dtype.Type{dtype.Float16, dtype.Float8} {
		if inv.hasConverted(nodeType, t) {
			return inv.openConverted(nodeType, t)
		}
	}
	if _, ok := IGBH(inv.options.Name); ok {
		return array.Array{}, inv.missingFile(source)
	}
	return array.Array{}, fmt.Errorf("node type %q has no features: %s is missing.\n"+
		"Write that file, or let `rgat import --missing_features mean|zeros` make it", nodeType, inv.path(source))
}

// featureFiles names, within Root, the files of a table.
func (inv *Inventory) featureFiles(table array.Array) []string {
	if table.Sparse == nil {
		return []string{inv.nameOf(table)}
	}
	names := sparse.Names()
	for i, name := range names {
		names[i] = filepath.Join(inv.nameOf(table), name)
	}
	return names
}

// shapeRawTables gives a width to the tables that have no header. IGBH's is tried first, then those of
// the other tables; a type's labels, which count its nodes, decide among them.
func (inv *Inventory) shapeRawTables(names []string, tables []array.Array) error {
	widths := []int{rawWidth}
	var labelled, unlabelled []int
	for t, table := range tables {
		switch {
		case !isRaw(table) && len(table.Shape) == 2 && table.Shape[1] > 0:
			widths = append(widths, table.Shape[1])
		case isRaw(table) && inv.countLabels(names[t]) > 0:
			labelled = append(labelled, t)
		case isRaw(table):
			unlabelled = append(unlabelled, t)
		}
	}
	for _, t := range slices.Concat(labelled, unlabelled) {
		values, labels, published := tables[t].Len(), inv.countLabels(names[t]), sizes[inv.options.Name].Nodes[names[t]]
		if published > 0 && values == published*rawWidth {
			labels = published // the table is whole, whatever the label file's length
		}
		width := widths[max(0, slices.IndexFunc(widths, func(width int) bool { return values%width == 0 }))]
		if labels > 0 && values%labels == 0 && (slices.Contains(widths, values/labels) || len(widths) == 1 && values%rawWidth != 0) {
			width = values / labels
			widths = slices.Insert(widths, 0, width)
		} else if values%width != 0 && len(widths) > 1 {
			width = widths[1]
		}

		rows := max((values+width-1)/width, labels)
		if rows*width != values {
			return array.CutShort(tables[t].Path, int64(max(rows, published)*width*4), int64(values*4))
		}
		if rows < published {
			inv.options.warnf("%s has %d rows where IGBH has %d, and may be cut short", tables[t].Path, rows, published)
		}
		tables[t].Shape, tables[t].Strides = []int{rows, width}, []int{width, 1}
	}
	return nil
}

func (inv *Inventory) hasConverted(nodeType string, t dtype.Type) bool {
	_, itsManifest := convertedFeatures(nodeType, t)
	return inv.has(itsManifest) || t == dtype.Float16 && inv.has(filepath.Join(nodeType, referenceFeatures))
}

// openConverted maps our converted table, or else the reference's.
func (inv *Inventory) openConverted(nodeType string, t dtype.Type) (array.Array, error) {
	name, itsManifest := convertedFeatures(nodeType, t)
	if !inv.has(itsManifest) {
		return inv.open(filepath.Join(nodeType, referenceFeatures))
	}
	scale, err := inv.checkConverted(nodeType, t)
	if err != nil {
		return array.Array{}, inv.rebuild(fmt.Errorf("%s is out of date or damaged: %w", inv.path(name), err), "--feature_dtype",
			t.String())
	}
	table, err := inv.open(name)
	if t == dtype.Float8 && table.Type == dtype.Uint8 {
		table.Type, table.Scale = t, scale
	}
	return table, err
}

func (inv *Inventory) checkConverted(nodeType string, t dtype.Type) (scale float32, err error) {
	name, itsManifest := convertedFeatures(nodeType, t)
	m, err := manifest.Read[featuresDetails](inv.path(itsManifest), featuresFormat, featuresVersion)
	if err != nil {
		return 0, err
	}
	if len(m.Files) != 1 || m.Files[0].Name != name || m.Details.Type != t.String() || m.Details.Scale <= 0 {
		return 0, fmt.Errorf("%s describes another table", inv.path(itsManifest))
	}
	if err := manifest.CheckSources(inv.Root, m.Sources); err != nil {
		return 0, err
	}
	return m.Details.Scale, manifest.Check(inv.Root, m.Files)
}

// Features returns each type's table in the wanted type where that is stored, and otherwise in the most
// precise one. With no wish, it takes fp16 or else fp8 if every table was converted to it.
// Sparse tables are always Float32, and are checked here.
func (inv *Inventory) Features(wanted dtype.Type) ([]array.Array, error) {
	for _, t := range []dtype.Type{dtype.Float16, dtype.Float8} {
		lacks := func(nodeType graph.NodeType) bool { return !nodeType.Sparse && !inv.hasConverted(nodeType.Name, t) }
		if wanted == 0 && !slices.ContainsFunc(inv.Schema.Types, lacks) {
			wanted = t
		}
	}
	tables := slices.Clone(inv.tables)
	for t, nodeType := range inv.Schema.Types {
		if nodeType.Sparse {
			if err := sparse.Check(tables[t]); err != nil {
				return nil, err
			}
			continue
		}
		if tables[t].Type == wanted || !inv.hasConverted(nodeType.Name, wanted) {
			continue
		}
		converted, err := inv.openConverted(nodeType.Name, wanted)
		if err != nil {
			return nil, err
		}
		if converted.Type != wanted || !slices.Equal(converted.Shape, tables[t].Shape) || !inv.matchesSource(t, converted) {
			return nil, inv.rebuild(fmt.Errorf("%s was not made from %s as it is now", converted.Path, tables[t].Path), "--feature_dtype",
				wanted.String())
		}
		tables[t] = converted
	}
	return tables, nil
}

// WriteFeatures has convert write one node type's features to path, as an .npy file of the type t, and
// then writes its manifest. It does nothing if that table is up to date, or is sparse. Only fp8 needs a scale.
func (inv *Inventory) WriteFeatures(nodeType int, t dtype.Type, convert func(source array.Array, path string) (scale float32, err error)) error {
	typeName, source := inv.Schema.Types[nodeType].Name, inv.tables[nodeType]
	name, itsManifest := convertedFeatures(typeName, t)
	if source.Sparse != nil || inv.isConverted(nodeType, t) {
		return nil
	}
	m := manifest.Manifest[featuresDetails]{Format: featuresFormat, Version: featuresVersion, Details: featuresDetails{t.String(), 1}}
	var err error
	if m.Sources, err = manifest.Identify(inv.Root, inv.nameOf(source)); err != nil {
		return err
	}
	scale, err := convert(source, inv.path(name))
	if err != nil {
		return err
	}
	if t == dtype.Float8 {
		m.Details.Scale = scale
	}
	if m.Files, err = manifest.Identify(inv.Root, name); err != nil {
		return err
	}
	return manifest.Write(inv.path(itsManifest), m)
}

// isConverted reports whether our copy of a table is up to date. It leaves the copy unmapped, as it may be replaced next.
func (inv *Inventory) isConverted(nodeType int, t dtype.Type) bool {
	name, _ := convertedFeatures(inv.Schema.Types[nodeType].Name, t)
	scale, err := inv.checkConverted(inv.Schema.Types[nodeType].Name, t)
	if err != nil {
		return false
	}
	converted, err := npy.Open(inv.path(name))
	if err != nil {
		return false
	}
	defer converted.Close()
	converted.Type, converted.Scale = t, scale
	return slices.Equal(converted.Shape, inv.tables[nodeType].Shape) && inv.matchesSource(nodeType, converted)
}
