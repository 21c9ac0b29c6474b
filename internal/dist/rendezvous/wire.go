package rendezvous

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/rgat/rgat/internal/base/interrupt"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dist/peers"
)

// The whole protocol is one stream for each process. It opens with a hello, and then carries requests
// up and replies down; an empty one of either is a heartbeat.
const (
	serviceName = "rgat.Rendezvous.v2"
	streamName  = "Attend"
	// A request holds a process's facts, a rank's addresses or one piece of a broadcast; a reply holds one from each node.
	maxRequestBytes = 8 << 20
	maxReplyBytes   = 1 << 30
	pieceBytes      = 2 << 20
)

var streamShape = grpc.StreamDesc{StreamName: streamName, ServerStreams: true, ClientStreams: true}

type hello struct {
	Process, Processes, Host int
	Hostname                 string
	// Instance tells a second claim to a place from the same process arriving by another route.
	Instance string
	GPUs     []string
	Facts    []peers.Fact
}

type request struct {
	Gather *contribution
	// Post is for node 0 alone, and gets no reply.
	Post []byte
	// Suspicion is a failed collective, which may be only the echo of another node's loss.
	Suspicion string
	Leave     *outcome
}

type contribution struct {
	Purpose string
	Value   []byte
}

type reply struct {
	Welcome  *Place
	Gathered [][]byte
	// Waiting says for whom this process's request is held up.
	Waiting string
	Verdict *outcome
}

// outcome is how one node, or the whole job, has ended.
type outcome struct {
	Failure   string
	WrongCall bool
	Signal    interrupt.Signal
}

func outcomeOf(err error) *outcome {
	if err == nil {
		return &outcome{}
	}
	return &outcome{Failure: err.Error(), WrongCall: usage.Is(err), Signal: interrupt.Of(err)}
}

func (o *outcome) err() error {
	switch {
	case o.Failure == "":
		return nil
	case o.Signal != 0:
		return interrupted{o.Failure, o.Signal}
	case o.WrongCall:
		return usage.Errorf("%s", o.Failure)
	default:
		return errors.New(o.Failure)
	}
}

// of names the node whose failure this is.
func (o *outcome) of(node string) error {
	if o.Signal != 0 {
		return fmt.Errorf("%s was %w", node, o.Signal)
	}
	return fmt.Errorf("%s stopped: %w", node, o.err())
}

// interrupted is another node's account of a signal, which gives this node the same exit status.
type interrupted struct {
	message string
	signal  interrupt.Signal
}

func (i interrupted) Error() string { return i.message }

func (i interrupted) Unwrap() error { return i.signal }

// codec saves a schema compiler, for messages that only this program reads.
type codec struct{}

func (codec) Name() string { return "gob" }

func (codec) Marshal(message any) ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(message)
	return encoded.Bytes(), err
}

func (codec) Unmarshal(encoded []byte, message any) error {
	return gob.NewDecoder(bytes.NewReader(encoded)).Decode(message)
}

// heartbeat is the time between two signs of life.
func heartbeat(timeout time.Duration) time.Duration { return min(timeout/16, time.Second/2) }

// silence is how long a process may go unheard. It leaves the others time to stop within the timeout.
func silence(timeout time.Duration) time.Duration { return timeout * 3 / 4 }
