package settings

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/testkit"
)

var (
	oneCPU  = Hardware{Machines: 1, Processes: 1}
	oneGPU  = Hardware{HasGPU: true, Machines: 1, Processes: 1}
	cluster = Hardware{HasGPU: true, Machines: 4, Processes: 1}
)

func TestResolve(t *testing.T) {
	ofGPURun := Base{StoredOnGPU: true, Stored: Values{"precision": "tf32", "feature_memory": "gpu", "dropout": "0.5"}}
	for name, c := range map[string]struct {
		given    Values
		base     Base
		hardware Hardware
		want     Values
	}{
		"the benchmark on a CPU":  {nil, Base{}, oneCPU, Values{"precision": "fp32", "train_batch_size": "1024", "validation_acc": "0.72"}},
		"the benchmark on nodes":  {nil, Base{}, cluster, Values{"precision": "bf16", "train_batch_size": "512", "fan_out": "15,10,5"}},
		"a GPU that is ruled out": {Values{"cpu_mode": "true"}, Base{}, oneGPU, Values{"precision": "fp32"}},
		"a user's graph":          {Values{"dataset_size": "mine"}, Base{Auto: true}, oneCPU, Values{"auto": "true", "validation_acc": ""}},
		"a flag over the recipe":  {Values{"auto": "false"}, Base{Auto: true}, oneCPU, Values{"auto": "false"}},
		"a flag over a run":       {Values{"dropout": "0.1"}, ofGPURun, oneGPU, Values{"dropout": "0.1", "precision": "tf32"}},
		"a GPU's run on a CPU":    {nil, ofGPURun, oneCPU, Values{"dropout": "0.5", "precision": "fp32", "feature_memory": "auto"}},
		"one -1 at any depth":     {Values{"fan_out": "-1", "num_layers": "4"}, Base{}, oneCPU, Values{"fan_out": "-1,-1,-1,-1"}},
		"words in any case":       {Values{"model": "RSage", "layout": "csc"}, Base{}, oneCPU, Values{"model": "rsage", "layout": "CSC"}},
		"a global batch over a run's own": {
			Values{"global_batch_size": "64"}, Base{Stored: Values{"train_batch_size": "16"}}, oneCPU,
			Values{"global_batch_size": "64", "train_batch_size": "0"},
		},
		"a run keeps its seed": {Values{"draw_seed": "true"}, Base{Stored: Values{"random_seed": "5"}}, oneCPU, Values{"random_seed": "5"}},
	} {
		got := ValuesOf(testkit.Must(Request{Given: c.given}.Resolve(c.base, c.hardware)))
		maps.DeleteFunc(got, func(flag, _ string) bool { _, isWanted := c.want[flag]; return !isWanted })
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestAGlobalBatchIsSharedEvenlyOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch, ranks := rapid.IntRange(1, 64).Draw(t, "batch"), rapid.IntRange(1, 8).Draw(t, "ranks")
		s := testkit.Must(Request{Given: Values{"global_batch_size": strconv.Itoa(batch)}}.Resolve(Base{}, oneCPU))
		s, err := s.OnRanks(ranks)
		if (err == nil) != (batch%ranks == 0) || err == nil && s.TrainBatchSize*ranks != batch {
			t.Fatalf("each rank gets %d (%v)", s.TrainBatchSize, err)
		}
	})
}

func TestAnySpecSurvivesItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var got Spec
		want := rapid.Make[Spec]().Draw(t, "spec")
		if len(want.FanOut) == 0 {
			want.FanOut = nil
		}
		if err := ValuesOf(want).Apply(&got); err != nil || !cmp.Equal(want, got) {
			t.Fatalf("%v\n%s", err, cmp.Diff(want, got))
		}
	})
}

func TestNoSecretOrCommandIsStored(t *testing.T) {
	s := testkit.Must(Request{Given: Values{"job_token": "secret", "clear_caches_command": "secret"}}.Check())
	if stored := fmt.Sprint(ValuesOf(s.Storable())); strings.Contains(stored, "secret") {
		t.Error(stored)
	}
}
