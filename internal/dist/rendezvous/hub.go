package rendezvous

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rgat/rgat/internal/dist/peers"
)

// latecomers is how long a refused job still answers, so that nodes started just after it hear why.
const latecomers = 5 * time.Second

// hub is the master's view of the job. It alone decides how the job ends, so every node names the same cause.
type hub struct {
	timeout time.Duration
	opened  time.Time
	pulse   *pulse
	// ended is closed once verdict is set.
	ended   chan struct{}
	verdict *outcome
	// attended is closed once as many processes have come as the job has.
	attended chan struct{}

	mutex    sync.Mutex
	members  []*member // by process
	nodes    []*member // set once all have joined
	arrivals int
	address  netip.Addr // of the master, as the others reach it
	// obstacles may have kept a node from joining.
	obstacles string
	// receive takes what the nodes post.
	receive func([]byte)
	// suspicion stands as the verdict once every node has shown itself alive after suspectedAt.
	suspicion   error
	suspectedAt time.Time
}

type member struct {
	hello
	name    string
	spare   bool
	heard   time.Time
	pending *contribution
	left    bool
	replies chan reply // a process has one request open at a time
}

func newHub(processes int, timeout time.Duration) *hub {
	return &hub{timeout: timeout, opened: time.Now(), pulse: newPulse(timeout), members: make([]*member, processes),
		ended: make(chan struct{}), attended: make(chan struct{})}
}

// admit enrols a process, or says why it is turned away. One that shows the job to be wrong ends the
// job, and is admitted to hear that.
func (h *hub) admit(greeting hello, reachedAt netip.Addr) (*member, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	var holder *member
	if greeting.Process >= 0 && greeting.Process < len(h.members) {
		holder = h.members[greeting.Process]
	}
	switch {
	case holder != nil && holder.Instance == greeting.Instance:
		return nil, status.Error(codes.AlreadyExists, "it is this very process")
	case h.nodes != nil && h.verdict != nil, h.members[0] == nil && greeting.Process != 0:
		return nil, status.Error(codes.Unavailable, "the master is between two runs")
	case h.nodes != nil:
		return nil, status.Error(codes.PermissionDenied,
			"its job has all its nodes: this one belongs to another job, or repeats a --node_rank")
	case holder != nil && !slices.Equal(holder.Facts, greeting.Facts):
		return nil, status.Error(codes.PermissionDenied, "it belongs to another job")
	}

	m := &member{hello: greeting, name: nodeName(greeting.Process, greeting.Hostname), heard: time.Now(), replies: make(chan reply, 1)}
	if h.arrivals++; h.arrivals == len(h.members) {
		close(h.attended)
	}
	if !h.address.IsValid() || h.address.IsLoopback() {
		h.address = reachedAt
	}
	switch {
	case greeting.Processes != len(h.members) || greeting.Process < 0 || greeting.Process >= len(h.members):
		h.end(fmt.Errorf("the nodes differ: --num_nodes is %d on node 0, but %d on %s", len(h.members), greeting.Processes, m.name))
	case holder != nil:
		h.end(fmt.Errorf("two nodes have --node_rank %d, one on %s and one on %s; each needs its own, from 0 to %d",
			greeting.Process, holder.Hostname, greeting.Hostname, len(h.members)-1))
	default:
		h.members[greeting.Process] = m
		if h.verdict == nil && !slices.Contains(h.members, nil) {
			h.start()
		}
	}
	return m, nil
}

func nodeName(node int, hostname string) string { return fmt.Sprintf("node %d (%s)", node, hostname) }

func (h *hub) start() {
	greetings, facts := make([]hello, len(h.members)), make([][]peers.Fact, len(h.members))
	for i, m := range h.members {
		greetings[i], facts[i] = m.hello, m.Facts
	}
	places := assignPlaces(greetings)
	for i, m := range h.members {
		m.name, m.spare = nodeName(places[i].Node, m.Hostname), places[i].Spare
	}
	if err := compare(facts, func(i int) string { return h.members[i].name }); err != nil {
		h.end(err)
		return
	}
	for i, m := range h.members {
		if !m.spare {
			h.nodes = append(h.nodes, m)
		}
		places[i].Address = h.address.String()
		m.replies <- reply{Welcome: &places[i]}
	}
}

