package ids

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/format/table"
)

func TestAnIndexNumbersIDsAsAMapWould(t *testing.T) {
	cells := rapid.SliceOfN(rapid.StringMatching(`(\d{1,3}(\.0)?|[ab]{1,6})?`), 0, 3*groupSize)
	rapid.Check(t, func(r *rapid.T) {
		var x Index
		want := map[string]int32{"": Absent}
		for range 2 {
			x.Expect(rapid.IntRange(-1, 1000).Draw(r, "expected"), 1<<14)
			var column table.Column
			ids := cells.Draw(r, "ids")
			for _, id := range ids {
				column.AddText([]byte(id))
			}
			for row, found := range x.FindColumn(&column, nil) {
				if number, known := want[strings.TrimSuffix(ids[row], ".0")]; known && found != number || !known && found != Absent {
					r.Fatalf("%q is found as %d", ids[row], found)
				}
			}
			for row, number := range x.AddColumn(&column, rapid.Bool().Draw(r, "keep spelling"), nil) {
				key := strings.TrimSuffix(ids[row], ".0")
				if _, known := want[key]; !known {
					want[key] = int32(len(want) - 1)
				}
				if number != want[key] || x.Find([]byte(key)) != number || number != Absent && string(table.Key(x.ID(int(number)))) != key {
					r.Fatalf("%q is added as %d, not %d", ids[row], number, want[key])
				}
			}
		}
	})
}
