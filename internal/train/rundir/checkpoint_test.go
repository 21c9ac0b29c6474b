package rundir

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/format/weights"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/task"
)

func atStep(step int) *Checkpoint {
	tensors := func(first float32) map[string]weights.Tensor {
		return map[string]weights.Tensor{"w": {Shape: []int{1, 2}, Values: []float32{first, float32(step)}}}
	}
	return &Checkpoint{
		Progress: Progress{Step: step, AdamSteps: 2, Epochs: 1.0 / 3, EvaluatedStep: 1, Metric: task.Accuracy, Score: 0.5, Accuracy: 0.5, Seconds: 9},
		Weights:  tensors(1), Mean: tensors(2), Variance: tensors(3),
	}
}

func written(t testing.TB, c *Checkpoint) []byte {
	path := filepath.Join(t.TempDir(), "checkpoint")
	if err := WriteCheckpoint(path, c); err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func readBytes(t testing.TB, folder string, content []byte) (*Checkpoint, error) {
	path := filepath.Join(folder, "checkpoint")
	testkit.Overwrite(t, path, content)
	c, err := ReadCheckpoint(path)
	if err != nil && !strings.Contains(err.Error(), path) {
		t.Fatalf("the error does not name the file: %v", err)
	}
	return c, err
}

func TestNoFlippedBitOrCutGivesOtherValues(t *testing.T) {
	want, folder := atStep(5), t.TempDir()
	content := written(t, want)
	if got, err := readBytes(t, folder, content); !reflect.DeepEqual(got, want) {
		t.Fatalf("read back %+v (%v)", got, err)
	}
	for at := range content {
		flipped := bytes.Clone(content)
		flipped[at] ^= 1 << (at % 8)
		for _, damaged := range [][]byte{flipped, content[:at]} {
			if got, err := readBytes(t, folder, damaged); err == nil && !reflect.DeepEqual(got, want) {
				t.Fatalf("with damage at byte %d, read %+v from %q", at, got, damaged)
			}
		}
	}
}

func TestANewerVersionIsRefused(t *testing.T) {
	newer := bytes.Replace(written(t, atStep(5)), []byte(`"rgat_checkpoint":"1"`), []byte(`"rgat_checkpoint":"2"`), 1)
	if _, err := readBytes(t, t.TempDir(), newer); err == nil || !strings.Contains(err.Error(), "newer rgat") {
		t.Errorf("got %v", err)
	}
}

func TestVersion1IsRead(t *testing.T) {
	c, err := ReadCheckpoint(testkit.Path("testdata", "formats", "run_v1", "checkpoints", "step-00000003.safetensors"))
	if err != nil {
		t.Fatal(err)
	}
	if c.Step != 3 || c.AdamSteps != 3 || c.EvaluatedStep != 3 || c.Epochs != 48.0/72 || len(c.Weights) != 46 || len(c.Mean) != 46 || len(c.Variance) != 46 {
		t.Errorf("read %+v, with %d tensors", c.Progress, len(c.Weights))
	}
}

func TestADamagedLaterCheckpointCrowdsOutNoSoundOne(t *testing.T) {
	folder := Checkpoints(t.TempDir())
	for _, name := range []string{"step-00000009.safetensors", "step-00000001.safetensors.keep", "notes.txt"} {
		if err := os.WriteFile(filepath.Join(string(folder), name), []byte("other"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for step := 1; step <= 3; step++ {
		if _, err := folder.Save(atStep(step), 1); err != nil {
			t.Fatal(err)
		}
	}
	passedOver := 0
	newest, _, err := folder.Newest(func(error) { passedOver++ })
	if files, _ := os.ReadDir(string(folder)); err != nil || newest.Step != 3 || passedOver != 1 || len(files) != 4 {
		t.Errorf("the newest is %+v (%v), after %d damaged ones, among %v", newest, err, passedOver, files)
	}
}

func TestAFailingDiskNeverCostsTheOnlyCheckpoint(t *testing.T) {
	folder, step := Checkpoints(t.TempDir()), 0
	saveNext := func() error {
		step++
		_, err := folder.Save(atStep(step), 1)
		return err
	}
	if err := saveNext(); err != nil {
		t.Fatal(err)
	}
	faulttest.Sweep(t, string(folder), saveNext, func() {
		if c, _, err := folder.Newest(func(err error) { t.Error(err) }); c == nil || !reflect.DeepEqual(c, atStep(c.Step)) {
			t.Fatalf("the newest is %+v (%v)", c, err)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(written(f, atStep(5)))
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		defer testkit.BoundAllocation(t, len(content))()
		if c, err := readBytes(t, folder, content); (c == nil) == (err == nil) {
			t.Fatalf("read both or neither of %+v and %v", c, err)
		}
	})
}
