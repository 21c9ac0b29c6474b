package rendezvous_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rgat/rgat/internal/base/interrupt"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/dist/rendezvous"
	rt "github.com/rgat/rgat/internal/dist/rendezvous/rendezvoustest"
)

func idle(*rendezvous.Job) error { return nil }

func allSucceed(t *testing.T, results []error) {
	t.Helper()
	if err := errors.Join(results...); err != nil {
		t.Fatal(err)
	}
}

func allSay(t *testing.T, results []error, parts ...string) {
	t.Helper()
	for node, err := range results {
		for _, part := range parts {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("node %d: got %v, want an error with %q", node, err, part)
			}
		}
	}
}

func withTimeout(nodes []rendezvous.Options, timeout time.Duration) []rendezvous.Options {
	for i := range nodes {
		nodes[i].Timeout = timeout
	}
	return nodes
}

func TestGatherAndBroadcast(t *testing.T) {
	large := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	for _, count := range []int{1, 3} {
		allSucceed(t, rt.Run(t, rt.Nodes(t, count), func(job *rendezvous.Job) error {
			values, err := job.Gather(t.Context(), "to count", []byte{byte(job.Node)})
			if got := bytes.Join(values, nil); err != nil || !bytes.Equal(got, []byte{0, 1, 2}[:count]) {
				return fmt.Errorf("gathered %v: %w", got, err)
			}
			for _, size := range []int{0, 7, 4 << 20, len(large)} {
				mine := large[:size]
				if job.Node != 0 {
					mine = []byte("ignored")
				}
				if got, err := job.Broadcast(t.Context(), "to read", mine); err != nil || !bytes.Equal(got, large[:size]) {
					return fmt.Errorf("%d bytes came as %d: %w", size, len(got), err)
				}
			}
			return nil
		}))
	}
}

func TestNodesThatDifferAreRefusedEverywhere(t *testing.T) {
	t.Run("a setting", func(t *testing.T) {
		nodes := rt.Nodes(t, 3)
		for i, rate := range []string{"0.1", "0.1", "0.2"} {
			nodes[i].Facts = []peers.Fact{{Name: "the version", Value: "1"}, {Name: "--learning_rate", Value: rate}}
		}
		allSay(t, rt.Run(t, nodes, idle), `--learning_rate is "0.1" on node 0`, `"0.2" on node 2`)
	})
	t.Run("the data", func(t *testing.T) {
		allSay(t, rt.Run(t, rt.Nodes(t, 2), func(job *rendezvous.Job) error {
			return job.Agree(t.Context(), "to load", []peers.Fact{{Name: "papers", Value: "9"}}[:job.Node])
		}), `papers is absent on node 0, but "9" on node 1`)
	})
	t.Run("the count of nodes", func(t *testing.T) {
		nodes := rt.Nodes(t, 2)
		nodes[1].Processes = 3
		allSay(t, rt.Run(t, nodes, idle), "--num_nodes is 2 on node 0, but 3 on node 1")
	})
	t.Run("two with rank 1", func(t *testing.T) {
		nodes := rt.Nodes(t, 3)
		nodes[2].Process = 1
		allSay(t, rt.Run(t, nodes, idle), "two nodes have --node_rank 1")
	})
	t.Run("two with rank 0", func(t *testing.T) {
		nodes := rt.Nodes(t, 2)
		nodes[1].Process = 0
		allSay(t, rt.Run(t, nodes, idle), "two nodes have --node_rank 0")
	})
	t.Run("the order of calls", func(t *testing.T) {
		allSay(t, rt.Run(t, rt.Nodes(t, 2), func(job *rendezvous.Job) (err error) {
			if job.Node == 1 {
				_, err = job.Gather(t.Context(), "to load", nil)
			}
			return err
		}), "out of step")
	})
}

// lines passes on each message.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func expectLine(t *testing.T, log lines, parts ...string) {
	t.Helper()
	select {
	case line := <-log:
		allSay(t, []error{errors.New(line)}, parts...)
	case <-time.After(10 * time.Second):
		t.Errorf("nothing was said about %s", parts)
	}
}

