package submission

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/testkit"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("the error is %v, without %q", err, part)
	}
}

// The expected values are those that rcp_checker of mlcommons/logging computes, to its own 1e-4.
func TestReferenceEqualsTheCheckers(t *testing.T) {
	for batch, want := range map[int]Reference{
		1024: {0.78889, 0.76419}, 4096: {0.78889, 0.76419}, 32768: {0.93889, 0.91422}, 262144: {2.45833, 2.37540},
		8192: {0.81032, 0.78613}, 16384: {0.85317, 0.82899}, 65536: {1.15595, 1.12360},
	} {
		if got, known := ReferenceAt(batch); !known || math.Abs(got.Epochs-want.Epochs) > 1e-5 || math.Abs(got.LeastEpochs-want.LeastEpochs) > 1e-4 {
			t.Errorf("at %d the reference is %+v, not %+v", batch, got, want)
		}
	}
	if _, known := ReferenceAt(262145); known {
		t.Error("there is a reference above the largest point")
	}
}

func logOf(seed int64, minutes, epochs float64, status string) []byte {
	var log []byte
	add := func(at float64, key, value, metadata string) {
		log = fmt.Appendf(log, `:::MLLOG {"time_ms": %.0f, "key": %q, "value": %s, "metadata": {%s}}`+"\n", 1.7e12+at*60_000, key, value, metadata)
	}
	add(0, "cache_clear", "true", "")
	add(0, "seed", fmt.Sprint(seed), "")
	add(0, "submission_division", `"closed"`, "")
	add(0, "global_batch_size", "4096", "")
	add(0, "train_samples", "94605581", "")
	add(0, "eval_samples", "788379", "")
	add(5, "run_start", "null", "")
	add(5, "eval_accuracy", "0.5", `"epoch_num": 0.05`)
	add(5+minutes, "eval_accuracy", "0.721", fmt.Sprint(`"epoch_num": `, epochs))
	add(5+minutes, "run_stop", "null", fmt.Sprintf(`"status": %q`, status))
	return log
}

func TestScore(t *testing.T) {
	for _, c := range []struct {
		name        string
		epochs      float64
		missed      int
		raw, scaled float64
		says        string
	}{
		{"slower than the reference", 0.8, 0, 5.5, 5.5, "passes"},
		{"a little faster", 0.77, 0, 5.5, 5.5 * 14.2 / 18 / 0.77, "passes"},
		{"far faster", 0.7, 0, 5.5, 5.5 * 14.2 / 18 / 0.7, "too fast"},
		{"the quickest run missed", 0.8, 1, 6.5, 6.5, "counts as the slowest"},
		{"two missed", 0.8, 2, math.Inf(1), math.Inf(1), "2 of 10 runs missed"},
	} {
		var results []Result
		for n := range Runs {
			status := map[bool]string{true: "aborted", false: "success"}[n < c.missed]
			results = append(results, testkit.Must(parseLog(logOf(int64(n), float64(n+1), c.epochs, status))))
		}
		s := newScore(results)
		if s.Minutes != c.raw || s.Scaled() != c.scaled && !(math.Abs(s.Scaled()-c.scaled) < 1e-9) || !strings.Contains(s.String(), c.says) {
			t.Errorf("%s: wanted %g, scaled %g, and %q:\n%s", c.name, c.raw, c.scaled, c.says, s)
		}
	}
}

func TestASeriesOnAnotherGraphIsNotScaled(t *testing.T) {
	log := strings.Replace(string(logOf(1, 2, 0.1, "success")), "94605581", "12000", 1)
	s := newScore([]Result{testkit.Must(parseLog([]byte(log)))})
	if s.Scaled() != 2 || strings.Contains(s.String(), "too fast") || !strings.Contains(s.String(), "not scaled") {
		t.Errorf("a tenth of an epoch in 2 minutes gives\n%s", s)
	}
}

var (
	layout   = Layout{Org: "acme", System: "box", Benchmark: "rgat"}
	settings = map[string]string{"--epochs": "2"}
)

