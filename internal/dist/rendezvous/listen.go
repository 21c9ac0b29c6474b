package rendezvous

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"
)

// names is the part of the system's resolver and network that tests replace.
type names struct {
	forward func(ctx context.Context, network, host string) ([]netip.Addr, error)
	reverse func(ctx context.Context, address string) ([]string, error)
	own     func() ([]net.Addr, error)
}

var systemNames = names{net.DefaultResolver.LookupNetIP, net.DefaultResolver.LookupAddr, net.InterfaceAddrs}

// errNotOurs says that this machine has none of the master's addresses.
var errNotOurs = errors.New("--master_addr must be an address of node 0 itself, and not that of a proxy or a load balancer")

// listen opens the master's port on those addresses of --master_addr that this machine has, and on no other.
// It waits for a name to lead here: for some seconds after a pod has started, its name is unknown or its predecessor's.
func listen(ctx context.Context, o Options) ([]net.Listener, error) {
	patience, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	_, notAnAddress := netip.ParseAddr(o.masterHost())
	notice := waitNotice{log: o.Log}
	var cause error
	for {
		addresses, err := systemNames.resolve(patience, o.masterHost())
		if err == nil {
			var listeners []net.Listener
			if listeners, err = listenAt(addresses, o.Port); notAnAddress == nil || !errors.Is(err, errNotOurs) {
				return listeners, err
			}
		}
		if cause == nil || patience.Err() == nil {
			cause = err
		}
		notice.update("the name " + o.Master + " to lead to this machine, which is node 0")
		select {
		case <-patience.Done():
			return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("--master_addr %s does not lead here after %v: %w", o.Master, o.Timeout, cause))
		case <-time.After(time.Second):
		}
	}
}

func listenAt(addresses []netip.Addr, port int) (listeners []net.Listener, err error) {
	for _, address := range addresses {
		listener, err := net.Listen("tcp", netip.AddrPortFrom(address, uint16(port)).String())
		switch {
		case err == nil:
			listeners = append(listeners, listener)
		case !errors.Is(err, syscall.EADDRNOTAVAIL) && !errors.Is(err, syscall.EAFNOSUPPORT):
			for _, opened := range listeners {
				opened.Close()
			}
			return nil, fmt.Errorf("cannot open port %d for the other nodes: %w.\n"+
				"Stop the job that holds it, or give every node another --training_pg_master_port", port, err)
		}
	}
	if len(listeners) == 0 {
		return nil, fmt.Errorf("this machine does not have the address %s; %w", addresses[0], errNotOurs)
	}
	return listeners, nil
}

// resolve returns a host's addresses. Debian's /etc/hosts gives a machine's own name a loopback address, and so hides
// the one that the other nodes get from DNS. That one is found by looking up this machine's addresses in reverse.
func (n names) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address.Unmap()}, nil
	}
	addresses, err := n.forward(ctx, "ip", host)
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	if err == nil && allLoopback(addresses) {
		addresses = append(addresses, n.ownAddressesNamed(ctx, host)...)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses), err
}

func allLoopback(addresses []netip.Addr) bool {
	return !slices.ContainsFunc(addresses, func(address netip.Addr) bool { return !address.IsLoopback() })
}

func (n names) ownAddressesNamed(ctx context.Context, host string) (found []netip.Addr) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	label := func(name string) string { return strings.ToLower(strings.Split(name, ".")[0]) }
	own, _ := n.own() // without them, the master warns that it listens on loopback alone
	for _, network := range own {
		prefix, err := netip.ParsePrefix(network.String())
		if err != nil || !prefix.Addr().IsGlobalUnicast() {
			continue
		}
		known, _ := n.reverse(ctx, prefix.Addr().String()) // most addresses have no name
		if slices.ContainsFunc(known, func(name string) bool { return label(name) == label(host) }) {
			found = append(found, prefix.Addr())
		}
	}
	return found
}

func addressOf(endpoint net.Addr) netip.Addr {
	return endpoint.(*net.TCPAddr).AddrPort().Addr().Unmap()
}
