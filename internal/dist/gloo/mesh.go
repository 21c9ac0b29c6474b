package gloo

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	keyBytes = 32
	// greetingTime is how long a connection may take to show the key.
	greetingTime = 30 * time.Second
)

// mesh makes one rank's connections to all others. Gloo would take the first connection to each of its ports for a
// rank, whoever made it. Here a caller must show the listener's random key, which only the job's nodes have been told.
type mesh struct {
	rank, size int
	listener   *net.TCPListener
	key        [keyBytes]byte
}

// openMesh listens at an address of this machine, or on the first of GLOO_SOCKET_IFNAME's interfaces.
func openMesh(rank, size int, host string) (*mesh, error) {
	address, err := netip.ParseAddr(host)
	if name, _, _ := strings.Cut(os.Getenv("GLOO_SOCKET_IFNAME"), ","); name != "" {
		address, err = addressOfInterface(name)
	}
	if err != nil {
		return nil, err
	}
	m := &mesh{rank: rank, size: size}
	rand.Read(m.key[:])
	m.listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0)))
	return m, err
}

func addressOfInterface(name string) (netip.Addr, error) {
	if card, err := net.InterfaceByName(name); err == nil {
		networks, _ := card.Addrs() // the error below fits this failure too
		for _, network := range networks {
			if prefix, err := netip.ParsePrefix(network.String()); err == nil {
				return inZone(prefix.Addr(), name), nil
			}
		}
	}
	return netip.Addr{}, fmt.Errorf("GLOO_SOCKET_IFNAME is %q; it must name a network interface that has an address, or be unset", name)
}

// inZone gives a link-local IPv6 address the interface through which this machine reaches it.
func inZone(address netip.Addr, zone string) netip.Addr {
	if address.IsLinkLocalUnicast() {
		return address.WithZone(zone)
	}
	return address
}

// invitation is the key followed by the address.
func (m *mesh) invitation() []byte { return append(m.key[:], m.listener.Addr().String()...) }

// connect calls the lower ranks and answers the higher ones, and then closes the listener. The rank's own entry is nil.
func (m *mesh) connect(ctx context.Context, invitations [][]byte) ([]*net.TCPConn, error) {
	peers := make([]*net.TCPConn, m.size)
	connecting, ctx := errgroup.WithContext(ctx)
	for peer := range m.rank {
		connecting.Go(func() (err error) {
			if peers[peer], err = m.call(ctx, invitations[peer]); err != nil {
				return fmt.Errorf("rank %d cannot reach rank %d: %w", m.rank, peer, err)
			}
			return nil
		})
	}
	connecting.Go(func() error { return m.answer(ctx, peers) })
	err := connecting.Wait()
	return peers, err
}

func (m *mesh) call(ctx context.Context, invitation []byte) (*net.TCPConn, error) {
	address, err := netip.ParseAddrPort(string(invitation[keyBytes:]))
	if err != nil {
		return nil, err
	}
	address = netip.AddrPortFrom(inZone(address.Addr(), m.listener.Addr().(*net.TCPAddr).Zone), address.Port())
	connection, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, address)
	if err == nil {
		_, err = connection.Write(binary.BigEndian.AppendUint32(invitation[:keyBytes:keyBytes], uint32(m.rank)))
	}
	return connection, err
}

// caller is a connection that has shown the key.
type caller struct {
	rank       int
	connection *net.TCPConn
}

func (m *mesh) answer(ctx context.Context, peers []*net.TCPConn) error {
	var greeting sync.WaitGroup
	defer greeting.Wait()
	defer m.listener.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	callers := make(chan caller)
	greeting.Go(func() {
		for ctx.Err() == nil {
			if connection, err := m.listener.AcceptTCP(); err == nil {
				greeting.Go(func() { m.greet(ctx, connection, callers) })
			} else if ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond) // strangers may have used up the descriptors for a while
			}
		}
	})
	for missing := m.rank + 1; missing < m.size; {
		select {
		case <-ctx.Done():
			return fmt.Errorf("rank %d has not heard from rank %d: %w", m.rank, missing, context.Cause(ctx))
		case c := <-callers:
			peers[c.rank] = c.connection
		}
		for missing < m.size && peers[missing] != nil {
			missing++
		}
	}
	return nil
}

// greet passes on a connection that shows the key, and closes any other without a word.
func (m *mesh) greet(ctx context.Context, connection *net.TCPConn, callers chan<- caller) {
	var shown [keyBytes + 4]byte
	_ = connection.SetReadDeadline(time.Now().Add(greetingTime)) // it fails only on a closed connection
	stop := context.AfterFunc(ctx, func() { connection.Close() })
	_, err := io.ReadFull(connection, shown[:])
	rank := int(binary.BigEndian.Uint32(shown[keyBytes:]))
	if stop() && err == nil && subtle.ConstantTimeCompare(shown[:keyBytes], m.key[:]) == 1 && rank > m.rank && rank < m.size {
		select {
		case callers <- caller{rank, connection}:
			return
		case <-ctx.Done():
		}
	}
	connection.Close()
}