func TestWaitsForALateMasterAndSaysSo(t *testing.T) {
	t.Parallel()
	nodes, log := withTimeout(rt.Nodes(t, 2), 3*time.Minute), make(lines, 99)
	nodes[1].Log = log
	early := make(chan []error)
	go func() { early <- rt.Run(t, nodes[1:], idle) }()
	expectLine(t, log, "Waiting for node 0", fmt.Sprint(nodes[0].Port))
	if os.Getenv("RGAT_LONG_TESTS") != "" {
		time.Sleep(time.Minute)
	}
	allSucceed(t, append(rt.Run(t, nodes[:1], idle), <-early...))
}

func TestWaitsPastTheTimeoutForANodeThatLoadsSlowly(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	nodes, log := withTimeout(rt.Nodes(t, 2), timeout), make(lines, 9)
	nodes[0].Log = log
	allSucceed(t, rt.Run(t, nodes, func(job *rendezvous.Job) error {
		if job.Node == 1 {
			expectLine(t, log, "Waiting for node 1", "to load the data")
			time.Sleep(timeout)
		}
		_, err := job.Gather(t.Context(), "to load the data", nil)
		return err
	}))
}

func TestANodeThatNeverComesIsNamed(t *testing.T) {
	t.Parallel()
	allSay(t, rt.Run(t, withTimeout(rt.Nodes(t, 3), time.Second)[:2], idle), "node 2 did not join")
	allSay(t, rt.Run(t, withTimeout(rt.Nodes(t, 2), time.Second/4)[1:], idle), "node 0 did not answer", "--master_addr")
}

// cable forwards connections to a port until it is cut, and then drops their bytes in silence.
type cable struct {
	cut  atomic.Bool
	port int
}

type gatedWriter struct {
	io.Writer
	cut *atomic.Bool
}

func (g gatedWriter) Write(p []byte) (int, error) {
	if g.cut.Load() {
		return len(p), nil
	}
	return g.Writer.Write(p)
}

func newCable(t *testing.T, to int) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	c := &cable{port: listener.Addr().(*net.TCPAddr).Port}
	carry := func(dst, src net.Conn) {
		_, _ = io.Copy(gatedWriter{dst, &c.cut}, src)
		<-t.Context().Done()
		dst.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", to)); err == nil {
				go carry(near, far)
				go carry(far, near)
			} else {
				near.Close()
			}
		}
	}()
	return c
}

func TestANodeThatIsCutOffIsNamedWithinTheTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	nodes := withTimeout(rt.Nodes(t, 3), timeout)
	wire := newCable(t, nodes[0].Port)
	nodes[2].Port = wire.port
	var cutAt time.Time
	results := rt.Run(t, nodes, func(job *rendezvous.Job) error {
		if job.Node == 2 {
			cutAt = time.Now()
			wire.cut.Store(true)
		}
		return job.Explain(errors.New("a collective timed out"))
	})
	if waited := time.Since(cutAt); waited > timeout {
		t.Errorf("the nodes stopped after %v", waited)
	}
	allSay(t, results[:2], "node 2", "is lost", "--rpc_timeout")
	allSay(t, results[2:], "node 0", "is lost")
}

func TestAFailureReachesEveryProcess(t *testing.T) {
	nodes := withTimeout(rt.Nodes(t, 3), 2*time.Second)
	nodes[2].Host = 1 // a spare process
	results := rt.Run(t, nodes, func(job *rendezvous.Job) error {
		if job.Node == 1 && !job.Spare {
			return usage.Errorf("no such flag")
		}
		return nil
	})
	allSay(t, []error{results[0], results[2]}, "node 1", "stopped: no such flag")
	if !usage.Is(results[2]) {
		t.Error("a spare process does not end with its node's status")
	}

	allSay(t, rt.Run(t, nodes, func(job *rendezvous.Job) error {
		if job.Node == 0 {
			return job.Explain(errors.New("a collective failed though all are alive"))
		}
		return nil
	}), "node 0", "though all are alive")
}

func TestASignalOnOneNodeIsTheCauseOnAll(t *testing.T) {
	term := interrupt.Signal(syscall.SIGTERM)
	for node, err := range rt.Run(t, rt.Nodes(t, 3), func(job *rendezvous.Job) error {
		if job.Node == 1 {
			return term
		}
		return nil
	}) {
		if interrupt.Of(err) != term {
			t.Errorf("node %d ends with %v", node, err)
		}
	}
}

