package naming

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/testkit"
)

func TestASetFindsItsNodesByIDAmongOtherRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		someIDs := rapid.SliceOfNDistinct(rapid.StringMatching("[a-c]{1,3}"), 1, 30, rapid.ID)
		before, after := Names{nodes: someIDs.Draw(t, "before")}, Names{nodes: someIDs.Draw(t, "after")}
		chosen := rapid.SliceOfDistinct(rapid.Int32Range(0, int32(len(before.nodes)-1)), rapid.ID).Draw(t, "chosen")
		var all, want []int32
		for number, id := range after.nodes {
			if all = append(all, int32(number)); slices.Contains(chosen, int32(slices.Index(before.nodes, id))) {
				want = append(want, int32(number))
			}
		}
		if got := testkit.Must(before.NewSet(chosen).Members(after, all)); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestASetFindsNodesWithoutIDsByNumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		someNodes := rapid.SliceOfDistinct(rapid.Int32Range(0, 300), rapid.ID)
		chosen, asked := someNodes.Draw(t, "chosen"), someNodes.Draw(t, "asked")
		want := slices.DeleteFunc(slices.Sorted(slices.Values(asked)), func(node int32) bool { return !slices.Contains(chosen, node) })
		if got := testkit.Must(Names{}.NewSet(chosen).Members(Names{}, asked)); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestASetTakesUnderFiveBytesForAnID(t *testing.T) {
	var names Names
	var nodes []int32
	for number := range int32(10_000) {
		names.nodes, nodes = append(names.nodes, fmt.Sprint("customer-", number)), append(nodes, number)
	}
	if set := names.NewSet(nodes); len(set.IDs)+len(set.Numbers) > 5*len(nodes) {
		t.Errorf("it takes %d and %d bytes", len(set.IDs), len(set.Numbers))
	}
}
