package model_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/testkit/films"
	"github.com/rgat/rgat/model"
	"github.com/rgat/rgat/train"
)

var shops = []shop{
	{name: "counts", sales: 150, colours: 4, task: "classes", flags: "neighbour_counts=true fan_out=2,2,2"},
	{name: "directed", sales: 150, colours: 4, task: "multilabel", missingFeatures: "zeros", flags: "directed=true model=rsage"},
	{name: "means", sales: 150, colours: 4, task: "regression", missingFeatures: "mean", flags: "feature_dtype=fp16"},
	{name: "reference", sales: 150, colours: 4, task: "classes", flags: "auto=false num_layers=2 self_connection=false fan_out=-1,-1"},
	{name: "sampled", sales: 150, colours: 4, task: "classes", isSampled: true, flags: "auto=false num_layers=2"},
	{name: "dated", sales: 150, colours: 4, task: "regression", isDated: true, flags: "neighbour_counts=true fan_out=-1,-1"},
	{name: "recent", sales: 150, colours: 4, task: "classes", isDated: true, isSampled: true},
	{name: "lone", sales: 150, colours: 4, task: "classes", isLone: true},
	{name: "numbered", sales: 150, colours: 4, task: "classes", isLone: true, isNumbered: true, isSampled: true},
	{name: "inherited times", sales: 150, colours: 4, task: "classes", isDated: true, inherits: true, flags: "neighbour_counts=true fan_out=-1,-1"},
	{name: "sparse with hubs", sales: 9000, colours: 900, task: "classes", flags: "neighbour_counts=true fan_out=2,2,2 val_batch_size=512"},
}

func TestNewRowsScoreAsInAFullImport(t *testing.T) {
	for seed, s := range shops {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.compareWays(t, uint64(seed))
		})
	}
}

// compareWays sends new rows through --rows, import --like, this package and the server.
func (s shop) compareWays(t *testing.T, seed uint64) {
	old, fresh, all := s.tables(rand.New(rand.NewPCG(seed, 28)))
	o, folder := s.train(t, old), writeTables(t, fresh)
	like := data.ImportOptions{SrcPath: writeTables(t, all), Path: o.Path, DatasetSize: "all", Like: o.OutDir, Alone: true, Threads: 1}
	testkit.Check(t, data.Import(t.Context(), like))
	like.SrcPath, like.DatasetSize, like.Alone = folder, "new", false
	testkit.Check(t, data.Import(t.Context(), like))
	m := testkit.Must(model.Open(t.Context(), o.OutDir, model.Options{}))
	defer m.Close()
	url, stop := serve(t, o)
	defer stop()

	var listed []string
	for i, row := range fresh["sale"] {
		id, _ := row["id"].(string)
		listed = append(listed, cmp.Or(id, fmt.Sprint(s.sales+i)))
	}
	stored := []string{"s0", "s1", "s2", "s3", "s4", "s5"}
	if s.isNumbered {
		stored = []string{"0", "1"}
	}
	before := testkit.Must(m.Predict(t.Context(), stored))
	for _, ids := range [][]string{nil, append(slices.Clip(stored), listed[len(listed)-1])} {
		want := byCommand(t, use(t, o, "all", "", orElse(ids, listed)))
		requireSame(t, "--rows", byCommand(t, use(t, o, "old", folder, ids)), want)
		requireSame(t, "--like", byCommand(t, use(t, o, "new", "", ids)), want)
		requireSame(t, "the package", slices.Concat(testkit.Must(m.PredictLabelsOfRows(t.Context(), fresh, ids...))...), want)
		requireSame(t, "the server", byServer(t, url, fresh, ids), want)
	}
	requireSame(t, "a later call without rows", testkit.Must(m.Predict(t.Context(), stored)), before)

	want := scoresOf(t, use(t, o, "all", "", listed))
	for _, options := range []train.EvaluateOptions{use(t, o, "old", folder, listed), use(t, o, "new", "", listed)} {
		if got := scoresOf(t, options); len(got) < 2 || !maps.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-3 }) {
			t.Errorf("evaluate gives %v, and in a full import %v", got, want)
		}
	}
}

