package tablegraph_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/prepare/schema"
	"github.com/rgat/rgat/internal/testkit"
)

func csvOf(header string, rows int, row func(i int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range rows {
		text.WriteString(row(i) + "\n")
	}
	return text.String()
}

// withLabels takes the labels in turn. They are written with ~ between them.
func withLabels(labels string) files {
	each := strings.Split(labels, "~")
	return files{"item.csv": csvOf("id,x,label", 60, func(i int) string { return fmt.Sprintf(`n%d,%d.5,"%s"`, i, i*i%7, each[i%len(each)]) })}
}

func requireRefusal(t *testing.T, source files, o data.ImportOptions, want string) {
	t.Helper()
	if _, err := importTables(t, source, o); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, and want %s", err, want)
	}
}

func TestTheTaskFollowsFromTheLabels(t *testing.T) {
	numbers := func(count int, format string) string {
		return strings.ReplaceAll(strings.TrimSpace(csvOf("", count, func(i int) string { return fmt.Sprintf(format, 3*i) })), "\n", "~")
	}
	for labels, want := range map[string]string{
		"b~a~NULL~\\N":                  "classes [a b]",
		"1~1.0~0~NA":                    "classes [0 1]",
		"cafe\u0301~caf\u00e9~b":        "classes [b caf\u00e9]",
		"1~2~3~1|2":                     "multilabel [1 2 3]",
		"-1~1":                          "classes [-1 1]",
		"C~C++~C#":                      "classes [C C# C++]",
		"0.5~1~1.5":                     "classes [0.5 1 1.5]",
		"Smith, Ann~Lee, Bo":            "classes [Lee, Bo Smith, Ann]",
		"a|b~b~c|a~":                    "multilabel [a b c]",
		"['x', 'y']~['y']~[]":           "multilabel [x y]",
		"('x', 'y')~('y',)~()":          "multilabel [x y]",
		"{'x', 'y'}~{'y'}~set()":        "multilabel [x y]",
		"frozenset({1, 2})~frozenset()": "multilabel [1 2]",
		"(a)~(b)":                       "classes [(a) (b)]",
		"[0, 1]~[2, 1]":                 "multilabel [0 1 2]",
		"10;9~9~9;10;2":                 "multilabel [2 9 10]",
		numbers(12, "%d.25"):            "regression []",
		numbers(40, "$%d") + "~NA":      "regression []",
	} {
		root, _ := mustImport(t, withLabels(labels), data.ImportOptions{})
		if s := testkit.Must(schema.Read(root)); fmt.Sprint(s.Task, " ", s.Classes) != want {
			t.Errorf("%.40s gives %s %s, not %s", labels, s.Task, s.Classes, want)
		}
	}
}

func TestLabelsAreStoredInTheFormOfTheirTask(t *testing.T) {
	root, _ := mustImport(t, withLabels("a|c~~b~[]"), data.ImportOptions{})
	if got := contentOf(t, root, "item/node_label_sets.npy").([]float32)[:12]; !slices.Equal(got, []float32{1, 0, 1, -1, -1, -1, 0, 1, 0, 0, 0, 0}) {
		t.Errorf("the sets begin %v", got)
	}
	root, _ = mustImport(t, withLabels("-1~?~2.5"), data.ImportOptions{Task: "regression", NoLabel: []string{"?"}})
	if got := contentOf(t, root, "item/node_label_values.npy").([]float32)[:3]; fmt.Sprint(got) != "[-1 NaN 2.5]" {
		t.Errorf("the values begin %v", got)
	}
}

func TestMoreNumbersThanAreListedAreAllStored(t *testing.T) {
	const rows = 200_000
	source := files{"item.csv": csvOf("id,x,label", rows, func(i int) string { return fmt.Sprintf("%d,%d,%d.5", i, i%2, i) }) + "last,1,NULL\n"}
	root, _ := mustImport(t, source, data.ImportOptions{})
	if got := contentOf(t, root, "item/node_label_values.npy").([]float32); got[rows-1] != rows-0.5 || !math.IsNaN(float64(got[rows])) {
		t.Errorf("the values end in %v", got[rows-1:])
	}
}

