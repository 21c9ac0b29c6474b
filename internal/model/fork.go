package model

import (
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/device"
)

// split has work done for the items from first to end, which write nothing in common but the node sums.
// A Forker takes each item on a branch, with a model that differs from m only in its queue. Others take all at once.
func (m *Model) split(first, end int, work func(m *Model, first, end int)) {
	if m.forker == nil || m.forker.Threads() == 1 || end-first == 1 {
		work(m, first, end)
		return
	}
	m.branches = reuse.Resized(m.branches, end-first)
	m.forker.Fork(end-first, len(m.nodeSums), func(i int, q device.Branch) {
		b := &m.branches[i]
		*b = *m
		b.q, b.branch, b.fuser, b.forker, b.flop = q, q, q.Capabilities().Fuser, nil, 0
		work(b, first+i, first+i+1)
	})
	for i := range m.branches {
		m.flop += m.branches[i].flop
	}
}

// turn is a convolution's place among those of its wave that add to one type's sum.
type turn struct{ sum, number int }

// dealTurns keeps the order in which one thread would add to each sum.
func (w wave) dealTurns(m *Model) {
	for t := range m.nodeSums {
		m.nodeSums[t].turns = 0
	}
	for i := range w {
		c := &w[i]
		c.turns = c.turns[:0]
		deal := func(t int) {
			c.turns = append(c.turns, turn{t, m.nodeSums[t].turns})
			m.nodeSums[t].turns++
		}
		switch {
		case c.attention.Block.Dsts.Len == 0:
		case !m.goingBack:
			deal(c.dst)
		case c.layer > 0:
			deal(c.src)
			if m.Kind.Attends && c.dst != c.src {
				deal(c.dst)
			}
		}
	}
}

func (c *convolution) takeTurns() {
	for _, t := range c.turns {
		if branch := c.model.branch; branch != nil {
			branch.TakeTurn(t.sum, t.number, c.model.nodeSums[t.sum].total.Buffer())
		}
	}
}

// endDstTurn follows a tile's additions to the destinations' sum, and lets others go on if no more are to come.
func (c *convolution) endDstTurn() {
	if !c.model.goingBack || c.dst != c.src {
		c.endTurn(c.dst)
	}
}

// endSrcTurn is the same for the sources' sum, which only the backward pass adds to.
func (c *convolution) endSrcTurn() { c.endTurn(c.src) }

func (c *convolution) endTurn(sum int) {
	for _, t := range c.turns {
		if branch := c.model.branch; branch != nil && t.sum == sum && c.attention.To == c.attention.Block.Dsts.Len {
			branch.EndTurn(sum)
		}
	}
}