func TestNode0ReceivesWhatTheOthersPost(t *testing.T) {
	posts := make(chan string, 2)
	allSucceed(t, rt.Run(t, rt.Nodes(t, 3), func(job *rendezvous.Job) error {
		job.Receive(func(value []byte) { posts <- string(value) })
		err := job.Agree(t.Context(), "to listen", nil)
		if job.Node != 0 {
			job.Post(fmt.Append(nil, job.Node))
		}
		return err
	}))
	if got := <-posts + <-posts; got != "12" && got != "21" {
		t.Errorf("node 0 has received %s", got)
	}
}

func TestAnIPv6AddressMayHaveAZone(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1%lo]:0")
	if err != nil {
		t.Skip("there is no IPv6 on lo")
	}
	probe.Close()
	nodes := rt.Nodes(t, 2)
	nodes[0].Master, nodes[1].Master = "::1%lo", "::1%lo"
	allSucceed(t, rt.Run(t, nodes, idle))
}

func TestConnectionsThatAreNoNodesGetNothingAndEndNothing(t *testing.T) {
	nodes := rt.Nodes(t, 2)
	allSucceed(t, rt.Run(t, nodes, func(job *rendezvous.Job) error {
		if job.Node == 1 {
			for _, sent := range []string{"", "GET / HTTP/1.0\r\n\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"} {
				connection, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", nodes[0].Port))
				if err != nil {
					return err
				}
				fmt.Fprint(connection, sent)
				if answer, _ := io.ReadAll(connection); len(answer) > 0 {
					t.Errorf("%q is answered with %q", sent, answer)
				}
				connection.Close()
			}
		}
		return job.Agree(t.Context(), "to train", nil)
	}))
}

func TestAPortInUseIsNamed(t *testing.T) {
	t.Parallel()
	nodes := rt.Nodes(t, 2)
	holder, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", nodes[0].Port))
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	allSay(t, rt.Run(t, nodes[:1], idle), fmt.Sprint("port ", nodes[0].Port), "--training_pg_master_port")
}

func TestRunsFollowEachOtherOnOnePort(t *testing.T) {
	nodes := rt.Nodes(t, 3)
	var series sync.WaitGroup
	for node := range nodes {
		series.Go(func() {
			for run := range 5 {
				if err := rt.Run(t, nodes[node:node+1], idle)[0]; err != nil {
					t.Errorf("node %d, run %d: %v", node, run, err)
				}
			}
		})
	}
	series.Wait()
}

func TestStrangersAreTurnedAwayAndTheRunGoesOn(t *testing.T) {
	nodes := rt.Nodes(t, 2)
	nodes[0].Token, nodes[1].Token = "ours", "ours"
	nodes[0].Facts = []peers.Fact{{Name: "--path", Value: "private"}}
	nodes[1].Facts = nodes[0].Facts
	knock := func(change func(*rendezvous.Options)) {
		stranger := nodes[1]
		change(&stranger)
		results := rt.Run(t, []rendezvous.Options{stranger}, idle)
		if allSay(t, results, "turned this node away"); strings.Contains(fmt.Sprint(results), "private") {
			t.Errorf("a stranger was told a setting: %v", results)
		}
	}
	work := func(job *rendezvous.Job) error {
		if job.Node == 1 {
			knock(func(o *rendezvous.Options) { o.Facts = nil })
		}
		_, err := job.Gather(t.Context(), "to train", nil)
		return err
	}
	master := make(chan []error)
	go func() { master <- rt.Run(t, nodes[:1], work) }()
	knock(func(o *rendezvous.Options) { o.Token = "" })
	knock(func(o *rendezvous.Options) { o.Token = "theirs" })
	knock(func(o *rendezvous.Options) { o.JobID = "another" })
	allSucceed(t, append(rt.Run(t, nodes[1:], work), <-master...))
}

func TestAJobOnLocalhostListensOnLoopbackOnly(t *testing.T) {
	nodes := rt.Nodes(t, 2)
	allSucceed(t, rt.Run(t, nodes, func(job *rendezvous.Job) error {
		if job.Address != "127.0.0.1" {
			return fmt.Errorf("collectives would listen on %s", job.Address)
		}
		if got := job.ListensAt(); job.Node == 0 && got != fmt.Sprint("127.0.0.1:", nodes[0].Port) {
			return fmt.Errorf("the master listens on %s", got)
		}
		return nil
	}))
}
