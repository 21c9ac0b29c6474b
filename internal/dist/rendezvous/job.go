package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rgat/rgat/internal/dist/peers"
)

// Job is one process's membership of a job. Every node must call Gather, Agree and Broadcast in the
// same order, one at a time; they wait for as long as the other nodes are alive. Their purpose
// completes the sentence "Waiting for node 1 …".
type Job struct {
	Place
	options Options
	server  *server
	link    *link
	sending sync.Mutex
	answers chan reply
	life    context.Context
	end     context.CancelCauseFunc
	pulse   *pulse
}

var errFinished = errors.New("the job has finished")

// Group returns the job as its devices and ranks see it.
func (j *Job) Group() peers.Group {
	return peers.Group{Line: j, Node: j.Node, Nodes: j.Nodes, Address: j.Address}
}

// Life ends when the job does. Its cause names the node that failed.
func (j *Job) Life() context.Context { return j.life }

// NameLauncher is that of the job's Launch.
func (j *Job) NameLauncher(err error) error { return j.options.NameLauncher(err) }

// Timeout is the longest that a collective may wait.
func (j *Job) Timeout() time.Duration { return j.options.Timeout }

// OnLocalhost reports whether the whole job runs on this machine.
func (j *Job) OnLocalhost() bool { return j.options.OnLocalhost() }

// Gather returns the small value that each node gives.
func (j *Job) Gather(ctx context.Context, purpose string, value []byte) ([][]byte, error) {
	if j.link == nil {
		return [][]byte{value}, nil
	}
	j.send(request{Gather: &contribution{purpose, value}})
	answer, err := j.await(ctx)
	return answer.Gathered, err
}

// Agree fails on every node unless all give the same facts.
func (j *Job) Agree(ctx context.Context, purpose string, facts []peers.Fact) error {
	encoded, err := codec{}.Marshal(facts)
	if err != nil {
		return err
	}
	values, err := j.Gather(ctx, purpose, encoded)
	if err != nil {
		return err
	}
	all := make([][]peers.Fact, len(values))
	for node, value := range values {
		if err := (codec{}).Unmarshal(value, &all[node]); err != nil {
			return err
		}
	}
	return compare(all, func(node int) string { return fmt.Sprint("node ", node) })
}

// Broadcast returns node 0's value, of any size.
func (j *Job) Broadcast(ctx context.Context, purpose string, value []byte) ([]byte, error) {
	if j.Node != 0 {
		value = nil
	}
	for at := 0; ; at += pieceBytes {
		pieces, err := j.Gather(ctx, purpose, j.piece(value, at))
		if err != nil {
			return nil, err
		}
		if j.Node != 0 {
			value = append(value, pieces[0]...)
		}
		if len(pieces[0]) < pieceBytes {
			return value, nil
		}
	}
}

func (j *Job) piece(value []byte, at int) []byte { return value[at:min(at+pieceBytes, len(value))] }

// Post sends a small value to node 0 without waiting for it. Any goroutine of another node may call it.
func (j *Job) Post(value []byte) { j.send(request{Post: value}) }

// Receive has node 0 pass what the others post from now on to a function, which must return at once.
func (j *Job) Receive(receive func([]byte)) {
	if j.server == nil {
		return
	}
	j.server.hub.mutex.Lock()
	defer j.server.hub.mutex.Unlock()
	j.server.hub.receive = receive
}

// Explain ends the job after a collective has failed, and returns the cause: the node that was lost if
// there is one, since a collective cannot tell which it was. Any goroutine may call it.
func (j *Job) Explain(err error) error {
	if j.link == nil {
		j.end(err)
	} else if j.life.Err() == nil {
		j.send(request{Suspicion: err.Error()})
	}
	<-j.life.Done()
	return context.Cause(j.life)
}

// Fail ends the job on every node, with err as this node's reason, and returns once it has ended.
// Any goroutine may call it.
func (j *Job) Fail(err error) {
	if j.link == nil {
		j.end(err)
	} else if j.life.Err() == nil {
		j.send(request{Leave: outcomeOf(err)})
	}
	<-j.life.Done()
}

// Leave reports how this process has fared, waits for the others unless it has failed, and closes the
// job. It returns err, or else the failure of another node.
func (j *Job) Leave(err error) error {
	defer j.close()
	if j.link == nil {
		return err
	}
	if !j.Spare {
		j.send(request{Leave: outcomeOf(err)})
	}
	<-j.life.Done()
	if verdict := context.Cause(j.life); err == nil && !errors.Is(verdict, errFinished) {
		return verdict
	}
	return err
}

func (j *Job) close() {
	j.end(errFinished)
	if j.server != nil {
		j.server.stop()
	}
	if j.link != nil {
		j.link.close()
	}
}

func (j *Job) send(r request) {
	j.sending.Lock()
	defer j.sending.Unlock()
	_ = j.link.stream.SendMsg(&r) // listen reports a broken stream
}

func (j *Job) await(ctx context.Context) (reply, error) {
	select {
	case answer := <-j.answers:
		return answer, nil
	case <-ctx.Done():
		return reply{}, context.Cause(ctx)
	case <-j.life.Done():
		if len(j.answers) > 0 {
			return <-j.answers, nil
		}
		return reply{}, context.Cause(j.life)
	}
}

func (j *Job) beat() {
	beats := time.NewTicker(heartbeat(j.options.Timeout))
	defer beats.Stop()
	for {
		select {
		case <-j.life.Done():
			return
		case <-beats.C:
			j.pulse.beat()
			j.send(request{})
		}
	}
}

// listen follows the master's replies, from the given one, until the job ends.
func (j *Job) listen(next reply) {
	master := nodeName(0, j.options.Master)
	// Closing the link frees a sender that is stuck behind a frozen master.
	defer j.link.close()
	deadline := time.NewTimer(silence(j.options.Timeout))
	go j.watch(deadline, lost(master, silentFor(j.options.Timeout)))
	notice := waitNotice{log: j.options.Log}
	for next.Verdict == nil {
		deadline.Reset(silence(j.options.Timeout))
		notice.update(next.Waiting)
		if next.Welcome != nil || next.Gathered != nil {
			select {
			case j.answers <- next:
			case <-j.life.Done():
			}
		}
		next = reply{}
		if err := j.link.stream.RecvMsg(&next); err != nil {
			j.end(j.pulse.blame(lost(master, "its connection closed")))
			return
		}
	}
	if err := next.Verdict.err(); err != nil {
		j.end(j.pulse.blame(err))
	}
	j.end(errFinished)
}

// watch ends the job when the master's deadline passes, unless this process was itself not there to listen.
func (j *Job) watch(deadline *time.Timer, cause error) {
	for {
		select {
		case <-j.life.Done():
			return
		case <-deadline.C:
		}
		if j.pulse.beat() == 0 {
			j.end(cause)
			j.link.close()
			return
		}
		deadline.Reset(silence(j.options.Timeout))
	}
}
