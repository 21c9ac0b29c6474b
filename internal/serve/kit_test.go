package serve_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/rgat/rgat/internal/serve"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

var document = sync.OnceValue(func() *openapi3.T { return testkit.Must(openapi3.NewLoader().LoadFromData(serve.OpenAPI)) })

// server is a running one on a loopback port. Each of its answers is checked against the OpenAPI document.
type server struct {
	t      *testing.T
	url    string
	client *http.Client
	// signal begins the shutdown, and wait returns its result.
	signal func()
	wait   func() error
}

func start(t *testing.T, run string, o train.ServeOptions) *server {
	t.Helper()
	t.Setenv(serve.TokenVariable, "")
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan string, 1), make(chan error, 1)
	o.Options, o.Run, o.Listen, o.Ready = train.DefaultOptions(), run, "127.0.0.1:0", func(url string) { ready <- url }
	go func() { ended <- train.Serve(ctx, o) }()
	s := &server{t: t, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}, signal: cancel}
	s.wait = sync.OnceValue(func() error { return <-ended })
	select {
	case s.url = <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.client.CloseIdleConnections()
		s.signal()
		testkit.Check(t, s.wait())
	})
	return s
}

type reply struct {
	status int
	header http.Header
	text   string

	Predictions []prediction
	Embeddings  []struct {
		ID        string
		Embedding []float32
	}
	Warnings []string
	Error    string
}

type prediction struct {
	ID, Class    string
	Score, Value float64
}

// do takes a line such as "POST /predict", and headers as names and values in turn.
func (s *server) do(line string, body io.Reader, headers ...string) reply {
	method, path, _ := strings.Cut(line, " ")
	request := testkit.Must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, body))
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = request.Header.Get("Host")
	return s.checked(request, testkit.Must(s.client.Do(request))) //nolint:bodyclose // checked closes it
}

func (s *server) post(path, body string, headers ...string) reply {
	return s.do("POST "+path, strings.NewReader(body), headers...)
}

func (s *server) checked(request *http.Request, response *http.Response) reply {
	defer response.Body.Close()
	body := testkit.Must(io.ReadAll(response.Body))
	r := reply{status: response.StatusCode, header: response.Header, text: string(body)}
	if r.header.Get("Content-Type") == "application/json" {
		if err := json.Unmarshal(body, &r); err != nil {
			s.t.Errorf("%v in %s", err, body)
		}
	}
	path := document().Paths.Value(request.URL.Path)
	if path == nil || path.GetOperation(request.Method) == nil {
		return r
	}
	route := &routers.Route{Spec: document(), PathItem: path, Method: request.Method, Operation: path.GetOperation(request.Method)}
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 r.status, Header: r.header, Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}
	if err := openapi3filter.ValidateResponse(s.t.Context(), input.SetBodyBytes(body)); err != nil {
		s.t.Errorf("the OpenAPI document does not allow the answer %d %.300s: %v", r.status, body, err)
	}
	return r
}

func (s *server) want(r reply, status int, words string) {
	s.t.Helper()
	if r.status != status || !strings.Contains(r.text+r.Error, words) {
		s.t.Errorf("got %d %.300s, want %d and %q", r.status, r.text, status, words)
	}
}

// begin returns once the server waits for the body of a request. finish sends some of it, and reads the answer.
func (s *server) begin(length int) (finish func(body string) reply) {
	connection := testkit.Must(new(net.Dialer).DialContext(s.t.Context(), "tcp", strings.TrimPrefix(s.url, "http://")))
	s.t.Cleanup(func() { connection.Close() })
	fmt.Fprintf(connection, "POST /predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", length)
	request, answers := testkit.Must(http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+"/predict", nil)), bufio.NewReader(connection)
	response := testkit.Must(http.ReadResponse(answers, request))
	if response.Body.Close(); response.StatusCode != http.StatusContinue {
		s.t.Fatalf("got %s in place of 100 Continue", response.Status)
	}
	return func(body string) reply {
		testkit.Must(io.WriteString(connection, body))
		return s.checked(request, testkit.Must(http.ReadResponse(answers, request))) //nolint:bodyclose // checked closes it
	}
}
