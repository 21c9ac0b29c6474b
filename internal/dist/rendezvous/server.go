package rendezvous

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// Limits on a connection that has not shown the secret.
const (
	strangersTime  = 5 * time.Second
	maxHeaderBytes = 4 << 10
)

// server connects the processes' streams to the hub.
type server struct {
	hub       *hub
	options   Options
	secret    string
	grpc      *grpc.Server
	listeners []net.Listener
	// warned keeps strangers from filling the log.
	warned sync.Once
}

func serve(ctx context.Context, o Options) (*server, error) {
	secret, err := o.secret()
	if err != nil {
		return nil, err
	}
	encrypted, err := masterTLS()
	if err != nil {
		return nil, err
	}
	listeners, err := listen(ctx, o)
	if err != nil {
		return nil, err
	}
	s := &server{hub: newHub(o.Processes, o.Timeout), options: o, secret: secret, listeners: listeners}
	s.grpc = grpc.NewServer(grpc.Creds(encrypted), grpc.ForceServerCodec(codec{}),
		grpc.MaxRecvMsgSize(maxRequestBytes), grpc.MaxHeaderListSize(maxHeaderBytes), grpc.MaxConcurrentStreams(1),
		grpc.ConnectionTimeout(time.Second), grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: strangersTime}))
	shape := streamShape
	shape.Handler = s.attend
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: serviceName, Streams: []grpc.StreamDesc{shape}}, nil)
	var addresses []netip.Addr
	for _, listener := range listeners {
		addresses = append(addresses, addressOf(listener.Addr()))
		go func() { _ = s.grpc.Serve(listener) }() // if it ends early, the processes report the master as lost
	}
	if !o.OnLocalhost() && allLoopback(addresses) {
		s.suspect(fmt.Sprintf("on node 0, the name %s stands only for loopback (see /etc/hosts), so no other machine can join; "+
			"give node 0's address as --master_addr", o.Master))
	}
	go s.hub.watch()
	return s, nil
}

// suspect warns of what may keep a node from joining, and keeps it for the error in case one does not.
func (s *server) suspect(obstacle string) {
	s.options.warn(obstacle)
	s.hub.noteObstacle(obstacle)
}

// authenticate answers a process's proof with the master's.
func (s *server) authenticate(stream grpc.ServerStream, connection *peer.Peer) error {
	proofs, err := proofsFor(connection.AuthInfo, s.options.JobID, s.secret)
	if err != nil || !isProof(metadata.ValueFromIncomingContext(stream.Context(), proofHeader), proofs.process) {
		s.warned.Do(func() {
			s.suspect(fmt.Sprintf("a process at %s was turned away, as it belongs to another job or lacks this one's secret; "+
				"if it is meant to join, %s", addressOf(connection.Addr), giveToken))
		})
		return status.Error(codes.PermissionDenied, "it belongs to another job, or has another secret; "+giveToken)
	}
	return stream.SendHeader(metadata.Pairs(proofHeader, proofs.master))
}

func (s *server) attend(_ any, stream grpc.ServerStream) error {
	connection, _ := peer.FromContext(stream.Context())
	if err := s.authenticate(stream, connection); err != nil {
		return err
	}
	var greeting hello
	if err := stream.RecvMsg(&greeting); err != nil {
		return err
	}
	m, err := s.hub.admit(greeting, addressOf(connection.LocalAddr))
	if err != nil {
		return err
	}
	go func() {
		for {
			var r request
			if err := stream.RecvMsg(&r); err != nil {
				s.hub.lose(m, "its connection closed")
				return
			}
			s.hub.handle(m, r)
		}
	}()

	beats := time.NewTicker(heartbeat(s.hub.timeout))
	defer beats.Stop()
	for {
		var next reply
		select {
		case next = <-m.replies:
		case <-s.hub.ended:
			next.Verdict = s.hub.verdict
			// A result that came before the verdict is still owed.
			if len(m.replies) > 0 {
				next = <-m.replies
			}
		case <-beats.C:
			next.Waiting = s.hub.waitingFor(m)
		}
		if err := stream.SendMsg(&next); err != nil || next.Verdict != nil {
			return err
		}
	}
}

// stop lets the processes hear the verdict, but waits for no frozen one.
func (s *server) stop() {
	s.hub.close()
	impatience := time.AfterFunc(heartbeat(s.hub.timeout), s.grpc.Stop)
	defer impatience.Stop()
	s.grpc.GracefulStop()
}
