package serve_test

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/testkit/films"
	"github.com/rgat/rgat/model"
	"github.com/rgat/rgat/train"
)

// trainOn returns a short run on one table, whose labels decide the task.
func trainOn(t *testing.T, label func(row int) string) string {
	table := "id,size,label\n"
	for row := range 120 {
		table += fmt.Sprintf("%d,%d,%s\n", 1000+row, row%6, label(row))
	}
	o, source := train.DefaultOptions(), filepath.Join(t.TempDir(), "item.csv")
	o.Path, o.DatasetSize, o.OutDir, o.CPUMode, o.HiddenChannels, o.NumLayers = t.TempDir(), "items", t.TempDir(), true, 8, 1
	testkit.Check(t, os.WriteFile(source, []byte(table), 0o666))
	testkit.Check(t, data.Import(t.Context(), data.ImportOptions{SrcPath: source, Path: o.Path, DatasetSize: o.DatasetSize}))
	testkit.Must(train.Run(t.Context(), o))
	return o.OutDir
}

// printed is what `rgat predict` gives for all nodes.
func printed(t *testing.T, run string, top int) (ids []string, predictions []prediction) {
	var table strings.Builder
	o := train.PredictOptions{Top: top, Output: &table}
	o.Options, o.Run = train.DefaultOptions(), run
	testkit.Check(t, train.Predict(t.Context(), o))
	for _, row := range testkit.Must(csv.NewReader(strings.NewReader(table.String())).ReadAll())[1:] {
		p := prediction{ID: row[0], Value: testkit.Must(strconv.ParseFloat(row[len(row)-1], 64))}
		if len(row) > 2 {
			p = prediction{ID: p.ID, Class: row[2], Score: p.Value}
		}
		ids, predictions = append(ids, p.ID), append(predictions, p)
	}
	return slices.Compact(ids), predictions
}

func TestPredictionsAreThoseOfTheCommand(t *testing.T) {
	for name, c := range map[string]struct {
		top   int
		label func(int) string
	}{
		"classes":     {2, func(row int) string { return []string{"<a>", "b", "é"}[row%6/2] }},
		"multi-label": {1, func(row int) string { return []string{"a|b", "b|c", "c"}[row%6/2] }},
		"regression":  {1, func(row int) string { return fmt.Sprint(float64(row%6) + float64(row)/512) }},
	} {
		t.Run(name, func(t *testing.T) {
			run := trainOn(t, c.label)
			ids, want := printed(t, run, c.top)
			got := start(t, run, train.ServeOptions{}).post("/predict", fmt.Sprintf(`{"ids": [%s], "top": %d}`, strings.Join(ids, ","), c.top))
			if diff := cmp.Diff(want, got.Predictions, cmpopts.EquateApprox(1e-5, 1e-5)); diff != "" || len(want) == 0 {
				t.Errorf("%d %s%s", got.status, got.Error, diff)
			}
		})
	}
}

func TestEmbeddingsAreThoseOfTheGoPackage(t *testing.T) {
	run, ids := films.Train(t).OutDir, []string{"m103", "m101", "m103"}
	m := testkit.Must(model.Open(t.Context(), run, model.Options{}))
	defer m.Close()
	got := start(t, run, train.ServeOptions{}).post("/embed", `{"ids": ["m103", "m101", "m103"]}`).Embeddings
	for i, want := range testkit.Must(m.Embed(t.Context(), ids)) {
		if len(got) != len(ids) || got[i].ID != ids[i] || !slices.Equal(got[i].Embedding, want) {
			t.Fatalf("got %v, want %v for %s", got, want, ids[i])
		}
	}
}

func TestTheDocumentIsValidAndItsExamplesAreAnswered(t *testing.T) {
	testkit.Check(t, document().Validate(t.Context()))
	s := start(t, films.Train(t).OutDir, train.ServeOptions{})
	for path, item := range document().Paths.Map() {
		if item.Get != nil {
			s.want(s.do("GET "+path, nil), http.StatusOK, "")
			continue
		}
		for key, example := range map[string]string{"ids": "m101", "rows": "m9"} {
			request := map[string]any{key: document().Components.Schemas["Request"].Value.Properties[key].Value.Example}
			s.want(s.post(path, string(testkit.Must(json.Marshal(request)))), http.StatusOK, example)
		}
		s.want(s.post(path, `{"ids": []}`), http.StatusOK, "[]")
		s.want(s.post(path, `{"rows": {"movie": [{"id": "m9", "hours": 1, "rating": 1, "note": 1}]}}`), http.StatusOK, `"warnings":["movie: left out`)
	}
	s.want(s.do("GET /metrics", nil), http.StatusOK, `rgat_requests_total{code="200",path="/embed"} 4`)
}

// mixedRequest has new rows that share their ids with those of other requests, and that replace a stored actor.
func mixedRequest(random *rand.Rand) (path, body string) {
	path, movie := []string{"/predict", "/embed"}[random.IntN(2)], 101+random.IntN(150)
	switch random.IntN(8) {
	case 0:
		return path, `{"ids": ["m101", `
	case 1:
		return path, `{"ids": ["` + strings.Repeat("m", 5000) + `"]}`
	case 2:
		return path, `{"ids": ["new"]}`
	case 3:
		return path, `{"rows": {"movie": [{"id": "new", "hours": "long"}]}}`
	case 4, 5:
		return path, fmt.Sprintf(`{"ids": ["new", "m101"], "rows": {"movie": [{"id": "new", "hours": %.2f}], "actor": [{"id": "a13", "stunts": %.2f}],
			"actor__plays_in__movie": [{"actor": "a13", "movie": "new"}]}}`, 3*random.Float64(), random.Float64())
	}
	return path, fmt.Sprintf(`{"ids": ["m%d", "m101"]}`, movie)
}

// abandon hangs up as soon as the request is sent.
func (s *server) abandon(path, body string) {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { go cancel() }})
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	if response, err := client.Do(testkit.Must(http.NewRequestWithContext(ctx, http.MethodPost, s.url+path, strings.NewReader(body)))); err == nil {
		response.Body.Close()
	}
}

func TestOtherRequestsChangeNoAnswer(t *testing.T) {
	o := films.Train(t)
	exact := o.OutDir
	o.OutDir = t.TempDir()
	testkit.Check(t, o.Set("auto", "false"))
	testkit.Must(train.Run(t.Context(), o))
	for _, run := range []string{exact, o.OutDir} {
		s := start(t, run, train.ServeOptions{MaxRequestSize: "4KiB"})
		random, begun, statuses := rand.New(rand.NewPCG(1, 2)), make(chan struct{}), map[int]int{}
		var clients sync.WaitGroup
		for range 48 {
			path, body := mixedRequest(random)
			alone := s.post(path, body)
			statuses[alone.status]++
			clients.Go(func() {
				<-begun
				for range 5 {
					s.abandon(path, body)
					if got := s.post(path, body); got.text != alone.text {
						t.Errorf("%.300s got %s among others, and %s alone", body, got.text, alone.text)
					}
				}
			})
		}
		close(begun)
		clients.Wait()
		if len(statuses) != 4 || statuses[http.StatusOK] < 12 {
			t.Errorf("the statuses were %v, want 200, 400, 404 and 413", statuses)
		}
	}
}
