package rendezvous

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/rgat/rgat/internal/base/interrupt"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/dist/peers"
)

const retryInterval = 100 * time.Millisecond

// Options describe one process to its job.
type Options struct {
	Launch
	// Token is the job's secret. Without one, a job beyond loopback takes a file in the user's config folder.
	Token string
	// PublicData says that the job reads the benchmark's data or none, and so needs no secret.
	PublicData bool
	// Timeout bounds the wait for the others to join, and the time from a node's loss until all have stopped.
	Timeout time.Duration
	// GPUs are the UUIDs of those that this process may use.
	GPUs []string
	// Facts must be the same in every process.
	Facts []peers.Fact
	// Log is told for whom this process waits.
	Log io.Writer
}

func (o Options) warn(message string) { logging.To(o.Log).Warn(message) }

// Join returns once every process has joined with the same facts. The caller must Leave.
// A job of one process opens no port.
func Join(ctx context.Context, o Options) (*Job, error) {
	job := &Job{Place: Place{Nodes: 1, Processes: 1}, options: o, answers: make(chan reply, 1)}
	job.life, job.end = context.WithCancelCause(context.Background())
	if o.Processes == 1 {
		if o.Launcher != "" {
			o.warn(fmt.Sprintf("this process works alone, as its flags say, although it was started as one of several (%s)", o.Launcher))
		}
		return job, nil
	}
	hostname, _ := os.Hostname() // only for messages
	greeting := hello{o.Process, o.Processes, o.Host, hostname, rand.Text(), o.GPUs, o.Facts}
	if err := job.join(ctx, greeting); err != nil {
		job.close()
		if interrupt.Of(err) == 0 {
			err = o.NameLauncher(err)
		}
		return nil, err
	}
	return job, nil
}

func (j *Job) join(ctx context.Context, greeting hello) (err error) {
	address := j.options.masterAddress()
	if j.options.Process == 0 {
		if j.server, err = serve(ctx, j.options); err != nil {
			brief, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			return errors.Join(err, findRival(brief, j.options, greeting))
		}
		address = j.server.listeners[0].Addr().String()
	}
	var first reply
	if j.link, first, err = dialPatiently(ctx, address, j.options, greeting); err != nil {
		return err
	}
	j.pulse = newPulse(j.options.Timeout)
	go j.listen(first)
	go j.beat()

	answer, err := j.await(ctx)
	if err != nil {
		j.Fail(err) // which tells the others of a signal
		return err
	}
	j.Place = *answer.Welcome
	if connection, ok := peer.FromContext(j.link.stream.Context()); ok {
		if own := addressOf(connection.LocalAddr); !own.IsLoopback() {
			j.Address = own.String()
		}
	}
	return nil
}

// findRival lets a second node 0 meet the first, so that both stop and say why.
func findRival(ctx context.Context, o Options, greeting hello) error {
	o.Log = io.Discard
	rival, first, err := dialPatiently(ctx, o.masterAddress(), o, greeting)
	if err != nil {
		return nil //nolint:nilerr // no answer, a stranger's or our own: there is no rival
	}
	rival.close()
	if first.Verdict == nil {
		return nil
	}
	return first.Verdict.err()
}

// link is a process's stream to the master.
type link struct {
	connection *grpc.ClientConn
	stream     grpc.ClientStream
}

func (l *link) close() { _ = l.connection.Close() }

// dialPatiently waits for a master that has yet to start, and returns its first reply.
func dialPatiently(ctx context.Context, address string, o Options, greeting hello) (*link, reply, error) {
	patience, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	notice := waitNotice{log: o.Log}
	cause := "no answer"
	for patience.Err() == nil {
		l, first, err := dial(patience, address, o, greeting)
		switch code := status.Code(err); {
		case err == nil:
			return l, first, nil
		case code == codes.PermissionDenied || code == codes.AlreadyExists:
			return nil, first, fmt.Errorf("the master at %s turned this node away: %s", address, status.Convert(err).Message())
		case errors.As(err, new(refusal)):
			return nil, first, err
		case code == codes.Unimplemented:
			return nil, first, fmt.Errorf("the server at %s is another program, or another version of this one", address)
		case patience.Err() == nil:
			cause = status.Convert(err).Message()
		}
		notice.update("node 0 to open " + address)
		select {
		case <-patience.Done():
		case <-time.After(retryInterval):
		}
	}
	if ctx.Err() != nil {
		return nil, reply{}, context.Cause(ctx)
	}
	return nil, reply{}, fmt.Errorf("node 0 did not answer at %s within %v (%s).\n"+
		"Check --master_addr and --training_pg_master_port, or raise --rpc_timeout",
		address, o.Timeout, cause)
}

// refusal is this process's own reason not to go on with a master.
type refusal struct{ error }

func dial(ctx context.Context, address string, o Options, greeting hello) (*link, reply, error) {
	// gRPC would read the address as a URL, in which an IPv6 zone is an error.
	connect := func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	proof := &prover{options: o}
	connection, err := grpc.NewClient("passthrough:///master", grpc.WithContextDialer(connect),
		grpc.WithTransportCredentials(processTLS()), grpc.WithPerRPCCredentials(proof),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(codec{}), grpc.MaxCallRecvMsgSize(maxReplyBytes)))
	if err != nil {
		return nil, reply{}, err
	}
	l := &link{connection: connection}
	// The stream outlives ctx, which bounds only its opening.
	defer context.AfterFunc(ctx, l.close)()
	first, err := l.open(address, proof, greeting)
	if err != nil {
		l.close()
		return nil, first, err
	}
	return l, first, nil
}

// open greets a master that has proved itself, and returns its first reply.
func (l *link) open(address string, proof *prover, greeting hello) (first reply, err error) {
	l.stream, err = l.connection.NewStream(context.Background(), &streamShape, "/"+serviceName+"/"+streamName)
	if err != nil {
		return first, err
	}
	// A stream that the master has ended has no header, and a failure to send is also explained by the receive.
	header, _ := l.stream.Header()
	if proof.noSecret != nil || header != nil && !isProof(header.Get(proofHeader), proof.proofs.master) {
		return first, refusal{cmp.Or(proof.noSecret, fmt.Errorf("the server at %s does not know this job's secret, so it is not its master", address))}
	}
	if header != nil {
		_ = l.stream.SendMsg(&greeting)
	}
	err = l.stream.RecvMsg(&first)
	return first, err
}

// waitNotice says for whom a process waits, once the wait is long enough to wonder about.
type waitNotice struct {
	log io.Writer
	due time.Time
}

func (w *waitNotice) update(whom string) {
	const first, again = time.Second, 30 * time.Second
	switch now := time.Now(); {
	case whom == "":
		w.due = time.Time{}
	case w.due.IsZero():
		w.due = now.Add(first)
	case now.After(w.due):
		fmt.Fprintf(w.log, "Waiting for %s.\n", whom)
		w.due = now.Add(again)
	}
}
