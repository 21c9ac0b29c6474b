package tablegraph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
)

const typedRoles = ":START_ID,:TYPE,:END_ID\n7,DIRECTS,m7\n007,acts in,Amélie\n,DIRECTS,m7\n7,acts in,m3\n"

func TestEachTypeOfEdgesIsARelation(t *testing.T) {
	const acts, directs = "actor__acts_in__movie/edge_index.npy", "actor__DIRECTS__movie/edge_index.npy"
	root, said := mustImport(t, with(files{roles: typedRoles}), data.ImportOptions{})
	requireContent(t, root, map[string]any{acts: []float32{0, 2, 1, 1}, directs: []float32{1, 0}})
	if strings.Count(said, "lacks an id") != 1 {
		t.Errorf("the row without an id is not named once in\n%s", said)
	}
	like := data.ImportOptions{Like: root, Alone: true}
	again, _ := mustImport(t, with(files{roles: ":START_ID,:TYPE,:END_ID\n007,DIRECTS,m3\n"}), like)
	requireContent(t, again, map[string]any{acts: []float32{}, directs: []float32{0, 1}})

	for want, c := range map[string]struct {
		table   string
		options data.ImportOptions
	}{
		`line 6: the type "WRITES" in the column ":TYPE" is no relation`: {typedRoles + "7,WRITES,m3\n", like},
		"lacks the column":        {cleanRoles, like},
		`line 6: the type ""`:     {table: typedRoles + "7,,m3\n"},
		"also gives the relation": {table: typedRoles + "7,acts-in,m3\n"},
	} {
		if _, err := importTables(t, with(files{roles: c.table}), c.options); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
