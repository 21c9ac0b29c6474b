package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/prepare/overlay"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
)

// The errors of Server.Ask that a caller may tell apart.
var (
	ErrUnknownID = errors.New("unknown id")
	ErrClosed    = errors.New("the model is closed")
)

// Server keeps a job of one rank open, whose goroutine runs the calls of any others. It joins those that wait into batches.
type Server struct {
	Names naming.Names
	Task  task.Task

	target         graph.NodeType
	checkUnchanged func() error
	numbers        map[string]int32
	calls          chan *call
	callsWithRows  chan *call
	batches, seeds atomic.Int64
	lastFailed     atomic.Bool
	stop           func()
	// base is nil if the model takes no new rows.
	base      *overlay.Base
	whyNoRows error
	// model is nil once it is closed. Other goroutines than the server's hold reading while they use it.
	model   *Model
	reading sync.RWMutex
	// ended is closed once the job is, with its error in failure.
	ended   chan struct{}
	failure error
}

// Serve opens the weights in this process, whatever launched it. The context bounds only the opening.
func Serve(ctx context.Context, source Source, request settings.Request, log *logging.Logger) (*Server, error) {
	base, err := source.Base()
	if err != nil {
		return nil, err
	}
	request.Ranks, request.InferenceOnly = settings.OneRank, true
	ready, stopped := make(chan struct{}), make(chan struct{})
	server := &Server{calls: make(chan *call, queueLength), callsWithRows: make(chan *call, queueLength), ended: make(chan struct{})}
	server.stop = sync.OnceFunc(func() { close(stopped) })
	life, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		defer close(server.ended)
		defer cancel(nil)
		_, server.failure = job.Alone(life, request, base, log, func(ctx context.Context, j *job.Job) (any, error) {
			s := j.Settings()
			s.SampleBuffer = ""
			if _, isGiven := request.Given["graph_memory"]; !isGiven && s.GraphMemory != "disk" && !j.Ranks[0].Device.Info().SharesHostMemory {
				s.GraphMemory = "host" // only the host samples several calls as one batch
			}
			m, err := Open(ctx, j.With(s), source.Path(), false)
			if err != nil {
				return nil, err
			}
			defer m.Close()
			return nil, server.serve(ctx, m, ready, stopped)
		})
	}()
	select {
	case <-ready:
	case <-server.ended:
		return nil, server.failure
	case <-ctx.Done():
	}
	if err := context.Cause(ctx); err != nil {
		cancel(err)
		_ = server.Close() // it can only repeat the cause
		return nil, err
	}
	return server, nil
}

func (s *Server) serve(ctx context.Context, m *Model, ready chan<- struct{}, stopped <-chan struct{}) error {
	s.Names, s.checkUnchanged = m.Data.Names, m.Data.CheckUnchanged
	s.Task, s.target, s.numbers = m.Data.Task(), m.Data.TargetType(), s.Names.Numbers()
	s.model = m
	defer func() {
		s.reading.Lock()
		defer s.reading.Unlock()
		s.model = nil
	}()
	s.base, s.whyNoRows = m.indexForRows(ctx)
	var seeds []int32
	if m.GoesLayerByLayer() {
		seeds = m.EveryNode()
	}
	return m.WithPredictors(ctx, seeds, Cheapest, func(predictors []*replica.Predictor) error {
		predictors[0].Freeze()
		close(ready)
		(&batcher{server: s, predictor: predictors[0]}).run(stopped)
		return nil
	})
}

// Ask visits the predictions for the nodes of these ids, in order. They are the same whatever other calls are under way.
// If the context ends first, it returns at once, and visit may yet be called for the batch that was under way.
func (s *Server) Ask(ctx context.Context, ids []string, withEmbeddings bool, visit func(replica.Prediction)) error {
	seeds, err := s.find(ids)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return s.await(&call{ctx: ctx, seeds: seeds, withEmbeddings: withEmbeddings, visit: visit})
}

func (s *Server) await(c *call) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	c.done = make(chan error, 1)
	queue := s.calls
	if c.over != nil {
		queue = s.callsWithRows
	}
	for ; ; queue = nil {
		select {
		case queue <- c:
		case err := <-c.done:
			return err
		case <-c.ctx.Done():
			return c.ctx.Err()
		case <-s.ended:
			if len(c.done) > 0 {
				return <-c.done
			}
			return ErrClosed
		}
	}
}

// Check fails if the model can no longer answer. It waits for a turn only if the last batch has failed.
func (s *Server) Check(ctx context.Context) error {
	if s.lastFailed.Load() {
		return s.await(&call{ctx: ctx, seeds: []int32{0}, visit: func(replica.Prediction) {}})
	}
	return s.checkUnchanged()
}

// Counts returns how many times the model has run for one call or several, and for how many seeds in all.
func (s *Server) Counts() (batches, seeds int64) { return s.batches.Load(), s.seeds.Load() }

func (s *Server) find(ids []string) ([]int32, error) {
	seeds := make([]int32, len(ids))
	for i, id := range ids {
		number, known := s.numbers[id]
		if !s.Names.HasIDs() {
			parsed, err := strconv.ParseUint(id, 10, 31)
			number, known = int32(parsed), err == nil && int(parsed) < s.target.Count
		}
		if !known {
			return nil, s.unknown(id)
		}
		seeds[i] = number
	}
	return seeds, nil
}

func (s *Server) unknown(id string) error {
	return fmt.Errorf("%w: there is no %s %.200q", ErrUnknownID, s.target.Name, id)
}

// Close may be called more than once.
func (s *Server) Close() error {
	s.stop()
	<-s.ended
	return s.failure
}