func finish(s *Series, n int) error {
	path := filepath.Join(s.RunFolder(n), "log")
	if err := atomicfile.WriteFile(path, logOf(s.Seed(n), 1, 0.8, "success")); err != nil {
		return err
	}
	return s.Finish(n, path)
}

func TestSeriesGoesOnOnlyAsItBegan(t *testing.T) {
	folder := t.TempDir()
	testkit.Must(Open(folder, layout, map[string]string{"epochs": "a mistake, found before any run ended"}, 7))
	first := testkit.Must(Open(folder, layout, settings, 100))
	if err := cmp.Or(finish(first, 0), finish(first, 2)); err != nil {
		t.Fatal(err)
	}

	again := testkit.Must(Open(folder, layout, settings, 555))
	if left := testkit.Must(again.Unfinished(4)); !slices.Equal(left, []int{1, 3}) || again.Seed(3) != 103 {
		t.Errorf("runs %v are left, and run 3 has the seed %d", left, again.Seed(3))
	}
	_, err := again.Unfinished(2)
	wantError(t, err, "--runs 2")
	_, err = Open(folder, layout, map[string]string{"--epochs": "3"}, 100)
	wantError(t, err, `epochs "2", not "3"`)

	if err := os.Truncate(again.resultFile(2), 100); err != nil {
		t.Fatal(err)
	}
	_, err = again.Unfinished(4)
	wantError(t, err, "result_2.txt: line 2 is damaged")

	if err := os.Remove(filepath.Join(folder, stateFile)); err != nil {
		t.Fatal(err)
	}
	_, err = Open(folder, layout, settings, 100)
	wantError(t, err, "run_0 exists")
}

func TestVersion1SeriesGoesOn(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(filepath.Join("testdata", "v1"))); err != nil {
		t.Fatal(err)
	}
	s := testkit.Must(Open(folder, layout, settings, 0))
	if left := testkit.Must(s.Unfinished(2)); !slices.Equal(left, []int{1}) || s.Seed(1) != testkit.Must(s.result(0)).Seed+1 {
		t.Errorf("runs %v are left, and run 1 has the seed %d", left, s.Seed(1))
	}
}

func TestFailingDiskNeverSpoilsASeries(t *testing.T) {
	folder := t.TempDir()
	faulttest.Sweep(t, folder, func() error {
		s, err := Open(folder, layout, settings, 1)
		if err != nil {
			return err
		}
		if _, err := s.Unfinished(1); err != nil {
			return err
		}
		if err := finish(s, 0); err != nil {
			return err
		}
		return s.Describe(System{}, Implementation{Version: "v1", Config: []byte("epochs: 2\n")})
	}, nil)
	if score := testkit.Must(testkit.Must(Open(folder, layout, settings, 1)).Score(1)); score.Minutes != 1 {
		t.Errorf("the score is %g", score.Minutes)
	}
}

func TestNamesMustSuitFolders(t *testing.T) {
	for _, name := range []string{"", "..", ".hidden", "a/b", "two words", "a[1]", "run_3", stateFile} {
		if err := (Layout{Org: name, System: "box"}).Check(); !usage.Is(err) {
			t.Errorf("%q gives %v", name, err)
		}
	}
	if err := (Layout{Org: "Télécom-1", System: "dgx_h100.n8"}).Check(); err != nil {
		t.Error(err)
	}
}

