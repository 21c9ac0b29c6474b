package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"github.com/rgat/rgat/internal/train/predict"
)

//go:embed openapi.json
var openAPI []byte

// fullRequests is how many requests of MaxNodes may be under way. With MaxQueue, it bounds the memory of their answers.
const fullRequests = 16

type handler struct {
	Options
	model           *predict.Server
	routes          map[string]route
	requests, nodes *semaphore.Weighted
	metrics         *metrics
}

type route struct {
	method string
	// isPublic says that it needs no token.
	isPublic bool
	answer   func(http.ResponseWriter, *http.Request) error
}

// refusal is an error with its HTTP status.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

// statusAbandoned is nginx's status for a client that has left. Only the metrics show it.
const statusAbandoned = 499

func newHandler(model *predict.Server, o Options) *handler {
	h := &handler{
		Options: o, model: model, metrics: newMetrics(model),
		requests: semaphore.NewWeighted(int64(o.MaxQueue)), nodes: semaphore.NewWeighted(fullRequests * int64(o.MaxNodes)),
	}
	h.routes = map[string]route{
		"/predict": {http.MethodPost, false, h.queued(h.predict)},
		"/embed":   {http.MethodPost, false, h.queued(h.embed)},
		"/healthz": {http.MethodGet, true, h.health},
		"/metrics": {http.MethodGet, false, h.metrics.answer},
		"/openapi.json": {http.MethodGet, true, func(w http.ResponseWriter, _ *http.Request) error {
			return send(w, http.StatusOK, jsontext.Value(openAPI))
		}},
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began, path, status := time.Now(), r.URL.Path, http.StatusOK
	route, isKnown := h.routes[path]
	err := h.admit(r, route)
	switch {
	case err != nil:
	case !isKnown:
		err = refuse(http.StatusNotFound, "there is no path %.80q; /openapi.json lists the paths", path)
	case r.Method != route.method && (r.Method != http.MethodHead || route.method != http.MethodGet):
		w.Header().Set("Allow", route.method)
		err = refuse(http.StatusMethodNotAllowed, "%s takes %s", path, route.method)
	default:
		if err = route.answer(w, r); err != nil {
			discardBody(r)
		}
	}
	if err != nil {
		status = h.sendError(w, r, err)
	}
	if !isKnown {
		path = "other"
	}
	h.metrics.count(path, status, time.Since(began))
}

// admit checks the token. Without one it keeps web pages out, which could reach a loopback server through
// their user's browser: directly, or by a name of their own that resolves to 127.0.0.1.
func (h *handler) admit(r *http.Request, to route) error {
	if h.Token == "" {
		if !isLoopback(r.Host) || r.Header.Get("Origin") != "" {
			return refuse(http.StatusForbidden, "without %s, the server answers only to localhost and its addresses, and not to web pages", TokenVariable)
		}
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, wanted := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(h.Token))
	if to.isPublic || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 {
		return nil
	}
	return refuse(http.StatusUnauthorized, "send the server's %s in the header Authorization: Bearer TOKEN", TokenVariable)
}

func isLoopback(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// queued runs a request within the limits. It takes its place in the queue before its body is read.
func (h *handler) queued(compute func(context.Context, request) (*answer, error)) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !h.requests.TryAcquire(1) {
			return refuse(http.StatusTooManyRequests, "the queue is full (--max_queue %d); try again shortly", h.MaxQueue)
		}
		defer h.requests.Release(1)
		h.metrics.underWay.Inc()
		defer h.metrics.underWay.Dec()
		asked, err := h.read(r)
		if err != nil {
			return err
		}
		nodes := int64(asked.nodes())
		if !h.nodes.TryAcquire(nodes) {
			return refuse(http.StatusTooManyRequests, "the queue holds %d ids and rows, and is full; try again shortly", fullRequests*h.MaxNodes)
		}
		defer h.nodes.Release(nodes)
		ctx, cancel := context.WithTimeout(r.Context(), h.Timeout)
		defer cancel()
		answer, err := compute(ctx, asked)
		if err != nil {
			return err
		}
		return send(w, http.StatusOK, answer)
	}
}

func (h *handler) health(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), h.Timeout)
	defer cancel()
	if h.model.Check(ctx) != nil {
		return refuse(http.StatusServiceUnavailable, "the model cannot answer; the log of a failed request has the cause")
	}
	return send(w, http.StatusOK, map[string]string{"status": "ok"})
}

// send fails only before it has written anything.
func send(w http.ResponseWriter, status int, answer any) error {
	text, err := json.Marshal(answer, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // the client may have left
	return nil
}

func (h *handler) sendError(w http.ResponseWriter, r *http.Request, err error) (status int) {
	refused, isRefusal := errors.AsType[refusal](err)
	switch {
	case isRefusal:
		status = refused.status
	case errors.Is(err, predict.ErrBadRows):
		status = http.StatusBadRequest
	case errors.Is(err, predict.ErrUnknownID):
		status = http.StatusNotFound
	case errors.Is(err, context.Canceled):
		status = statusAbandoned
	case errors.Is(err, context.DeadlineExceeded):
		status, err = http.StatusServiceUnavailable, fmt.Errorf("there was no answer within %v (--timeout); send fewer ids or rows at once", h.Timeout)
	case errors.Is(err, predict.ErrClosed):
		status = http.StatusServiceUnavailable
	default:
		status = http.StatusInternalServerError
		h.Log.Errorf("%s: %v", r.URL.Path, err)
	}
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	_ = send(w, status, map[string]string{"error": err.Error()}) // which cannot fail for text
	return status
}
