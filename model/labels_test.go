package model_test

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/model"
	"github.com/rgat/rgat/train"
)

func TestPredictLabelsGivesEveryLabelOfARow(t *testing.T) {
	var rows []model.Row
	var ids, want []string
	for i := range 300 {
		row, labels := model.Row{"id": "r" + strconv.Itoa(i)}, []string{}
		for bit, name := range []string{"a", "b", "c"} {
			value := -1 - float64(i%5)/10
			if (i%7+1)>>bit&1 == 1 {
				value, labels = -value, append(labels, name)
			}
			row["x"+name] = value
		}
		row["label"] = strings.Join(labels, "|")
		rows, ids, want = append(rows, row), append(ids, "r"+strconv.Itoa(i)), append(want, strings.Join(labels, "|"))
	}
	o := train.DefaultOptions()
	o.Path, o.DatasetSize, o.OutDir, o.CPUMode = t.TempDir(), "tagged", filepath.Join(t.TempDir(), "run"), true
	tables := writeTables(t, model.Rows{"item": rows})
	testkit.Check(t, data.Import(t.Context(), data.ImportOptions{SrcPath: tables, Path: o.Path, DatasetSize: o.DatasetSize}))
	testkit.Must(train.Run(t.Context(), o))
	m := testkit.Must(model.Open(t.Context(), o.OutDir, model.Options{}))
	defer m.Close()

	lists, best := testkit.Must(m.PredictLabels(t.Context(), ids)), testkit.Must(m.Predict(t.Context(), ids))
	for i, id := range ids {
		var labels []string
		for _, answer := range lists[i] {
			labels = append(labels, answer.Class)
		}
		if slices.Sort(labels); strings.Join(labels, "|") != want[i] || lists[i][0] != best[i] || best[i].ID != id {
			t.Fatalf("%s has the labels %v and the likeliest %v, want %s", id, lists[i], best[i], want[i])
		}
	}
}