func TestSystemIsDetectedAndThenFilled(t *testing.T) {
	gpu := machine.GPU{Name: "NVIDIA H100", Memory: 80 << 30, PCIe: "PCIe 5.0 x16", Links: []string{"self", "NVLink"}}
	port := machine.Port{Layer: "InfiniBand", Rate: "400 Gb/sec", Active: true}
	host := machine.Host{Sockets: 2, Cores: 112, Threads: 224, InfiniBand: []machine.Port{port, port, {Layer: "Ethernet"}}}
	s := NewSystem(machine.Inventory{Host: host}, Setup{Layout: layout, Nodes: 8, GPUs: []machine.GPU{gpu, gpu}})
	given := testkit.Must(parseSystem([]byte("\uFEFFcooling: air\r\nstatus: Preview\r\nnumber_of_nodes: 8\r\n\r\n")))
	if asJSON := testkit.Must(parseSystem([]byte(`{"cooling": "air", "status": "Preview", "number_of_nodes": "8"}`))); !reflect.DeepEqual(given, asJSON) {
		t.Errorf("YAML gives %v, and JSON %v", given, asJSON)
	}
	if err := s.Fill(given); err != nil {
		t.Fatal(err)
	}
	for field, want := range map[string]string{
		"host_processor_core_count": "56", "accelerators_per_node": "2", "accelerator_memory_capacity": "80 GiB",
		"accelerator_interconnect": "NVLink", "host_networking": "2x InfiniBand 400 Gb/sec", "cooling": "air", "submitter": "acme",
	} {
		if s[field] != want {
			t.Errorf("%s is %q, not %q", field, s[field], want)
		}
	}
	if blank := s.Blank(); s.Status() != "preview" || slices.Contains(blank, "cooling") || !slices.Contains(blank, "host_storage_type") {
		t.Errorf("the status is %q, and blank are %v", s.Status(), blank)
	}
	wantError(t, s.Fill(System{"submitter": "other"}), "--submission_org")

	for text, want := range map[string]string{
		"coolin: air": `no field "coolin"`, "accelerators_per_node:": "whole number", "status: onprem": "Available on-premise", "cooling: [a]": "one line",
	} {
		_, err := parseSystem([]byte(text))
		wantError(t, err, want)
	}
}

func TestClearCachesWritesToItsControlAndCreatesNone(t *testing.T) {
	control := filepath.Join(t.TempDir(), "drop_caches")
	if ClearCaches(control) == nil {
		t.Error("a control that does not exist was taken")
	}
	if err := cmp.Or(os.WriteFile(control, nil, 0o600), ClearCaches(control)); err != nil || string(testkit.Must(os.ReadFile(control))) != "3\n" {
		t.Errorf("the control holds %q: %v", testkit.Must(os.ReadFile(control)), err)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add(logOf(1, 2, 0.8, "success"))
	f.Add([]byte("cooling: air\nnumber_of_nodes: 2\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		defer testkit.BoundAllocation(t, len(text))()
		if result, err := parseLog(text); err == nil && !strings.Contains(newScore([]Result{result}).String(), "score") {
			t.Error("a result has no score")
		}
		s := NewSystem(machine.Inventory{}, Setup{})
		fields := len(s)
		if given, err := parseSystem(text); err == nil && s.Fill(given) == nil && (len(s) != fields || s.Status() == "") {
			t.Errorf("%q spoils the description", text)
		}
	})
}

func FuzzSeries(f *testing.F) {
	f.Add(testkit.Must(os.ReadFile("testdata/v1/series.json")))
	folder := f.TempDir()
	testkit.Must(0, os.CopyFS(folder, os.DirFS("testdata/v1")))
	f.Fuzz(func(t *testing.T, text []byte) {
		defer testkit.BoundAllocation(t, len(text))()
		testkit.Overwrite(t, filepath.Join(folder, stateFile), text)
		if s, err := Open(folder, layout, settings, 1); err == nil && s.state.Version != stateVersion {
			t.Errorf("accepted %+v", s.state)
		}
	})
}

func TestAnotherReleaseIsNamedBeforeTheFlagsThatItSpellsDifferently(t *testing.T) {
	folder := t.TempDir()
	first := testkit.Must(Open(folder, layout, map[string]string{"--fan_out": "[4 3]", "rgat's version": "v1"}, 1))
	testkit.Must(0, finish(first, 0))
	_, err := Open(folder, layout, map[string]string{"--fan_out": "4,3", "rgat's version": "v2"}, 1)
	wantError(t, err, `version "v1", not "v2"`)
}