func TestALabelInDoubtIsRefusedUntilAFlagSettlesIt(t *testing.T) {
	for labels, want := range map[string]string{
		"a~b~unknown":   `line 4: the label "unknown", which 20 rows have`,
		"0~1~2~-1":      `--no_label="-1"`,
		"EU~NA~AS":      `the label "NA"`,
		"mild~None":     `the label "None"`,
		"spam~ham~Spam": `"spam" and "Spam" may be one`,
	} {
		requireRefusal(t, withLabels(labels), data.ImportOptions{}, want)
		root, _ := mustImport(t, withLabels(labels), data.ImportOptions{Task: "classes"})
		if classes := testkit.Must(schema.Read(root)).Classes; len(classes) != 1+strings.Count(labels, "~") {
			t.Errorf("--task classes makes %q of %s", classes, labels)
		}
	}
	requireRefusal(t, withLabels("1.5~lots"), data.ImportOptions{Task: "regression"}, `line 3: the label "lots" is not a number`)
}

func TestACopyOfTheLabelIsLeftOutUnlessItIsChosen(t *testing.T) {
	source := files{
		"item.csv":           csvOf("id,x,code,group,label", 150, func(i int) string { return fmt.Sprintf("n%d,%d.5,%d,g%[3]d,c%[3]d", i, i%7, i%3) }),
		"item__is__kind.csv": csvOf("item,kind", 150, func(i int) string { return fmt.Sprintf("n%d,k%d", i, i%3) }),
	}
	o := data.ImportOptions{LinkColumns: []string{"group"}}
	for choices, want := range map[string]string{
		"": "[x] [item__self__item]",
		"item__is__kind: keep\nitem:\n  code: number\n  group: {kind: link, to: group}\n": "[x code] [item__group__group item__is__kind]",
	} {
		o.Columns = filepath.Join(t.TempDir(), "mine.yaml")
		testkit.Overwrite(t, o.Columns, []byte(choices))
		root, said := mustImport(t, source, o)
		var columns []string
		for _, origin := range testkit.Must(schema.Read(root)).Origins("item") {
			columns = append(columns, origin.Column)
		}
		if got := fmt.Sprint(columns, relationsIn(root)); got != want || choices == "" && strings.Count(said, "warning") != 3 {
			t.Errorf("got %s, and want %s:\n%s", got, want, said)
		}
	}
}

func relationsIn(root string) (names []string) {
	for _, entry := range testkit.Must(os.ReadDir(root)) {
		if strings.Contains(entry.Name(), "__") {
			names = append(names, entry.Name())
		}
	}
	return names
}

func TestAForeignKeyNeedsTheNameAndTheValues(t *testing.T) {
	root, said := mustImport(t, files{
		"customers.csv": "customerId,age\n1,30\n2,40\n3,50\n",
		"churn.csv":     "customerId,label\n3,a\n1,b\n",
		"shop.csv":      "id,size\n7,1\n8,2\n",
		"orders.csv":    "customerId,shop_id,amount\n2,8.0,1\n2,,5\n9,7,2\n1,7,4\n",
		"visits.csv":    "id,customerId\nv1,77\nv2,78\n",
	}, data.ImportOptions{})
	requireContent(t, root, map[string]any{
		"churn__customerid__customers/edge_index.npy":  []float32{0, 2, 1, 0},
		"orders__customerid__customers/edge_index.npy": []float32{0, 1, 1, 1, 3, 0},
		"orders__shop_id__shop/edge_index.npy":         []float32{0, 1, 2, 0, 3, 0},
	})
	for _, want := range []string{`orders.csv, line 4: customers.csv has no id "9"`, `"customerId" is no link`, "visits.csv is left out"} {
		if !strings.Contains(said, want) || len(relationsIn(root)) != 3 {
			t.Errorf("with the relations %s, it did not say %s:\n%s", relationsIn(root), want, said)
		}
	}
}

