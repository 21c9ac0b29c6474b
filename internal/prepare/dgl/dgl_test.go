package dgl

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/testkit"
)

const sample = `{
"node_type": ["user", "film"], "num_nodes_per_type": [5, 3], "num_nodes_per_chunk": [[2, 3], [3, 0]],
"edge_type": ["user:likes:film"], "num_edges_per_type": [7], "num_edges_per_chunk": [[4, 3]],
"edges": {"user:likes:film": {"format": {"name": "csv"}, "data": ["edges/0.csv", "/elsewhere/1.csv"]}},
"node_data": {"film": {"feat": {"format": {"name": "numpy"}, "data": ["feat.npy"]}}}
}`

func parseEdited(old, replacement string) (*importer.Graph, error) {
	return parse(strings.NewReader(strings.ReplaceAll(sample, old, replacement)), "/chunks")
}

func TestMetadataAsItIsSaved(t *testing.T) {
	want := &importer.Graph{
		HasNamedData: true,
		Types: []importer.SourceType{
			{Name: "user", Count: 5, Data: map[string]importer.Matrix{}},
			{Name: "film", Count: 3, Data: map[string]importer.Matrix{
				"feat": {Name: `the node_data "feat" of film`, Format: "numpy", Delimiter: ",", Files: []string{"/chunks/feat.npy"}, Rows: 3,
					CountedIn: MetadataName},
			}},
		},
		Relations: []importer.SourceRelation{{Name: "likes", Src: 0, Dst: 1, Edges: importer.Matrix{
			Name: "the edges of user:likes:film", AreEdges: true, Format: "csv", Delimiter: ",",
			Files: []string{"/chunks/edges/0.csv", "/elsewhere/1.csv"}, Rows: 7, PerFile: []int{4, 3}, CountedIn: MetadataName,
		}}},
	}
	for _, edit := range [][2]string{
		{"{\n", "\ufeff{\n"}, {"\n", "\r\n"}, {"edges/0", `edges\\0`}, {`"csv"`, `"CSV"`},
		{"_per_type", "_ignored"}, {"nodes_per_chunk", "ignored"},
	} {
		if got, err := parseEdited(edit[0], edit[1]); !reflect.DeepEqual(got, want) {
			t.Errorf("with %q: %+v, %v", edit[1], got, err)
		}
	}
}

func TestFaultyMetadataIsRefusedWithTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{"[7],", "[7],,", "line 3 is not valid JSON"},
		{"[7]", `["7"]`, "line 3: num_edges_per_type cannot hold a JSON string"},
		{"[7]", "[8]", `gives "user:likes:film" 8, but num_edges_per_chunk adds up to 7`},
		{"[5, 3]", "[5]", "an entry for each of the 2 types of nodes"},
		{"num_nodes", "nodes", "num_nodes_per_type or num_nodes_per_chunk"},
		{"[2, 3]", "[2147483647, 3]", `nodes of "user" must be from 0 to 2147483647`},
		{"[2, 3]", "[-1, 6]", "must be from 0"},
		{"likes", "../../likes", "cannot name a folder"},
		{"user", "a__b", "cannot name a folder"},
		{"user", "film", "listed twice"},
		{`["user:likes:film"]`, `["user:rates:film"]`, "which edge_type does not list"},
		{":film", ":movie", "both ends from node_type"},
		{`{"film"`, `{"movie"`, `node_data has "movie"`},
		{"numpy", "hdf5", "csv, numpy or parquet"},
		{"[7]", strings.Repeat("[", 20_000), "exceeded max depth"},
	} {
		if _, err := parseEdited(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %.20q: %v", c[1], err)
		}
	}
}

func FuzzMetadata(f *testing.F) {
	f.Add(sample)
	f.Add(`{"node_type": ["a"], "edge_type": ["a:b:a"], "num_nodes_per_type": [1], "num_edges_per_chunk": [null], "edges": {"a:b:a": null}}`)
	f.Fuzz(func(t *testing.T, text string) {
		defer testkit.BoundAllocation(t, len(text))()
		g, err := parse(strings.NewReader(text), "/chunks")
		if err != nil {
			return
		}
		for _, r := range g.Relations {
			src, dst := g.Types[r.Src], g.Types[r.Dst]
			folder := src.Name + "__" + r.Name + "__" + dst.Name
			if folder != filepath.Base(folder) || len(strings.Split(folder, "__")) != 3 || min(src.Count, dst.Count, r.Edges.Rows) < 0 {
				t.Errorf("%q is accepted, with %d edges from %d to %d nodes", folder, r.Edges.Rows, src.Count, dst.Count)
			}
		}
	})
}
