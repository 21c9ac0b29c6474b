package predict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/prepare/schema"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/rundir"
)

// allFeatures stands for the column of features that did not come from a table's columns.
const allFeatures = "(all features)"

// input is a column or a relation.
type input struct {
	rundir.Importance
	// nodeType and features are a column's. Nil stands for all the type's features.
	nodeType int
	features []int32
	// relations are a relation's directions.
	relations []int
}

func inputsOf(m *Model) ([]input, error) {
	tables := &schema.Schema{}
	if encoders := m.Encoders(); encoders != nil {
		var err error
		if tables, err = schema.Parse(encoders); err != nil {
			return nil, fmt.Errorf("the record of encoders %w", err)
		}
	}
	return slices.Concat(columnsOf(m.Data.Schema, tables), relationsOf(m.Data, tables)), nil
}

func columnsOf(shape graph.Schema, tables *schema.Schema) (inputs []input) {
	for t, nodeType := range shape.Types {
		origins := tables.Origins(nodeType.Name)
		if dense, sparse := tables.Widths(nodeType.Name); dense+sparse != nodeType.Width {
			origins = []schema.Origin{{Column: allFeatures}}
		}
		for _, origin := range origins {
			inputs = append(inputs, input{Importance: rundir.Importance{Table: nodeType.Name, Column: origin.Column}, nodeType: t, features: origin.Features})
		}
	}
	return inputs
}

// relationsOf names a relation by its column of keys if it has one, and else by its table of edges.
func relationsOf(data *load.Data, tables *schema.Schema) (inputs []input) {
	if tables.SelfLoops {
		return nil
	}
	for _, stored := range data.StoredRelations() {
		src, dst := data.Schema.Types[stored.Src].Name, data.Schema.Types[stored.Dst].Name
		name := strings.TrimSuffix(strings.TrimPrefix(stored.Name, src+"__"), "__"+dst)
		in := input{Importance: rundir.Importance{Table: stored.Name, Column: name, Relation: stored.Name}, relations: []int{stored.Forward}}
		if stored.Reverse >= 0 && !stored.IsSymmetric() {
			in.relations = append(in.relations, stored.Reverse)
		}
		if table := tables.Tables[src]; table != nil {
			if at := slices.IndexFunc(table.Links, func(l schema.Link) bool { return l.To == dst && l.Relation == name }); at >= 0 {
				in.Table, in.Column = src, table.Links[at].Column
			}
		}
		inputs = append(inputs, in)
	}
	return inputs
}