func serve(t *testing.T, run train.Options) (url string, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ready, ended := make(chan string, 1), make(chan error, 1)
	o := train.ServeOptions{EvaluateOptions: use(t, run, "old", "", nil), Listen: "127.0.0.1:0", Ready: func(url string) { ready <- url }}
	go func() { ended <- train.Serve(ctx, o) }()
	select {
	case url = <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	return url, func() {
		cancel()
		testkit.Check(t, <-ended)
	}
}

func byServer(t *testing.T, url string, rows model.Rows, ids []string) []model.Answer {
	body := testkit.Must(json.Marshal(map[string]any{"rows": rows, "ids": ids}))
	response, err := http.DefaultClient.Do(testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/predict", bytes.NewReader(body))))
	testkit.Check(t, err)
	defer response.Body.Close()
	var answer struct{ Predictions []model.Answer }
	testkit.Check(t, json.NewDecoder(response.Body).Decode(&answer))
	return answer.Predictions
}

func orElse(ids, others []string) []string {
	if ids == nil {
		return others
	}
	return ids
}

func scoresOf(t *testing.T, o train.EvaluateOptions) map[string]float64 {
	scores := testkit.Must(train.Evaluate(t.Context(), o))
	byName := map[string]float64{"seeds": float64(scores.Seeds)}
	testkit.Check(t, json.Unmarshal(testkit.Must(json.Marshal(scores.Metrics)), &byName))
	return byName
}

// use takes a run to a data set, with the folder of new rows and the ids, if there are any.
func use(t *testing.T, run train.Options, dataset, rows string, ids []string) train.EvaluateOptions {
	o := train.EvaluateOptions{Options: train.DefaultOptions(), Run: run.OutDir, Rows: rows}
	if o.DatasetSize = dataset; ids != nil {
		o.Seeds = filepath.Join(t.TempDir(), "seeds.txt")
		testkit.Check(t, os.WriteFile(o.Seeds, []byte(strings.Join(ids, "\n")), 0o666))
	}
	return o
}

func byCommand(t *testing.T, o train.EvaluateOptions) (answers []model.Answer) {
	var lines bytes.Buffer
	testkit.Check(t, train.Predict(t.Context(), train.PredictOptions{EvaluateOptions: o, Format: "jsonl", Output: &lines}))
	for decoder := json.NewDecoder(&lines); ; {
		var line struct {
			model.Answer
			Node string
		}
		err := decoder.Decode(&line)
		if errors.Is(err, io.EOF) {
			return answers
		}
		testkit.Check(t, err)
		line.ID = line.Node
		answers = append(answers, line.Answer)
	}
}

func requireSame(t *testing.T, way string, got, want []model.Answer) {
	t.Helper()
	same := func(a, b model.Answer) bool { return agree(a, b) && math.Abs(a.Value-b.Value) < 1e-3 }
	if len(want) == 0 || !slices.EqualFunc(got, want, same) {
		t.Errorf("%s gives\n%v, not\n%v", way, got, want)
	}
}

func movie(hours float64, actors ...string) model.Rows {
	rows := model.Rows{"movie": {{"id": "new", "hours": hours, "rating": 0.5}}}
	for _, actor := range actors {
		rows["actor__plays_in__movie"] = append(rows["actor__plays_in__movie"], model.Row{"actor": actor, "movie": "new"})
	}
	return rows
}

func TestNoCallSeesTheRowsOfAnother(t *testing.T) {
	m := testkit.Must(model.Open(t.Context(), films.Train(t).OutDir, model.Options{}))
	defer m.Close()
	embed := func(i int) [][]float32 {
		return testkit.Must(m.EmbedRows(t.Context(), movie(float64(i), fmt.Sprint("a", 10+i)), "new", "m101"))
	}
	var alone [][][]float32
	for i := range 16 {
		if alone = append(alone, embed(i)); i > 0 && near(alone[i][0], alone[0][0]) {
			t.Fatal("different rows have one embedding")
		}
	}
	var calls sync.WaitGroup
	for call := range 64 {
		calls.Go(func() {
			if got := embed(call % 16); !slices.EqualFunc(got, alone[call%16], slices.Equal) {
				t.Errorf("call %d gets %v, and alone %v", call, got, alone[call%16])
			}
			if _, err := m.Predict(t.Context(), []string{"new"}); !errors.Is(err, model.ErrUnknownID) {
				t.Errorf("another call's row gives the error %v", err)
			}
		})
	}
	calls.Wait()
}

func TestAnUnknownKeyGivesAWarningAndNoEdge(t *testing.T) {
	var warnings []string
	m := testkit.Must(model.Open(t.Context(), films.Train(t).OutDir, model.Options{Warn: func(w string) { warnings = append(warnings, w) }}))
	defer m.Close()
	want := testkit.Must(m.PredictRows(t.Context(), movie(1, "a10")))
	requireSame(t, "an unknown actor", testkit.Must(m.PredictRows(t.Context(), movie(1, "a10", "nobody"))), want)
	if len(warnings) != 1 || !strings.Contains(warnings[0], "nobody") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestAMissingColumnIsBlankWithAWarning(t *testing.T) {
	var warnings []string
	m := testkit.Must(model.Open(t.Context(), films.Train(t).OutDir, model.Options{Warn: func(w string) { warnings = append(warnings, w) }}))
	defer m.Close()
	want := testkit.Must(m.PredictRows(t.Context(), movie(math.NaN())))
	requireSame(t, "a row without hours", testkit.Must(m.PredictRows(t.Context(), model.Rows{"movie": {{"id": "new", "rating": 0.5}}})), want)
	if len(warnings) != 1 || !strings.Contains(warnings[0], `"hours"`) {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestARowIsNotSilentlyPredictedAsOfAnotherTime(t *testing.T) {
	s, warnings := shop{sales: 150, colours: 4, task: "classes", isDated: true}, ""
	old, _, _ := s.tables(rand.New(rand.NewPCG(1, 1)))
	m := testkit.Must(model.Open(t.Context(), s.train(t, old).OutDir, model.Options{Warn: func(w string) { warnings += w }}))
	defer m.Close()
	row := model.Row{"id": "new", "x": 1, "colour": "c0", "seller": "p0", "town": "t0"}
	if _, err := m.PredictRows(t.Context(), model.Rows{"sale": {row}}); !errors.Is(err, model.ErrBadRows) || !strings.Contains(err.Error(), `"date"`) {
		t.Errorf("a row without the column gives %v", err)
	}
	row["date"] = "01/02/2024"
	if _, err := m.PredictRows(t.Context(), model.Rows{"sale": {row}}); !strings.HasSuffix(fmt.Sprint(err), "; write it as 2024-02-01") {
		t.Errorf("a date in doubt gives %v, which should name no flag", err)
	}
	row["date"] = nil
	if testkit.Must(m.PredictRows(t.Context(), model.Rows{"sale": {row}})); !strings.Contains(warnings, "without a time") {
		t.Errorf("a blank time gives the warnings %q", warnings)
	}
	row["seller"] = nil
	if _, err := m.PredictRows(t.Context(), model.Rows{"sale": {row}}); !errors.Is(err, model.ErrBadRows) {
		t.Errorf("a row that has no time to take gives %v", err)
	}
	undated := model.Rows{"seller": {{"id": "new", "rating": 1, "date": nil}}}
	if _, err := m.PredictRows(t.Context(), undated, "s1"); !strings.Contains(fmt.Sprint(err), "every seed would see it") {
		t.Errorf("another table's row without a time gives %v", err)
	}
}

func TestTheEndsOfAnEdgeGoByTheNamesOfTheRunsColumns(t *testing.T) {
	s := shops[1]
	old, _, _ := s.tables(rand.New(rand.NewPCG(1, 1)))
	for i, edge := range old["sale__follows__sale"] {
		old["sale__follows__sale"][i] = model.Row{"Later": edge["src"], "earlier": edge["dst"]}
	}
	m := testkit.Must(model.Open(t.Context(), s.train(t, old).OutDir, model.Options{}))
	defer m.Close()
	embed := func(edge model.Row) ([][]float32, error) {
		return m.EmbedRows(t.Context(), model.Rows{"sale__follows__sale": {edge}}, "s1")
	}
	got := testkit.Must(embed(model.Row{"earlier": "s1", "later": "s2"}))[0]
	if !near(got, testkit.Must(embed(model.Row{"src": "s2", "dst": "s1"}))[0]) || near(got, testkit.Must(embed(model.Row{"src": "s1", "dst": "s2"}))[0]) {
		t.Error("the edge does not have the direction of the run's")
	}
	if _, err := embed(model.Row{"a": "s1", "b": "s2"}); !errors.Is(err, model.ErrBadRows) {
		t.Errorf("keys that say nothing of the direction give %v", err)
	}
}

func TestBadRowsAreRefusedByName(t *testing.T) {
	m := testkit.Must(model.Open(t.Context(), films.Train(t).OutDir, model.Options{}))
	defer m.Close()
	for named, rows := range map[string]model.Rows{
		`"film"`:                {"film": {{"id": "new"}}},
		`"huors"`:               {"movie": {{"id": "new", "huors": 1, "rating": 1}}},
		`row 1: column "hours"`: {"movie": {{"id": "a", "hours": 1}, {"id": "b", "hours": "long"}}},
		`column "rating"`:       {"movie": {{"id": "a", "rating": math.Inf(1)}}},
		`"twice"`:               {"movie": {{"id": "twice"}, {"id": "twice"}}},
		"no movie":              {"actor": {{"id": "a10"}}},
		"no new rows":           {},
	} {
		if _, err := m.PredictRows(t.Context(), rows); !errors.Is(err, model.ErrBadRows) || !strings.Contains(err.Error(), named) {
			t.Errorf("the error is %v, and should name %s", err, named)
		}
	}
	testkit.Check(t, m.Close())
	if _, err := m.PredictRows(t.Context(), movie(1)); !errors.Is(err, model.ErrClosed) {
		t.Errorf("a closed model gives %v", err)
	}
}

func TestAKeyThatLostItsZerosIsRefused(t *testing.T) {
	s := shop{sales: 150, colours: 4, task: "classes"}
	old, _, _ := s.tables(rand.New(rand.NewPCG(1, 1)))
	old["sale"][0]["town"], old["sale"][1]["town"] = "0042", "0042"
	m := testkit.Must(model.Open(t.Context(), s.train(t, old).OutDir, model.Options{}))
	defer m.Close()
	for town, isRefused := range map[any]bool{42: true, "42.0": true, "0042.0": false, "43": false} {
		row := model.Row{"id": "new", "x": 1, "colour": "c0", "seller": "p0", "town": town}
		if _, err := m.PredictRows(t.Context(), model.Rows{"sale": {row}}); isRefused != strings.Contains(fmt.Sprint(err), `but "0042" is`) || !isRefused && err != nil {
			t.Errorf("the town %v gives %v", town, err)
		}
	}
}
