package serve_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/serve"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/testkit/films"
	"github.com/rgat/rgat/internal/train/predict"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/train"
)

const oneID = `{"ids": ["m101"]}`

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	s := start(t, films.Train(t).OutDir, train.ServeOptions{MaxRequestSize: "200", MaxRequestNodes: 2})
	for _, c := range []struct {
		body   string
		status int
		words  string
	}{
		{``, 400, "not valid JSON"},
		{oneID + oneID, 400, "not valid JSON at byte 17"},
		{`{"ids": ["m101"], "ids": ["m102"]}`, 400, "duplicate"},
		{`{"rows": {"movie": [{"id": "a", "hours": 1, "hours": 2}]}}`, 400, "/rows/movie/0/hours"},
		{`{}`, 400, "neither ids nor rows"},
		{`{"id": ["m101"]}`, 400, `"/id"`},
		{`{"ids": ["m101", 1.5]}`, 400, `"/ids/1"`},
		{`{"ids": [null]}`, 400, `"/ids/0"`},
		{`{"ids": ["m101"], "top": 0}`, 400, "from 1 to 100"},
		{`{"rows": {"film": [{"id": "a"}]}}`, 400, `no table "film"`},
		{`{"rows": {"movie": [{"id": "a"}, 3]}}`, 400, `"/rows/movie/1"`},
		{`{"rows": {"movie": [{"id": "a"}, {"id": "b", "hours": "long"}]}}`, 400, `movie, row 1: column "hours"`},
		{`{"ids": ["m101", "nobody"]}`, 404, `no movie "nobody"`},
		{`{"ids": ["b"], "rows": {"movie": [{"id": "a"}]}}`, 404, `no movie "b"`},
		{`{"ids": ["a", "b"], "rows": {"movie": [{"id": "a"}]}}`, 413, "--max_request_nodes"},
		{oneID + strings.Repeat(" ", 200-len(oneID)), 200, "m101"},
		{oneID + strings.Repeat(" ", 201-len(oneID)), 413, "--max_request_size"},
		{oneID + strings.Repeat(" ", 8<<20), 413, "--max_request_size"},
	} {
		s.want(s.post("/predict", c.body), c.status, c.words)
		withoutLength := io.MultiReader(strings.NewReader(c.body))
		s.want(s.do("POST /embed", withoutLength), c.status, c.words)
	}
	s.want(s.do("GET /predict", nil), http.StatusMethodNotAllowed, "takes POST")
	s.want(s.do("GET /other", nil), http.StatusNotFound, "/openapi.json")
}

func TestAFullQueueRefusesUntilItHasRoom(t *testing.T) {
	s := start(t, films.Train(t).OutDir, train.ServeOptions{MaxQueue: 1})
	finish := s.begin(len(oneID))
	refused := s.post("/predict", oneID)
	if s.want(refused, http.StatusTooManyRequests, "--max_queue"); refused.header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	s.want(s.do("GET /healthz", nil), http.StatusOK, "ok")
	s.want(finish(oneID), http.StatusOK, "m101")
	s.want(s.post("/predict", oneID), http.StatusOK, "m101")
}

func TestABodyThatNeverComesTimesOut(t *testing.T) {
	s := start(t, films.Train(t).OutDir, train.ServeOptions{Timeout: 1})
	s.want(s.begin(len(oneID))("{"), http.StatusRequestTimeout, "--timeout")
}

func TestALateAnswerTimesOut(t *testing.T) {
	log := logging.To(nil)
	m := testkit.Must(predict.Serve(t.Context(), predict.Source{Run: films.Train(t).OutDir}, settings.Request{}, log))
	defer m.Close()
	late := httptest.NewServer(serve.NewHandler(m, serve.Options{MaxBytes: 100, MaxNodes: 1, MaxQueue: 1, Timeout: -time.Second, Log: log}))
	defer late.Close()
	s := server{t: t, url: late.URL, client: late.Client()}
	s.want(s.post("/predict", oneID), http.StatusServiceUnavailable, "--timeout")
}

func TestShutdownFinishesTheRequestsUnderWay(t *testing.T) {
	s := start(t, films.Train(t).OutDir, train.ServeOptions{})
	finish := s.begin(len(oneID))
	idle := testkit.Must(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.url, "http://")))
	defer idle.Close()
	testkit.Must(io.WriteString(idle, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"))
	testkit.Must(idle.Read(make([]byte, 1)))
	s.signal()
	_, _ = io.Copy(io.Discard, idle) // its end, by whatever error, shows that the shutdown has begun
	s.want(finish(oneID), http.StatusOK, "m101")
	testkit.Check(t, s.wait())
}

func TestATokenGuardsAllButHealthAndTheDocument(t *testing.T) {
	s := start(t, films.Train(t).OutDir, train.ServeOptions{Token: "secret"})
	for header, status := range map[string]int{"": 401, "Bearer": 401, "Bearer secre": 401, "Basic secret": 401, "Bearer secret": 200, "bearer secret": 200} {
		s.want(s.post("/predict", oneID, "Authorization", header), status, "")
		s.want(s.post("/embed", oneID, "Authorization", header), status, "")
		s.want(s.do("GET /metrics", nil, "Authorization", header), status, "")
		s.want(s.do("GET /healthz", nil, "Authorization", header), http.StatusOK, "")
		s.want(s.do("GET /openapi.json", nil, "Authorization", header), http.StatusOK, "")
	}
}

func TestWithoutATokenWebPagesAreRefused(t *testing.T) {
	s := start(t, films.Train(t).OutDir, train.ServeOptions{})
	s.want(s.post("/predict", oneID, "Origin", "https://page.invalid"), http.StatusForbidden, serve.TokenVariable)
	s.want(s.post("/predict", oneID, "Host", "page.invalid:8080"), http.StatusForbidden, serve.TokenVariable)
	s.want(s.post("/predict", oneID, "Host", "localhost:8080"), http.StatusOK, "m101")
}

func TestAnOpenAddressNeedsAToken(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		err := serve.Run(t.Context(), serve.Options{Listen: address}, func() (*predict.Server, error) { return nil, context.Canceled })
		if err == nil || !strings.Contains(err.Error(), serve.TokenVariable) {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestDataThatIsOverwrittenGivesNoAnswer(t *testing.T) {
	o := films.Train(t)
	s := start(t, o.OutDir, train.ServeOptions{})
	path := filepath.Join(o.Path, o.DatasetSize, "processed", "actor", "node_feat.npy")
	features := testkit.Must(os.ReadFile(path))
	features[len(features)-2]++
	testkit.Check(t, os.WriteFile(path, features, 0o666))
	s.want(s.post("/predict", oneID), http.StatusInternalServerError, "node_feat.npy")
	s.want(s.do("GET /healthz", nil), http.StatusServiceUnavailable, "")
}
