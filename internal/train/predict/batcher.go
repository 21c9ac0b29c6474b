package predict

import (
	"cmp"
	"context"
	"runtime"

	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/replica"
)

// queueLength only saves callers a wake-up: any more wait to enter the queue.
const queueLength = 1024

// call is one caller's share of the work.
type call struct {
	ctx            context.Context
	seeds          []int32
	withEmbeddings bool
	visit          func(replica.Prediction)
	done           chan error
	// over, if set, is the data with the call's new rows. Such a call runs alone.
	over *load.Data
}

// batcher runs calls in the order of their arrival. It never waits for more: a batch is what has come meanwhile.
// Calls with new rows may take far longer than the others, so only one of them comes between two batches.
type batcher struct {
	server    *Server
	predictor *replica.Predictor

	// The calls that are to run together, their seeds, and each seed's place in calls.
	calls         []*call
	seeds, groups []int32
}

func (b *batcher) run(stopped <-chan struct{}) {
	for {
		select {
		case <-stopped:
			return
		case c := <-b.server.calls:
			b.add(c)
		case c := <-b.server.callsWithRows:
			b.add(c)
		}
		runtime.Gosched() // callers that are about to ask again then get into this batch
		for waiting := len(b.server.calls); waiting > 0; waiting-- {
			select {
			case <-stopped:
				return
			default:
				b.add(<-b.server.calls)
			}
		}
		b.flush()
	}
}

func (b *batcher) add(c *call) {
	most := b.predictor.MostGrouped()
	if len(b.seeds)+len(c.seeds) > most {
		b.flush()
	}
	switch {
	case c.ctx.Err() != nil || len(c.seeds) == 0:
		c.done <- c.ctx.Err()
	case len(c.seeds) > most || c.over != nil:
		b.runAlone(c)
	default:
		for _, seed := range c.seeds {
			b.seeds, b.groups = append(b.seeds, seed), append(b.groups, int32(len(b.calls)))
		}
		b.calls = append(b.calls, c)
	}
}

func (b *batcher) runAlone(c *call) {
	err := b.predict(c.ctx, c.over, c.seeds, nil, c.withEmbeddings, c.visit)
	c.done <- cmp.Or(b.server.checkUnchanged(), err)
}

// flush runs the joined calls. If their batch fails, each runs alone, so that only the one at fault gets the error.
func (b *batcher) flush() {
	if len(b.calls) == 0 {
		return
	}
	withEmbeddings, visited := false, false
	for _, c := range b.calls {
		withEmbeddings = withEmbeddings || c.withEmbeddings
	}
	err := b.predict(context.Background(), nil, b.seeds, b.groups, withEmbeddings, func(all replica.Prediction) {
		visited = true
		outputs, width := len(all.Logits)/len(all.Seeds), len(all.Embeddings)/len(all.Seeds)
		for _, c := range b.calls {
			n := len(c.seeds)
			c.visit(replica.Prediction{Seeds: c.seeds, Logits: all.Logits[:n*outputs], Embeddings: all.Embeddings[:n*width]})
			all.Logits, all.Embeddings = all.Logits[n*outputs:], all.Embeddings[n*width:]
		}
	})
	err = cmp.Or(b.server.checkUnchanged(), err)
	for _, c := range b.calls {
		if visited || len(b.calls) == 1 {
			c.done <- err
		} else {
			b.runAlone(c)
		}
	}
	clear(b.calls)
	b.calls, b.seeds, b.groups = b.calls[:0], b.seeds[:0], b.groups[:0]
}

func (b *batcher) predict(ctx context.Context, over *load.Data, seeds, groups []int32, withEmbeddings bool, visit func(replica.Prediction)) error {
	b.server.batches.Add(1)
	b.server.seeds.Add(int64(len(seeds)))
	err := mapfault.Try(func() error {
		each := func(p replica.Prediction) error {
			visit(p)
			return nil
		}
		if over != nil {
			return b.predictor.PredictOver(ctx, over, b.server.model.State.Weights, seeds, withEmbeddings, each)
		}
		return b.predictor.PredictGroups(ctx, seeds, groups, withEmbeddings, each)
	})
	b.server.lastFailed.Store(err != nil && ctx.Err() == nil)
	return err
}