func TestRowsOfADrawnTestSetLeaveNoTraceInTheEncoders(t *testing.T) {
	encoders := func(change int) *schema.Schema {
		random := rand.New(rand.NewPCG(1, 2))
		root, _ := mustImport(t, files{"item.csv": csvOf("id,x,word,label", 200, func(i int) string {
			value := random.IntN(50)
			if naming.Lot(fmt.Sprint("n", i), naming.SplitSeed) < naming.TestShare {
				value += change
			}
			return fmt.Sprintf("n%d,%d.5,w%[2]d,%d", i, value, i%2)
		})}, data.ImportOptions{})
		return testkit.Must(schema.Read(root))
	}
	if was, is := encoders(0), encoders(1000); !reflect.DeepEqual(was, is) {
		t.Errorf("the features were %q, and are %q", was.Features, is.Features)
	}
}

func TestVectorsAreRefusedAsLabels(t *testing.T) {
	for _, labels := range []string{"[1, 0, 1]~[0, 0, 1]", "[0. 1.]~[1. 0.]", "[True, False]~[True, True]", "[0.5, 2]~[1, 3.5]"} {
		requireRefusal(t, withLabels(labels), data.ImportOptions{}, "look like vectors")
	}
}

func TestTruthValuesAreOneClassInEachSpelling(t *testing.T) {
	root, _ := mustImport(t, withLabels("True~False"), data.ImportOptions{})
	numbers := testkit.Must(schema.Read(root)).ClassNumbers()
	if want := map[string]int32{"False": 0, "false": 0, "FALSE": 0, "True": 1, "true": 1, "TRUE": 1}; !reflect.DeepEqual(numbers, want) {
		t.Errorf("the classes are %v", numbers)
	}
}

func TestAColumnThatFollowsANumberToPredictIsNamed(t *testing.T) {
	_, said := mustImport(t, files{"item.csv": csvOf("id,noisy,cents,label", 300, func(i int) string {
		return fmt.Sprintf("n%d,%d,%d50,%[3]d.5", i, i*7%300+i*i%100, 1+i*7%300)
	})}, data.ImportOptions{})
	if !strings.Contains(said, `"cents" gives the label away`) || strings.Count(said, "warning") != 1 {
		t.Error(said)
	}
}

func TestNumbersToPredictTakeTheDecimalMarkOfTheirColumn(t *testing.T) {
	with := func(separator, labels string) files {
		each := strings.Split(labels, "~")
		return files{"item.csv": strings.ReplaceAll(csvOf("id~x~label", 4, func(i int) string { return fmt.Sprintf("n%d~%[1]d~%s", i, each[i%2]) }), "~", separator)}
	}
	o := data.ImportOptions{Task: "regression"}
	for _, source := range []files{with(";", "1.125~0.5"), with(";", "1,125~0,5"), with("\t", "1,125~0,5"), with("\t", "1.125~0.5")} {
		root, _ := mustImport(t, source, o)
		requireContent(t, root, map[string]any{"item/node_label_values.npy": []float32{1.125, 0.5, 1.125, 0.5}})
	}
	requireRefusal(t, with(";", "1.125~2.500"), o, "may be a decimal mark or separate thousands")
	o.Columns = filepath.Join(t.TempDir(), "mine.yaml")
	testkit.Overwrite(t, o.Columns, []byte(`item: {label: {kind: number, decimal: ","}}`))
	root, _ := mustImport(t, with(";", "1.125~2.500"), o)
	requireContent(t, root, map[string]any{"item/node_label_values.npy": []float32{1125, 2500, 1125, 2500}})
}
