package monitor

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics serves a run's progress at /metrics, and /healthz for as long as the run lasts. A nil one does nothing.
type Metrics struct {
	server   *http.Server
	listener net.Listener

	steps, seeds, checkpoints, failedCheckpoints prometheus.Counter
	loss, epoch, lastStep, score, slowest        prometheus.Gauge
	stageSeconds                                 *prometheus.CounterVec
	stragglers                                   *prometheus.CounterVec
}

func serveMetrics(address string, world int) (*Metrics, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics_addr: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m := newMetrics(promauto.With(registry), world)
	paths := http.NewServeMux()
	paths.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	paths.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	m.listener = listener
	m.server = &http.Server{Handler: paths, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10}
	go func() { _ = m.server.Serve(listener) }() // it ends when it is closed
	return m, nil
}

func newMetrics(factory promauto.Factory, world int) *Metrics {
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Namespace: "rgat", Name: name, Help: help}
	}
	gauge := func(name, help string, first float64) prometheus.Gauge {
		g := factory.NewGauge(prometheus.GaugeOpts{Namespace: "rgat", Name: name, Help: help})
		g.Set(first)
		return g
	}
	gauge("world_size", "Ranks in the job.", float64(world))
	return &Metrics{
		steps:             factory.NewCounter(counter("steps_total", "Training steps since this process started.")),
		seeds:             factory.NewCounter(counter("seeds_total", "Training seeds of all ranks since this process started.")),
		checkpoints:       factory.NewCounter(counter("checkpoints_total", "Checkpoints written.")),
		failedCheckpoints: factory.NewCounter(counter("checkpoint_failures_total", "Checkpoints that could not be written.")),
		loss:              gauge("loss", "Training loss of the latest step.", math.NaN()),
		epoch:             gauge("epoch", "Epochs completed, with the fraction of the current one.", 0),
		lastStep:          gauge("last_step_timestamp_seconds", "Unix time of the latest step.", 0),
		score:             gauge("validation_score", "Validation metric of the latest evaluation.", math.NaN()),
		slowest:           gauge("slowest_rank", "Rank whose own work took longest before the latest evaluation.", math.NaN()),
		stageSeconds: factory.NewCounterVec(counter("stage_seconds_total", "Each rank's time in each stage, up to the latest evaluation."),
			[]string{"rank", "stage"}),
		stragglers: factory.NewCounterVec(counter("stragglers_total", "Times that a node was named as a straggler."), []string{"node", "stage"}),
	}
}

// Address is where the metrics are served, or empty.
func (m *Metrics) Address() string {
	if m == nil {
		return ""
	}
	return m.listener.Addr().String()
}

// Stepped counts a step of all ranks.
func (m *Metrics) Stepped(seeds int, epoch float64, loss float32) {
	if m == nil {
		return
	}
	m.loss.Set(float64(loss))
	m.epoch.Set(epoch)
	m.lastStep.SetToCurrentTime()
	m.seeds.Add(float64(seeds))
	m.steps.Inc()
}

// Evaluated takes the validation metric.
func (m *Metrics) Evaluated(score float64) {
	if m != nil {
		m.score.Set(score)
	}
}

// Saved counts an attempt to write a checkpoint.
func (m *Metrics) Saved(succeeded bool) {
	switch {
	case m == nil:
	case succeeded:
		m.checkpoints.Inc()
	default:
		m.failedCheckpoints.Inc()
	}
}

func (m *Metrics) interval(interval Interval) {
	if m == nil {
		return
	}
	m.slowest.Set(float64(interval.Slowest))
	for rank, times := range interval.Ranks {
		for stage, seconds := range times {
			m.stageSeconds.WithLabelValues(strconv.Itoa(rank), stageNames[stage]).Add(seconds)
		}
	}
	if s := interval.Straggler; s != nil {
		m.stragglers.WithLabelValues(strconv.Itoa(s.Node), s.Stage).Inc()
	}
}

func (m *Metrics) close() {
	if m != nil {
		m.server.Close()
		m.listener.Close() // the server may not have taken it yet
	}
}
