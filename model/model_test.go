package model_test

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/testkit/films"
	"github.com/rgat/rgat/model"
	"github.com/rgat/rgat/train"
)

// predicted is what `rgat predict` gives.
func predicted(t *testing.T, o train.Options, seeds []string) (answers []model.Answer, vectors [][]float32) {
	var table strings.Builder
	p := train.PredictOptions{Top: 1, Embeddings: filepath.Join(t.TempDir(), "out.npy"), Output: &table}
	p.Options, p.Weights = o, filepath.Join(o.OutDir, "model.safetensors")
	if seeds != nil {
		p.Seeds = filepath.Join(t.TempDir(), "seeds.txt")
		testkit.Check(t, os.WriteFile(p.Seeds, []byte(strings.Join(seeds, "\n")), 0o666))
	}
	testkit.Check(t, train.Predict(t.Context(), p))
	for _, row := range testkit.Must(csv.NewReader(strings.NewReader(table.String())).ReadAll())[1:] {
		answers = append(answers, model.Answer{ID: row[0], Class: row[2], Score: testkit.Must(strconv.ParseFloat(row[3], 64))})
	}
	file := testkit.Must(npy.Open(p.Embeddings))
	defer file.Close()
	return answers, slices.Collect(slices.Chunk(slices.Clone(hostmem.As[float32](file.Data)), o.HiddenChannels))
}

func agree(a, b model.Answer) bool {
	return a.ID == b.ID && a.Class == b.Class && math.Abs(a.Score-b.Score) < 1e-5
}

func near(a, b []float32) bool {
	return slices.EqualFunc(a, b, func(x, y float32) bool { return math.Abs(float64(x-y)) < 1e-5 })
}

func TestTwoHundredGoroutinesAgreeWithPredict(t *testing.T) {
	o := films.Train(t)
	m := testkit.Must(model.Open(t.Context(), o.OutDir, model.Options{Exact: true}))
	defer m.Close()
	o.FanOut = []int{-1, -1}
	answers, vectors := predicted(t, o, nil)
	var calls sync.WaitGroup
	for call := range 200 {
		calls.Go(func() {
			i := call % len(answers)
			if got, err := m.Predict(t.Context(), []string{answers[i].ID}); err != nil || !agree(got[0], answers[i]) {
				t.Errorf("got %v and %v, want %v", got, err, answers[i])
			}
			if got, err := m.Embed(t.Context(), []string{answers[i].ID}); err != nil || !slices.Equal(got[0], vectors[i]) {
				t.Errorf("%s: got %v and %v, want %v", answers[i].ID, got, err, vectors[i])
			}
		})
	}
	calls.Wait()
}

// Calls that are cancelled half way leave nothing behind for the next.
func TestSampledCallsAgreeWithPredictAmongCancelledOnes(t *testing.T) {
	o := films.Train(t)
	o.OutDir = t.TempDir()
	testkit.Check(t, o.Set("auto", "false")) // a run of --auto would take every neighbour
	testkit.Must(train.Run(t.Context(), o))
	m := testkit.Must(model.Open(t.Context(), o.OutDir, model.Options{}))
	defer m.Close()
	everyone, _ := predicted(t, o, nil)
	var ids []string
	for _, answer := range everyone {
		ids = append(ids, answer.ID)
	}
	var calls sync.WaitGroup
	start := make(chan struct{})
	for call := range 20 {
		some := slices.Concat(ids[call:][:[]int{40, 6, 2, 1}[call%4]], ids[call:][:1]) // the longest are several batches
		answers, vectors := predicted(t, o, some)
		calls.Go(func() {
			<-start
			ctx, cancel := context.WithCancel(t.Context())
			go cancel()
			if _, err := m.Predict(ctx, ids); err != nil && !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
			if got, err := m.Predict(t.Context(), some); err != nil || !slices.EqualFunc(got, answers, agree) {
				t.Errorf("got %v and %v, want %v", got, err, answers)
			}
			if got, err := m.Embed(t.Context(), some); err != nil || !slices.EqualFunc(got, vectors, near) {
				t.Errorf("the vectors differ: %v", err)
			}
		})
	}
	close(start)
	calls.Wait()
}

func TestAModelOutlivesBadCallsAndItsOpeningButNotClose(t *testing.T) {
	run := films.Train(t).OutDir
	ctx, cancel := context.WithCancel(t.Context())
	m := testkit.Must(model.Open(ctx, run, model.Options{}))
	cancel()
	for _, id := range []string{"nobody", "", "0"} {
		_, err := m.Embed(t.Context(), []string{"m101", id})
		if !errors.Is(err, model.ErrUnknownID) || !strings.Contains(err.Error(), fmt.Sprintf("%q", id)) {
			t.Errorf("the id %q: %v", id, err)
		}
	}
	if _, err := m.Predict(ctx, []string{"m101"}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call: %v", err)
	}
	for _, ids := range [][]string{nil, {"m101", "m101"}} {
		if answers, err := m.Predict(t.Context(), ids); err != nil || len(answers) != len(ids) {
			t.Errorf("%q: got %v and %v", ids, answers, err)
		}
	}
	testkit.Check(t, errors.Join(m.Close(), m.Close()))
	if _, err := m.Predict(t.Context(), []string{"m101"}); !errors.Is(err, model.ErrClosed) {
		t.Errorf("a call after Close: %v", err)
	}

	if _, err := model.Open(ctx, run, model.Options{Exact: true}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled opening: %v", err)
	}
	if _, err := model.Open(t.Context(), t.TempDir(), model.Options{}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a folder without a run: %v", err)
	}
}
