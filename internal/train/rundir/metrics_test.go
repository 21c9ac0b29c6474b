package rundir

import (
	"bytes"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
)

func FuzzMetricsOfAResumedRun(f *testing.F) {
	f.Add([]byte(`{"step":1,"loss":2}` + "\n" + `{"step":1,"val_accuracy":0.5}` + "\n" + `{"step":3,"lo`))
	folder := Folder{Dir: f.TempDir()}
	f.Fuzz(func(t *testing.T, metrics []byte) {
		defer testkit.BoundAllocation(t, len(metrics))()
		testkit.Overwrite(t, folder.path(MetricsFile), metrics)
		var kept bytes.Buffer
		err := folder.copyMetricsUpTo(&kept, Progress{Step: 2, EvaluatedStep: 1})
		if err != nil || !bytes.HasPrefix(metrics, kept.Bytes()) || kept.Len() > 0 && !strings.HasSuffix(kept.String(), "\n") {
			t.Errorf("kept %q, which is not the first whole lines (%v)", &kept, err)
		}
	})
}
