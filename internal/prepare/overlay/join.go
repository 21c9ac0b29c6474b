package overlay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/ids"
)

// Graph is a stored graph with new rows. New nodes are numbered on from the stored ones, in the order of their rows.
type Graph struct {
	Schema graph.Schema
	// Edges are the stored lists with their patches. Timeline has the same, or is nil, as in the data set.
	Edges    []graph.CSC
	Timeline *graph.Timeline
	// Features has, by type, those that are new or have changed.
	Features []array.Replacement

	// Listed has the node of each new row of the target type. Scored is the same, or
	// if there is none, the nodes of that type that the new keys and edges name.
	Listed, Scored []int32
	// Warnings tell of keys that gave no edge, and of missing times.
	Warnings []string

	base  *Base
	types []joinedType
	// edits are by stored relation.
	edits [][]edit
	// changes has the edits by stored relation and end, and then by the node at that end.
	changes map[[2]int]map[int32][]edit
}

type joinedType struct {
	*Nodes
	// nodes has the node of each of the IDs, or ids.Absent.
	nodes []int32
	// added has the ids of the nodes that are new, and replaced the stored nodes that have a new row.
	added    ids.Index
	replaced []int32
	// times has those that are new or have changed.
	times map[int32]int64
}

// edge is one of a stored relation, with its own time.
type edge struct {
	ends [2]int32
	time int64
}

// edit adds so many copies of an edge, or removes them if the count is negative.
type edit struct {
	edge
	count int
}

// Join lays rows over the graph. A known id replaces its row, and with it the edges that its keys gave. An edge that is
// already there is not added again. A key that no table lists gives no edge, unless its type has no table: it is then a new node.
func (b *Base) Join(ctx context.Context, rows *Rows) (*Graph, error) {
	g := &Graph{
		Schema: graph.Schema{Types: slices.Clone(b.data.Schema.Types), Relations: b.data.Schema.Relations}, Features: make([]array.Replacement, len(b.types)),
		base: b, types: make([]joinedType, len(b.types)), edits: make([][]edit, len(b.relations)), changes: map[[2]int]map[int32][]edit{},
	}
	for _, step := range []func(*Rows) error{g.findNodes, g.editEdges, g.findTimes, g.findFeatures} {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if err := step(rows); err != nil {
			return nil, err
		}
	}
	g.patchRelations()
	target := &g.types[b.data.Target]
	if g.Listed, g.Scored = target.nodes[:target.Listed], target.nodes[:target.Listed]; target.Listed == 0 {
		g.Scored = slices.DeleteFunc(slices.Clone(target.nodes), func(node int32) bool { return node == ids.Absent })
	}
	return g, nil
}

func (g *Graph) findNodes(rows *Rows) error {
	for t := range g.types {
		g.types[t].Nodes = &Nodes{}
	}
	for i := range rows.Types {
		t := g.base.typeIndex(rows.Types[i].Name)
		if t < 0 {
			return fmt.Errorf("the run's graph has no node type %.80q", rows.Types[i].Name)
		}
		stored, own := &g.base.types[t], &g.types[t]
		own.Nodes = &rows.Types[i]
		if len(own.IDs) > graph.MaxNodes-stored.Count {
			return fmt.Errorf("%s would have more than %d nodes, which is the limit", own.Name, graph.MaxNodes)
		}
		var unknown []string
		for row, id := range own.IDs {
			node := stored.ids.Find([]byte(id))
			if node == ids.Absent {
				if err := encode.CheckCode(id, stored.ids.Has); err != nil {
					return fmt.Errorf("the %s %w", own.Name, err)
				}
			}
			switch isListed := row < own.Listed; {
			case node != ids.Absent && isListed && stored.table != nil && stored.table.ID == nil:
				return fmt.Errorf("the rows of %s have no ids, and the stored ones have grown since these were numbered; import them again", own.Name)
			case node != ids.Absent && isListed:
				own.replaced = append(own.replaced, node)
			case node == ids.Absent && (isListed || stored.table == nil):
				node, _ = own.added.Add([]byte(id))
				node += int32(stored.Count)
			case node == ids.Absent && !table.IsBlank([]byte(id)):
				if err := encode.CheckCode(id, own.added.Has); err != nil {
					return fmt.Errorf("the %s %w", own.Name, err)
				}
				unknown = append(unknown, id)
			}
			own.nodes = append(own.nodes, node)
		}
		g.Schema.Types[t].Count += own.added.Len()
		if unknown != nil {
			g.Warnings = append(g.Warnings, fmt.Sprintf("neither the run's data nor the new rows have the %s %.40q, so it gets no edge; there %s in all",
				own.Name, unknown[0], counted(len(unknown), "is %s such id", "are %s such ids")))
		}
	}
	return nil
}

func counted(n int, one, many string) string {
	return fmt.Sprintf(english.PluralWord(n, one, many), humanize.Comma(int64(n)))
}

