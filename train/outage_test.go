package train_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
)

// messageHook passes each of a run's messages to a function.
type messageHook func(string)

func (see messageHook) Write(text []byte) (int, error) {
	see(string(text))
	return len(text), nil
}

func TestARunOutlastsCheckpointsThatCannotBeWritten(t *testing.T) {
	o := miniOptions(t)
	o.CkptSteps, o.MaxSteps = 1, 5
	folder, warnings := filepath.Join(o.OutDir, "checkpoints"), 0
	o.Progress = messageHook(func(message string) {
		if strings.HasPrefix(message, "step 1: wrote") { // a file takes the folder's place
			testkit.Check(t, os.Rename(folder, folder+".away"))
			testkit.Check(t, os.WriteFile(folder, nil, 0o666))
		} else if strings.HasPrefix(message, "warning: step") {
			if warnings++; warnings == 2 {
				testkit.Check(t, os.Remove(folder))
				testkit.Check(t, os.Rename(folder+".away", folder))
			}
		}
	})
	result := mustRun(t, o)
	want := []string{"step-00000001.safetensors", "step-00000004.safetensors", "step-00000005.safetensors"}
	if got := filesIn(t, folder); result.Steps != 5 || !slices.Equal(got, want) {
		t.Errorf("%d steps have left %v", result.Steps, got)
	}
}