func (h *hub) handle(m *member, r request) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	m.heard = time.Now()
	switch {
	case h.verdict != nil || m.spare:
	case r.Gather != nil:
		m.pending = r.Gather
		h.advance()
	case r.Post != nil && h.receive != nil:
		h.receive(r.Post)
	case r.Suspicion != "" && h.suspicion == nil:
		h.suspicion, h.suspectedAt = fmt.Errorf("%s: %s", m.name, r.Suspicion), m.heard
	case r.Leave != nil && r.Leave.Failure != "":
		h.end(r.Leave.of(m.name))
	case r.Leave != nil:
		m.left = true
		h.advance()
	}
}

// advance answers once every node has asked.
func (h *hub) advance() {
	if h.nodes == nil || slices.ContainsFunc(h.nodes, (*member).busy) {
		return
	}
	for _, m := range h.nodes {
		if m.awaits() != h.nodes[0].awaits() {
			h.end(fmt.Errorf("the nodes are out of step: %s waits for the others %s, but %s waits for them %s",
				h.nodes[0].name, h.nodes[0].awaits(), m.name, m.awaits()))
			return
		}
	}
	if h.nodes[0].left {
		h.end(nil)
		return
	}
	values := make([][]byte, len(h.nodes))
	for node, m := range h.nodes {
		values[node], m.pending = m.pending.Value, nil
	}
	for _, m := range h.nodes {
		select {
		case m.replies <- reply{Gathered: values}:
		default:
			h.end(fmt.Errorf("%s asks without reading the answers", m.name))
		}
	}
}

func (m *member) busy() bool { return m.pending == nil && !m.left }

func (m *member) awaits() string {
	if m.left {
		return "to finish"
	}
	return m.pending.Purpose
}

// waitingFor says whom m is held up by, if anyone.
func (h *hub) waitingFor(m *member) string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.nodes == nil {
		return h.absent() + " to join"
	}
	if m.busy() {
		return ""
	}
	var names []string
	for _, other := range h.nodes {
		if other.busy() {
			names = append(names, other.name)
		}
	}
	return abridge(names, ", ") + " " + m.awaits()
}

func (h *hub) absent() string {
	var names []string
	for process, m := range h.members {
		if m == nil {
			names = append(names, fmt.Sprint("node ", process))
		}
	}
	return abridge(names, ", ")
}

func (h *hub) noteObstacle(obstacle string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.obstacles += ".\nNote that " + obstacle
}

func (h *hub) lose(m *member, how string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !m.spare && !m.left {
		h.end(lost(m.name, how))
	}
}

func lost(name, how string) error { return fmt.Errorf("%s is lost: %s", name, how) }

func silentFor(timeout time.Duration) string {
	return fmt.Sprintf("it is frozen or cut off, and has been silent for %v (see --rpc_timeout)", silence(timeout))
}

// watch ends a job whose nodes do not come, or fall silent.
func (h *hub) watch() {
	beats := time.NewTicker(heartbeat(h.timeout))
	defer beats.Stop()
	for {
		select {
		case <-h.ended:
			return
		case <-beats.C:
			h.check()
		}
	}
}

func (h *hub) check() {
	if h.pulse.beat() > 0 {
		return // the others' heartbeats are still to be read
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.nodes == nil && time.Since(h.opened) > h.timeout {
		h.end(fmt.Errorf("%s did not join within %v; start every node with the same --master_addr and port, or raise --rpc_timeout%s",
			h.absent(), h.timeout, h.obstacles))
	}
	allAlive := true
	for process, m := range h.members {
		if m == nil || m.spare || m.left {
			continue
		}
		if process != 0 && time.Since(m.heard) > silence(h.timeout) {
			h.end(lost(m.name, silentFor(h.timeout)))
		}
		// A node's last heartbeat may have been under way when it died.
		allAlive = allAlive && m.heard.Sub(h.suspectedAt) > heartbeat(h.timeout)
	}
	if h.suspicion != nil && allAlive {
		h.end(h.suspicion)
	}
}

// end gives the verdict, unless there is one.
func (h *hub) end(err error) {
	if h.verdict == nil {
		h.verdict = outcomeOf(err)
		close(h.ended)
	}
}

// close ends the job. If it was refused, processes that are yet to come get a moment to hear why.
func (h *hub) close() {
	h.mutex.Lock()
	refused := h.verdict != nil && time.Since(h.opened) < h.timeout
	h.end(errors.New("node 0 stopped"))
	h.mutex.Unlock()
	if refused {
		select {
		case <-h.attended:
		case <-time.After(min(latecomers, h.timeout/4)):
		}
	}
}
