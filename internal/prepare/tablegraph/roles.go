package tablegraph

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/prepare/schema"
)

var (
	// These are Neo4j's, Neptune's and APOC's.
	databaseID = regexp.MustCompile(`^(:id ?(\(.*\))?(\{.*\})?|~id|_id)$`)
	propertyID = regexp.MustCompile(`:id ?(\(.*\))?(\{.*\})?( ?\(.*\))?$`)
	// databaseColumn is one that is no property of a node.
	databaseColumn = regexp.MustCompile(`^(:label|~label|_labels|.*:ignore)$`)
)

// namesType reports whether a column is named after a type's id, as customer_id and customerId are after customers.
func namesType(column, typeName string) bool {
	if !strings.HasSuffix(column, "id") {
		return false
	}
	bare, name := withoutGaps(schema.BareName(column)), withoutGaps(schema.Key(typeName))
	return bare != "" && (name == bare || name == bare+"s" || name == bare+"es" || name == strings.TrimSuffix(bare, "y")+"ies")
}

var gaps = strings.NewReplacer("_", "", " ", "", "-", "", ".", "")

func withoutGaps(name string) string { return gaps.Replace(name) }

// findID goes by the column names. An id by position is given up later if its cells are no ids.
func (b *builder) findID(t *nodeTable) {
	name := t.of.name
	if b.Like != nil {
		if t.id, t.stored = -1, b.Like.Tables[name]; t.stored.ID != nil {
			if t.id = t.find(is(*t.stored.ID)); t.id < 0 { // the new table calls it otherwise
				t.id = max(namedID(t, func(string) bool { return true }), t.columns[0])
				if slices.Contains(b.storedColumns(t), t.keys[t.id]) {
					t.id = -1
				} else {
					t.stored.ID = &t.keys[t.id]
				}
			}
		}
		return
	}
	if t.id = t.find(func(column string) bool { return b.Choices.of(name, column).Kind == idKind }); t.id >= 0 {
		return
	}
	if t.id = namedID(t, func(column string) bool { return b.Choices.of(name, column).Kind == "" }); t.id >= 0 {
		return
	}
	first := t.keys[t.columns[0]]
	hasUse := b.isSupervision(first) || b.Choices.of(name, first).Kind != "" || b.Times.names(t.file, first) ||
		b.Links[first] != "" && b.Links[first] != name
	if !hasUse || b.isInEdges(name) {
		t.id, t.idByPosition = t.columns[0], true
	}
}

// storedColumns names those that a table of --like has another use for than the id.
func (b *builder) storedColumns(t *nodeTable) []string {
	names := []string{schema.Key(b.schema.Label)}
	for _, c := range t.stored.Columns {
		names = append(names, c.Name)
	}
	for _, l := range t.stored.Links {
		names = append(names, l.Column)
	}
	return names
}

// namedID returns the column, of those that are free, whose name best marks the id, or -1.
func namedID(t *nodeTable, isFree func(column string) bool) int {
	name := schema.Key(t.of.name)
	for _, marks := range []func(string) bool{
		databaseID.MatchString, is("id"), is(name + "_id"), propertyID.MatchString, is("node_id"),
		func(column string) bool { return namesType(column, name) },
	} {
		if at := t.find(func(column string) bool { return marks(column) && isFree(column) }); at >= 0 {
			return at
		}
	}
	return -1
}

func (b *builder) isInEdges(typeName string) bool {
	return slices.ContainsFunc(b.folder.Edges, func(f File) bool { return f.Names[0] == typeName || f.Names[2] == typeName })
}

// isNamed reports whether edges or the user's links refer to a type's ids.
func (b *builder) isNamed(typeName string) bool {
	return b.isInEdges(typeName) || slices.ContainsFunc(b.tables, func(t *nodeTable) bool {
		return slices.ContainsFunc(t.stored.Links, func(l schema.Link) bool { return l.To == typeName })
	})
}

// linkedType is the type that the user says a column's keys lead to, if any.
func (b *builder) linkedType(t *nodeTable, at int) string {
	return cmp.Or(b.Choices.of(t.of.name, t.keys[at]).to, b.Links[t.keys[at]])
}

// relationName keeps the digits, so that team1 and team2 are two relations.
func relationName(column string) string {
	name := folderName(column, "has")
	if strings.HasPrefix(name, "rev_") || strings.HasPrefix(name, "fwd_") { // which would pass for derived relations
		return folderName("has_"+name, "has")
	}
	return name
}

// assignRoles finds the label, the split, the time and the user's links.
func (b *builder) assignRoles(t *nodeTable) error {
	t.label, t.time, t.split, t.others = -1, -1, noSplit, nil
	if b.Like != nil {
		return b.assignStoredRoles(t)
	}
	t.stored = &schema.Table{}
	if b.schema.Tables[t.of.name] = t.stored; t.id >= 0 {
		t.stored.ID = &t.keys[t.id]
	}
	seen := map[string]bool{}
	for _, at := range t.columns {
		name := t.keys[at]
		number, notNumber := strconv.ParseFloat(name, 64)
		choice := b.Choices.of(t.of.name, name)
		isLabel := name == schema.Key(b.schema.Label)
		switch to := b.linkedType(t, at); {
		case seen[name], notNumber == nil && math.Mod(number, 1) > 0:
			const remedy = "begin the file with a header row that gives each column a name of its own"
			return fmt.Errorf("%s: %.40q cannot name a column; %s", t.Where, t.name(at), remedy)
		case at == t.id, at == 0 && name == "": // pandas' row numbers
		case isLabel && t.of != b.target && b.AsIs:
			b.say("%s: %.40q is left out, as the labels are those of %s", t.file.base(), t.name(at), b.target.name)
		case isLabel && t.of == b.target, b.maskOf(name) != noSet, name == splitName && t.of == b.target && choice.Kind == "":
			b.assignSupervision(t, at)
		case to != "":
			t.stored.Links = append(t.stored.Links, schema.Link{Column: name, To: to, Relation: cmp.Or(choice.relation, relationName(name))})
			t.isLenient[name] = choice.to != ""
		default:
			t.others = append(t.others, at)
		}
		if seen[name] = true; b.Times.names(t.file, name) {
			if t.time >= 0 {
				return twoTimes(t.input, t.time, at)
			}
			t.time = at
		}
	}
	return nil
}

func (b *builder) isSupervision(column string) bool {
	return column == schema.Key(b.schema.Label) || column == splitName || b.maskOf(column) != noSet
}

// assignSupervision takes a column that isSupervision. Only the target's are read.
func (b *builder) assignSupervision(t *nodeTable, at int) {
	switch name := t.keys[at]; {
	case t.of != b.target:
		b.say("%s: %.40q is left out, as the labels and the split are those of %s", t.file.base(), t.name(at), b.target.name)
	case name == schema.Key(b.schema.Label):
		t.label = at
	case b.maskOf(name) != noSet:
		t.split.masks[b.maskOf(name)] = at
	default:
		t.split.named = at
	}
}
