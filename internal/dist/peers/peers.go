// Package peers describes the machines of a job, and the control connection between them.
// Package rendezvous makes such a connection over TCP; a job of one process needs none.
package peers

import (
	"context"
	"fmt"
	"time"
)

// Group is the machines of a job, as one of them sees it.
type Group struct {
	Line
	// Node is this machine's number among Nodes.
	Node, Nodes int
	// Address is where the others reach it.
	Address string
}

// Line carries small messages between the machines. A purpose says, in an error, what a machine was waited for.
type Line interface {
	// Life ends when the job does. Its cause names the node that failed.
	Life() context.Context
	// Timeout is the longest that a collective may wait.
	Timeout() time.Duration
	// OnLocalhost reports whether the whole job runs on this machine.
	OnLocalhost() bool
	// Gather returns the value that each node gives.
	Gather(ctx context.Context, purpose string, value []byte) ([][]byte, error)
	// Broadcast returns node 0's value.
	Broadcast(ctx context.Context, purpose string, value []byte) ([]byte, error)
	// Agree fails on every node unless all give the same facts.
	Agree(ctx context.Context, purpose string, facts []Fact) error
	// Post sends a value to node 0 without waiting.
	Post(value []byte)
	// Receive has node 0 pass what the others post to a function.
	Receive(receive func([]byte))
	// Explain ends the job after a collective has failed, and returns the cause.
	Explain(err error) error
	// Fail ends the job on every node.
	Fail(err error)
	// Leave reports how this process has fared, and returns err or else the failure of another node.
	Leave(err error) error
}

// Fact is something that must be the same on every node: a setting, the version, a count in the data.
type Fact struct{ Name, Value string }

// NewFact prints the value.
func NewFact(name string, value any) Fact { return Fact{name, fmt.Sprint(value)} }

// Alone returns the group of a process that works by itself.
func Alone(timeout time.Duration) Group {
	line := &noLine{timeout: timeout}
	line.life, line.end = context.WithCancelCause(context.Background())
	return Group{Line: line, Nodes: 1}
}

type noLine struct {
	life    context.Context
	end     context.CancelCauseFunc
	timeout time.Duration
}

func (l *noLine) Life() context.Context                       { return l.life }
func (l *noLine) Timeout() time.Duration                      { return l.timeout }
func (l *noLine) OnLocalhost() bool                           { return true }
func (l *noLine) Agree(context.Context, string, []Fact) error { return nil }
func (l *noLine) Post([]byte)                                 {}
func (l *noLine) Receive(func([]byte))                        {}
func (l *noLine) Fail(err error)                              { l.end(err) }

func (l *noLine) Gather(_ context.Context, _ string, value []byte) ([][]byte, error) {
	return [][]byte{value}, nil
}

func (l *noLine) Broadcast(_ context.Context, _ string, value []byte) ([]byte, error) {
	return value, nil
}

func (l *noLine) Explain(err error) error {
	l.end(err)
	return context.Cause(l.life)
}

func (l *noLine) Leave(err error) error {
	l.end(err)
	return err
}
