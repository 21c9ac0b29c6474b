// Package gloo owns the binding to Gloo, which runs the collectives between CPU nodes. A small shim,
// compiled by scripts/build and embedded under the build tag gloo, gives the system's library a C interface.
package gloo

//go:generate sh -c "$(go env CXX) -std=c++17 -O3 -Wall -Werror -idirafter shim -shared -fPIC -s -o shim/shim.so shim/shim.cc $GLOO_LDFLAGS -lgloo"

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
	"unsafe"

	"github.com/rgat/rgat/internal/device"
)

// shim is the functions of shim/shim.cc.
var shim struct {
	create    func(rank, size int32, timeoutMilliseconds int64) uintptr
	destroy   func(group uintptr)
	adopt     func(group uintptr, peer, socket int32) string
	allReduce func(group uintptr, values unsafe.Pointer, count int) string
	allToAll  func(group uintptr, receive, send *device.Buffer, rounds int) string
	abort     func(group uintptr)
}

// Load says why Gloo cannot be used, if it cannot.
var Load = sync.OnceValue(loadShim)

var errAborted = errors.New("gloo: aborted")

// Group is one rank's end of a Gloo context. Its calls return when their work is done.
type Group struct {
	rank, size int
	handle     uintptr
	mesh       *mesh
	timeout    time.Duration
	// Addresses lets the other ranks connect to this one. It is a secret of the job.
	Addresses []byte
	aborted   chan struct{}
	running   sync.WaitGroup
}

// Listen opens a rank's port at an address of this machine, or on the first of GLOO_SOCKET_IFNAME's interfaces.
func Listen(rank, size int, host string, timeout time.Duration) (*Group, error) {
	if err := Load(); err != nil {
		return nil, err
	}
	m, err := openMesh(rank, size, host)
	if err != nil {
		return nil, fmt.Errorf("gloo: %w", err)
	}
	g := &Group{rank: rank, size: size, mesh: m, timeout: timeout, Addresses: m.invitation(), aborted: make(chan struct{})}
	if g.handle = shim.create(int32(rank), int32(size), timeout.Milliseconds()); g.handle == 0 {
		m.listener.Close()
		return nil, errors.New("gloo: it does not start without the loopback address 127.0.0.1")
	}
	return g, nil
}

// Connect takes the Addresses of every rank.
func (g *Group) Connect(all [][]byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), g.timeout)
	defer cancel()
	err := g.run(func() string {
		peers, err := g.mesh.connect(ctx, all)
		for peer, connection := range peers {
			if connection == nil {
				continue
			}
			if err == nil {
				err = g.adopt(peer, connection)
			}
			connection.Close()
		}
		if err != nil {
			return err.Error()
		}
		return ""
	})
	if err != nil {
		return fmt.Errorf("%w\nThe nodes must reach each other on any port; GLOO_SOCKET_IFNAME chooses the network", err)
	}
	return nil
}

// adopt gives Gloo a copy of the socket that leads to a peer.
func (g *Group) adopt(peer int, connection *net.TCPConn) error {
	raw, err := connection.SyscallConn()
	if err != nil {
		return err
	}
	var failure string
	err = raw.Control(func(socket uintptr) { failure = shim.adopt(g.handle, int32(peer), int32(socket)) })
	if failure != "" {
		return errors.New(failure)
	}
	return err
}

func (g *Group) Rank() int { return g.rank }

func (g *Group) Size() int { return g.size }

// AllReduce sums float32 values in place.
func (g *Group) AllReduce(q device.Queue, floats device.Buffer) error {
	if err := q.Sync(); err != nil || floats.Size == 0 {
		return err
	}
	return g.run(func() string { return shim.allReduce(g.handle, floats.Ptr, floats.Size/4) })
}

// AllToAll sends one buffer to each rank, and receives one from each, in one or more rounds.
func (g *Group) AllToAll(q device.Queue, receive, send []device.Buffer) error {
	for own := g.rank; own < len(send); own += g.size {
		q.Transfer(receive[own], send[own])
	}
	if err := q.Sync(); err != nil {
		return err
	}
	return g.run(func() string { return shim.allToAll(g.handle, &receive[0], &send[0], len(send)/g.size) })
}

// run leaves a call behind if it outlasts an abort: Gloo wakes no wait for a message that is half
// sent. With its sockets closed the call touches no more memory, and ends at its timeout.
func (g *Group) run(call func() string) error {
	const lastAddition = 50 * time.Millisecond
	done := make(chan string, 1)
	g.running.Go(func() { done <- call() })
	select {
	case failure := <-done:
		if failure != "" {
			return errors.New("gloo: " + failure)
		}
		return nil
	case <-g.aborted:
	}
	select {
	case <-done:
	case <-time.After(lastAddition):
	}
	return errAborted
}

// Abort fails the call in progress and all later ones. Another goroutine may call it, once, before Close.
func (g *Group) Abort(error) {
	shim.abort(g.handle)
	close(g.aborted)
}

// Close frees the group once no call is left in it.
func (g *Group) Close() {
	g.mesh.listener.Close()
	go func() {
		g.running.Wait()
		shim.destroy(g.handle)
	}()
}
