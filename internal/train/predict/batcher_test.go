package predict_test

import (
	"encoding/json"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/testkit/films"
	"github.com/rgat/rgat/internal/train/predict"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
)

func TestWaitingIDsShareABatchAndWaitForAtMostOneCallWithRows(t *testing.T) {
	s := testkit.Must(predict.Serve(t.Context(), predict.Source{Run: films.Train(t).OutDir}, settings.Request{}, logging.To(nil)))
	defer s.Close()
	rows := map[string][]json.RawMessage{"movie": {json.RawMessage(`{"id": "new", "hours": 1, "rating": 1}`)}}
	const arrivals = "rrrririri"
	var calls sync.WaitGroup
	var order strings.Builder
	ask := func(kind rune) {
		visit := func(replica.Prediction) { order.WriteRune(kind) }
		var err error
		if kind == 'r' {
			_, _, err = s.AskRows(t.Context(), rows, nil, false, visit)
		} else {
			err = s.Ask(t.Context(), []string{"m101"}, false, visit)
		}
		if err != nil {
			t.Error(err)
		}
	}
	testkit.Check(t, s.Ask(t.Context(), []string{"m101"}, false, func(replica.Prediction) {
		for i, kind := range arrivals {
			for calls.Go(func() { ask(kind) }); s.Waiting() <= i && !t.Failed(); {
				runtime.Gosched()
			}
		}
	}))
	calls.Wait()
	batches, _ := s.Counts()
	if at := strings.Index(order.String(), "iii"); at < 0 || at > 1 || batches != 8 {
		t.Errorf("%s ran as %s, in %d batches with the first call's", arrivals, &order, batches)
	}
}
