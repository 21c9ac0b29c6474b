package predict_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

// tables has the rows of each file, with its column names first.
type tables map[string][][]string

// shop has sales whose label follows from their size, their colour and their seller's skill.
func shop(sales, colours int) tables {
	random := rand.New(rand.NewPCG(2, 8))
	all := tables{
		"sale":             {{"id", "size", "colour", "noise", "seller", "day", "split", "label"}},
		"seller":           {{"id", "skill", "age"}},
		"sale__near__sale": {{"src", "dst"}},
	}
	const sellers = 20
	for i := range sellers {
		all["seller"] = append(all["seller"], strings.Fields(fmt.Sprintf("v%d %d.5 %.2f", i, i%4, random.Float64())))
	}
	for i := range sales {
		size, colour, seller := random.Float64(), random.IntN(colours), random.IntN(sellers)
		label := size+float64(colour%2)+float64(seller%4)/3+random.Float64()/4 > 1.6
		all["sale"] = append(all["sale"], strings.Fields(fmt.Sprintf("s%d %.3f c%d %.3f v%d 2020-%02d-%02d %s %t",
			i, size, colour, random.Float64(), seller, 1+random.IntN(12), 1+random.IntN(28), []string{"train", "train", "val"}[i%3], label)))
		all["sale__near__sale"] = append(all["sale__near__sale"], []string{fmt.Sprint("s", i), fmt.Sprint("s", (i+1)%sales)})
	}
	return all
}

func (all tables) importAs(t *testing.T, o data.ImportOptions) {
	o.SrcPath = t.TempDir()
	for name, rows := range all {
		var text strings.Builder
		for _, row := range rows {
			fmt.Fprintln(&text, strings.Join(row, ","))
		}
		testkit.Check(t, os.WriteFile(filepath.Join(o.SrcPath, name+".csv"), []byte(text.String()), 0o666))
	}
	testkit.Check(t, data.Import(t.Context(), o))
}

// change does to the tables what the measurement of an importance should amount to.
func (all tables) change(i train.Importance, seed int64) {
	rows := all[i.Table][1:]
	column, key := slices.Index(all[i.Table][0], i.Column), philox.New(seed, philox.Explain, 0, slices.Index([]string{"sale", "seller"}, i.Table))
	if column < 0 {
		all[i.Table] = all[i.Table][:1]
		return
	}
	cells := make([]string, len(rows))
	for row := 0; row < len(rows) && i.Relation == ""; row++ {
		cells[row] = rows[key.Permute(row, len(rows))][column]
	}
	for row := range rows {
		rows[row][column] = cells[row]
	}
}

// options are those of a short run, with flags such as "epochs=3".
func options(t *testing.T, flags string) train.Options {
	o := train.DefaultOptions()
	o.Path, o.DatasetSize, o.OutDir, o.CPUMode, o.Threads = t.TempDir(), "tables", t.TempDir(), true, 1
	for flag := range strings.FieldsSeq("model=rgat self_connection=true train_batch_size=64 learning_rate=0.02 " + flags) {
		name, value, _ := strings.Cut(flag, "=")
		testkit.Check(t, o.Set(name, value))
	}
	return o
}

func TestADropIsThatOfImportingTheChangedTables(t *testing.T) {
	for name, c := range map[string]struct {
		sales, colours int
		time, flags    string
	}{
		"dense":    {300, 6, "none", "neighbour_counts=true"},
		"sparse":   {9000, 900, "none", "neighbour_counts=true"},
		"directed": {300, 6, "none", "directed=true feature_dtype=fp16"},
		"sampled":  {300, 6, "none", "auto=false graph_rules=inference"}, // whose self-loops do not depend on the edges
		"dated":    {300, 6, "sale.day", "neighbour_counts=true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := options(t, "hidden_channels=8 num_layers=2 fan_out=3,3 epochs=3 metric=log_loss "+c.flags)
			shop(c.sales, c.colours).importAs(t, data.ImportOptions{Path: o.Path, DatasetSize: o.DatasetSize, LinkColumns: []string{"seller=seller"}, TimeColumns: []string{c.time}})
			if _, err := os.Stat(filepath.Join(o.Path, o.DatasetSize, "processed", "sale", "node_feat.npy")); (err != nil) != (name == "sparse") {
				t.Fatalf("the features are stored in the wrong form: %v", err)
			}
			testkit.Must(train.Run(t.Context(), o))
			use := train.EvaluateOptions{Options: train.DefaultOptions(), Run: o.OutDir}
			got := testkit.Must(train.Explain(t.Context(), train.ExplainOptions{EvaluateOptions: use, Repeats: 1}))
			if len(got.Importances) != 8 || got.Importances[0].Drop < 0.01 {
				t.Fatalf("got %+v, want 6 columns and 2 relations", got.Importances)
			}
			for rank, importance := range got.Importances {
				if importance.Table+"."+importance.Column == c.time {
					continue // only its features are shuffled, not what a row may see
				}
				changed := shop(c.sales, c.colours)
				changed.change(importance, o.RandomSeed)
				use.DatasetSize = fmt.Sprint("changed", rank)
				changed.importAs(t, data.ImportOptions{Path: o.Path, DatasetSize: use.DatasetSize, Like: o.OutDir, Alone: true})
				want := *testkit.Must(train.Evaluate(t.Context(), use)).LogLoss - got.Score
				if math.Abs(importance.Drop-want) > 1e-6 || importance.Drop > got.Importances[max(0, rank-1)].Drop {
					t.Errorf("at rank %d got %+v, want the drop %v", rank, importance, want)
				}
			}
		})
	}
}

func TestAPlantedLeakRanksFirstOnFormula1(t *testing.T) {
	folder, random := filepath.Join(testkit.RealGraph(t, "f1"), "f1"), rand.New(rand.NewPCG(1, 1))
	var task strings.Builder
	for i, line := range strings.Fields(string(testkit.Must(os.ReadFile(filepath.Join(folder, "tasks", "top3.csv"))))) {
		leak := "bonus"
		if label := strings.Split(line, ",")[2]; i > 0 {
			leak = fmt.Sprintf("%.3f", testkit.Must(strconv.ParseFloat(label, 64))+0.3*random.NormFloat64())
		}
		fmt.Fprintf(&task, "%s,%s\n", line, leak)
	}
	testkit.Check(t, os.WriteFile(filepath.Join(folder, "database", "task.csv"), []byte(task.String()), 0o666))
	o := options(t, "hidden_channels=16 num_layers=2 fan_out=4,4 epochs=10")
	testkit.Check(t, data.Import(t.Context(), data.ImportOptions{
		SrcPath: filepath.Join(folder, "database"), Path: o.Path, DatasetSize: o.DatasetSize, TimeColumns: []string{"task.date", "races.date"},
	}))
	testkit.Must(train.Run(t.Context(), o))
	use := train.EvaluateOptions{Options: train.DefaultOptions(), Run: o.OutDir}
	got := testkit.Must(train.Explain(t.Context(), train.ExplainOptions{EvaluateOptions: use, Repeats: 1})).Importances
	if got[0].Table != "task" || got[0].Column != "bonus" {
		t.Errorf("the first are %+v", got[:3])
	}
}
