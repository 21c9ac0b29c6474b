package schema_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/sparse"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/schema"
	"github.com/rgat/rgat/internal/testkit"
)

// importItems returns the data set's folder, and its rows as JSON objects.
func importItems(t *testing.T, rows, threads int, dense bool) (root string, objects []json.RawMessage) {
	random, text := rand.New(rand.NewPCG(3, 4)), new(strings.Builder)
	text.WriteString("id,city,price,tags,shop,day,label\n")
	for i := range rows {
		city, price, shop := fmt.Sprint("city ", random.IntN(20)), fmt.Sprint(random.IntN(9000), ".25"), fmt.Sprint("s", random.IntN(9))
		tags, day := []string{fmt.Sprint("t", random.IntN(rows/4)), fmt.Sprint("t", random.IntN(9))}, fmt.Sprintf("2024-03-%02d", 1+i%28)
		object := map[string]any{"ID": i, "city": city, "price": json.Number(price), "tags": tags, "shop": shop, "day": day, "label": i % 3}
		if i%11 == 0 {
			price, object["price"] = "", nil
		}
		fmt.Fprintf(text, "%d,%s,%s,%s,%s,%s,%d\n", i, city, price, strings.Join(tags, "|"), shop, day, i%3)
		objects = append(objects, testkit.Must(json.Marshal(object)))
	}
	o := data.ImportOptions{SrcPath: filepath.Join(t.TempDir(), "item.csv"), Path: t.TempDir(), DatasetSize: "mine", LinkColumns: []string{"shop"}, Threads: threads, Dense: dense}
	testkit.Overwrite(t, o.SrcPath, []byte(text.String()))
	testkit.Check(t, data.Import(t.Context(), o))
	return filepath.Join(o.Path, "mine", "processed"), objects
}

func rowOf(features array.Array, row int) []float32 {
	values := make([]float32, features.Shape[1])
	features.ReadFloat32(values, row)
	return values
}

func TestRowsInMemoryGetTheFeaturesThatWereStored(t *testing.T) {
	for rows, isSparse := range map[int]bool{40: false, 400: false, 5000: false, 6000: true} {
		root, objects := importItems(t, rows, 2, !isSparse)
		s := testkit.Must(schema.Read(root))
		stored, err := npy.Open(filepath.Join(root, "item", "node_feat.npy"))
		if isSparse {
			stored, err = sparse.Open(filepath.Join(root, "item", sparse.Folder))
		}
		testkit.Check(t, err)
		defer stored.Close()

		const first = 20
		source := testkit.Must(table.FromJSON("rows", objects[first:first+15]))
		reader := testkit.Must(s.Bind("item", source, schema.ReadAll))
		testkit.Check(t, table.Scan(t.Context(), source, reader.Columns, reader.Read, func(b *table.Batch, got *schema.Rows) error {
			for row := range b.Rows {
				node := first + b.First + row
				features := rowOf(got.Features.Array(), row)
				if !slices.Equal(features, rowOf(stored, node)) || string(got.IDs.Text(row)) != fmt.Sprint(node) || int(got.Labels.Classes[row]) != node%3 {
					t.Errorf("of %d rows, row %d differs from the stored one", rows, node)
				}
				if blank := slices.Index(s.Features["item"], "price (blank)"); (features[blank] == 1) != (node%11 == 0) {
					t.Errorf("of %d rows, row %d has %v as its mark of a blank price", rows, node, features[blank])
				}
			}
			return nil
		}))
		for _, origin := range s.Origins("item") {
			for _, feature := range origin.Features {
				if name := s.Features["item"][feature]; !strings.HasPrefix(name, origin.Column+" ") {
					t.Errorf("%q is said to come from %q", name, origin.Column)
				}
			}
		}
	}
}

func TestTheDataSetDoesNotDependOnTheThreads(t *testing.T) {
	const rows = 60_000 // in several batches
	one, _ := importItems(t, rows, 1, false)
	many, _ := importItems(t, rows, 5, false)
	for _, name := range []string{"encoders.json", "shop/node_ids.txt", "item__shop__shop/edge_index.npy", "item/node_feat_sparse/data.npy", "item/node_feat_sparse/indices.npy"} {
		if !slices.Equal(testkit.Must(os.ReadFile(filepath.Join(one, name))), testkit.Must(os.ReadFile(filepath.Join(many, name)))) {
			t.Errorf("%s differs", name)
		}
	}
}