func (g *Graph) editEdges(rows *Rows) error {
	for _, given := range rows.Relations {
		r := g.base.relationIndex(given.Name)
		if r < 0 {
			return fmt.Errorf("the run's graph has no relation %.200q", given.Name)
		}
		stored, count := &g.base.relations[r], len(given.Pairs)/2
		if stored.HasTimes && len(given.Times) != count {
			return fmt.Errorf("the new edges of %s have no times, and the run's have", given.Name)
		}
		for i := range count {
			e := edge{time: graph.NoTime}
			for end := range e.ends {
				e.ends[end] = g.types[stored.typeAt(end)].nodes[given.Pairs[2*i+end]]
			}
			if stored.HasTimes {
				e.time = given.Times[i]
			}
			if !slices.Contains(e.ends[:], ids.Absent) {
				g.edits[r] = append(g.edits[r], edit{e, 1})
			}
		}
	}
	for r := range g.edits {
		switch stored := &g.base.relations[r]; {
		case g.base.Tables.SelfLoops:
			for node := g.base.types[stored.Src].Count; node < g.Schema.Types[stored.Src].Count; node++ {
				g.edits[r] = append(g.edits[r], edit{edge{[2]int32{int32(node), int32(node)}, graph.NoTime}, 1})
			}
		case stored.isLink:
			for _, node := range g.types[stored.Src].replaced {
				for e := range edgesAt(&stored.lists[source], source, node) {
					g.edits[r] = append(g.edits[r], edit{e, -1})
				}
			}
			g.edits[r] = net(g.edits[r])
		default:
			g.edits[r] = stored.withoutKnown(net(g.edits[r]))
		}
	}
	return nil
}

// withoutKnown takes the stored copies off edits that add edges, and that net has sorted.
func (r *baseRelation) withoutKnown(edits []edit) []edit {
	for rest := edits; len(rest) > 0; {
		dst, count := rest[0].ends[destination], 0
		var bySource int64
		for ; count < len(rest) && rest[count].ends[destination] == dst; count++ {
			bySource += degree(&r.lists[source].CSC, rest[count].ends[source])
		}
		group := rest[:count]
		if rest = rest[count:]; bySource >= degree(&r.lists[destination].CSC, dst) {
			for e := range edgesAt(&r.lists[destination], destination, dst) {
				if at, found := slices.BinarySearchFunc(group, edit{edge: e}, compareEdits); found {
					group[at].count--
				}
			}
			continue
		}
		for i := range group { // the destination may be a hub, so the sources' lists are searched
			for e := range edgesAt(&r.lists[source], source, group[i].ends[source]) {
				if e == group[i].edge {
					group[i].count--
				}
			}
		}
	}
	return slices.DeleteFunc(edits, func(e edit) bool { return e.count <= 0 })
}

// AddedTargets lists the ids of the target type's new nodes.
func (g *Graph) AddedTargets() []string {
	added := make([]string, g.types[g.base.data.Target].added.Len())
	for i := range added {
		added[i] = string(g.types[g.base.data.Target].added.ID(i))
	}
	return added
}

// TargetID returns the id of a node of the target type.
func (g *Graph) TargetID(node int32) string {
	t := g.base.data.Target
	if stored := &g.base.types[t]; int(node) < stored.Count {
		return string(stored.ids.ID(int(node)))
	}
	return string(g.types[t].added.ID(int(node) - g.base.types[t].Count))
}

// FindTarget is the inverse of TargetID.
func (g *Graph) FindTarget(id string) (node int32, found bool) {
	t := g.base.data.Target
	if node = g.types[t].added.Find([]byte(id)); node != ids.Absent {
		return node + int32(g.base.types[t].Count), true
	}
	node = g.base.types[t].ids.Find([]byte(id))
	return node, node != ids.Absent
}

// Summary says in a sentence what the rows have changed.
func (g *Graph) Summary() string {
	var added, replaced, removed []string
	note := func(list *[]string, count int, what, of string) {
		if count > 0 {
			*list = append(*list, counted(count, "%s "+what, "%s "+what+"s")+of)
		}
	}
	for t := range g.types {
		note(&added, g.types[t].added.Len(), "node", " of "+g.Schema.Types[t].Name)
		note(&replaced, len(g.types[t].replaced), "row", " of "+g.Schema.Types[t].Name)
	}
	var gained, lost int
	for _, e := range slices.Concat(g.edits...) {
		gained, lost = gained+max(e.count, 0), lost+max(-e.count, 0)
	}
	if !g.base.Tables.SelfLoops {
		note(&added, gained, "edge", "")
		note(&removed, lost, "edge", "")
	}
	var parts []string
	for i, list := range [][]string{added, replaced, removed} {
		if list != nil {
			parts = append(parts, []string{"add ", "replace ", "remove "}[i]+english.WordSeries(list, "and"))
		}
	}
	return "The new rows " + cmp.Or(strings.Join(parts, "; they "), "change nothing") + "."
}
