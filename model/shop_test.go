package model_test

import (
	"encoding/csv"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/model"
	"github.com/rgat/rgat/train"
)

// shop is a kind of graph about sales, and the way to train on it.
type shop struct {
	name  string
	sales int
	// colours is the number of values of a category. Many make the features sparse.
	colours int
	task    string
	// isLone has one table without links. isSampled keeps the nodes' numbers, which the draws depend on.
	isLone, isDated, isSampled bool
	// inherits takes a sale's time from its seller. isNumbered has no ids.
	inherits, isNumbered bool
	missingFeatures      string
	// flags are those of train, as name=value.
	flags string
}

// tables returns those before, the new rows, and the tables with both. Some new rows replace old ones,
// some new edges are there already, and some keys name no row.
func (s shop) tables(random *rand.Rand) (old, fresh, all model.Rows) {
	old, fresh, all = model.Rows{}, model.Rows{}, model.Rows{}
	const sellers, newSellers, newSales = 12, 3, 9
	date := func(row model.Row) model.Row {
		if s.isDated {
			row["date"] = time.Date(2020, 1, 1+random.IntN(200), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		}
		return row
	}
	fill := func(table string, stored, added int, row func(i, more int) model.Row) {
		for i := range stored + added {
			now := row(i, 0)
			if i < stored {
				old[table] = append(old[table], now)
			}
			if i >= stored || !s.isSampled && random.IntN(stored) < 3 {
				now = row(i, 1)
				fresh[table] = append(fresh[table], now)
			}
			all[table] = append(all[table], now)
		}
	}
	fill("sale", s.sales, newSales, func(i, more int) model.Row {
		x := random.IntN(1000)
		row := model.Row{"id": fmt.Sprint("s", i), "x": float64(x) / 8, "colour": fmt.Sprint("c", random.IntN(s.colours+more))}
		row["label"] = map[string]any{
			"classes": []string{"a", "b", "c"}[x%3], "regression": float64(x) / 4, "multilabel": []string{"a|b", "b", "c|a"}[x%3],
		}[s.task]
		if !s.isLone {
			row["seller"], row["town"] = fmt.Sprint("p", random.IntN(sellers+more*(newSellers+2))), fmt.Sprint("t", random.IntN(7+2*more))
		}
		if s.isNumbered {
			delete(row, "id")
		}
		if s.inherits {
			row["seller"] = fmt.Sprint("p", random.IntN(sellers+more*newSellers))
			return row
		}
		return date(row)
	})
	if s.isLone {
		return old, fresh, all
	}
	fill("seller", sellers, newSellers, func(i, _ int) model.Row {
		return date(model.Row{"id": fmt.Sprint("p", i), "rating": float64(random.IntN(100)) / 8})
	})
	sale := func(more int) string {
		if more > 0 && random.IntN(2) == 0 {
			return fmt.Sprint("s", s.sales+random.IntN(newSales))
		}
		return fmt.Sprint("s", random.IntN(s.sales))
	}
	for _, table := range []string{"sale__follows__sale", "sale__has__tag"} {
		seen := map[string]bool{}
		for i := range 2*s.sales + 30 {
			more := min(1, i/(2*s.sales))
			edge := model.Row{"src": sale(more), "dst": sale(more)}
			if i%20 == 0 {
				edge["dst"] = edge["src"]
			}
			if table == "sale__has__tag" {
				edge = date(model.Row{"src": sale(more), "dst": fmt.Sprint("g", random.IntN(20+5*more))})
			}
			if seen[fmt.Sprint(edge)] {
				continue
			}
			if seen[fmt.Sprint(edge)], all[table] = true, append(all[table], edge); more == 0 {
				old[table] = append(old[table], edge)
			}
			if more > 0 || i%50 == 0 {
				fresh[table] = append(fresh[table], edge)
			}
		}
	}
	return old, fresh, all
}

func writeTables(t *testing.T, tables model.Rows) (folder string) {
	folder = t.TempDir()
	for name, rows := range tables {
		var text strings.Builder
		lines := [][]string{slices.Sorted(maps.Keys(rows[0]))}
		for _, row := range rows {
			var cells []string
			for _, column := range lines[0] {
				cells = append(cells, fmt.Sprint(row[column]))
			}
			lines = append(lines, cells)
		}
		testkit.Check(t, csv.NewWriter(&text).WriteAll(lines))
		testkit.Check(t, os.WriteFile(filepath.Join(folder, name+".csv"), []byte(text.String()), 0o666))
	}
	return folder
}

// train returns a short run on the tables, whose data set is "old".
func (s shop) train(t *testing.T, tables model.Rows) train.Options {
	o := train.DefaultOptions()
	o.Path, o.DatasetSize, o.OutDir, o.CPUMode, o.Threads = t.TempDir(), "old", filepath.Join(t.TempDir(), "run"), true, 1
	imported := data.ImportOptions{
		SrcPath: writeTables(t, tables), Path: o.Path, DatasetSize: "old", Task: s.task, MissingFeatures: s.missingFeatures, Threads: 1,
	}
	if !s.isLone {
		imported.LinkColumns = []string{"seller=seller", "town=town"}
	}
	if s.isDated {
		imported.TimeColumns = []string{"sale.date", "seller.date", "sale__has__tag.date"}
	}
	if s.inherits {
		imported.TimeColumns = imported.TimeColumns[1:]
	}
	testkit.Check(t, data.Import(t.Context(), imported))
	if !s.isDated {
		testkit.Check(t, data.SplitSeeds(t.Context(), data.SplitSeedsOptions{Path: o.Path, DatasetSize: "old", ValidationFrac: 0.2}))
	}
	for flag := range strings.FieldsSeq("model=rgat hidden_channels=8 num_heads=2 fan_out=2,2 self_connection=true directed=false neighbour_counts=false " +
		"dropout=0 weight_decay=0 l2_penalty=0 learning_rate=0.01 train_batch_size=512 val_batch_size=8 epochs=1 " + s.flags) {
		name, value, _ := strings.Cut(flag, "=")
		testkit.Check(t, o.Set(name, value))
	}
	testkit.Must(train.Run(t.Context(), o))
	return o
}
