package serve

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rgat/rgat/internal/train/predict"
)

type metrics struct {
	page     http.Handler
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	underWay prometheus.Gauge
}

func newMetrics(model *predict.Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	factory := promauto.With(registry)
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Namespace: "rgat", Name: name, Help: help}
	}
	factory.NewCounterFunc(counter("batches_total", "Times that the model has run, for one request or several."), func() float64 {
		batches, _ := model.Counts()
		return float64(batches)
	})
	factory.NewCounterFunc(counter("predicted_nodes_total", "Nodes that the model has run for."), func() float64 {
		_, seeds := model.Counts()
		return float64(seeds)
	})
	return &metrics{
		page:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests: factory.NewCounterVec(counter("requests_total", "Requests that have ended. The code 499 is for a client that left."), []string{"path", "code"}),
		seconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: "rgat", Name: "request_seconds", Help: "Time from a request's headers to its answer.",
			Buckets: prometheus.ExponentialBuckets(0.000125, 2, 19),
		}, []string{"path"}),
		underWay: factory.NewGauge(prometheus.GaugeOpts{Namespace: "rgat", Name: "queued_requests", Help: "Requests for the model that are under way."}),
	}
}

func (m *metrics) count(path string, status int, took time.Duration) {
	m.requests.WithLabelValues(path, strconv.Itoa(status)).Inc()
	m.seconds.WithLabelValues(path).Observe(took.Seconds())
}

func (m *metrics) answer(w http.ResponseWriter, r *http.Request) error {
	m.page.ServeHTTP(w, r)
	return nil
}
