package tablegraph

import (
	"context"
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// mostEdgeTypes bounds the types in one table, which is scanned once for each.
const mostEdgeTypes = 64

// isEdgeType knows the column in which Neo4j and Neptune export an edge's type.
func isEdgeType(key string) bool { return key == ":type" || key == "_type" || key == "~label" }

// edgeTypes lists the types of a table's edges, which then name its relations. It is nil if the table is one relation.
func (b *builder) edgeTypes(ctx context.Context, in *input) (types []string, err error) {
	var known []string
	if stored := b.schema.Edges[in.file.Name()]; stored != nil && b.Like != nil {
		known = stored.Types
	}
	column := in.find(isEdgeType)
	if column < 0 && known != nil {
		return nil, fmt.Errorf("%s lacks the column, such as :TYPE, that gave the run's edges their types", in.Path)
	} else if column < 0 {
		return nil, nil
	}
	const remedy = "or give the column to --skip_columns to make the table one relation"
	var unnamed error
	err = table.Scan(ctx, in.Source, []int{column}, nil, func(batch *table.Batch, spelled *table.Column) error {
		cells := batch.Columns[0].AsText(spelled)
		for row := range batch.Rows {
			if slices.Contains(types, string(cells.Text(row))) {
				continue
			}
			value := string(cells.Text(row))
			where := fmt.Sprintf("%s: the type %.40q in the column %.40q", batch.Where(row), value, in.name(column))
			switch types = append(types, value); {
			case b.Like != nil && !slices.Contains(known, value) && (known != nil || len(types) > 1):
				return fmt.Errorf("%s is no relation of the run; remove such edges", where)
			case len(types) > mostEdgeTypes:
				return fmt.Errorf("%s is one more than the limit of %d; save the types as several tables, %s", where, mostEdgeTypes, remedy)
			case unnamed == nil && (cells.Blank(row) || folderName(value, "") == ""):
				unnamed = fmt.Errorf("%s cannot name a relation; use up to 80 letters and digits, %s", where, remedy)
			}
		}
		return nil
	})
	if err != nil || b.Like != nil || len(types) < 2 {
		return known, err
	}
	slices.Sort(types)
	b.schema.Edges[in.file.Name()] = &schema.Edges{Types: types}
	return types, unnamed
}

// omitOtherTypes leaves the rows of other types to their own scans.
func (s *edgeScan) omitOtherTypes(batch *table.Batch, w *edgeBatch) {
	types := batch.Columns[len(s.scanned)-1].AsText(&w.spelledTypes)
	isOther := func(row int) bool { return string(types.Text(row)) != s.only }
	w.missing = slices.DeleteFunc(w.missing, isOther)
	for row := range batch.Rows {
		if isOther(row) {
			w.omitted = append(w.omitted, row)
		}
	}
	slices.Sort(w.omitted)
	w.omitted = slices.Compact(w.omitted)
}
