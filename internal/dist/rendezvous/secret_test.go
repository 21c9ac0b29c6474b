package rendezvous

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/rgat/rgat/internal/testkit"
)

// newHome gives the test a home folder, and returns the path of the secret in it.
func newHome(t *testing.T) string {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	return filepath.Join(testkit.Must(os.UserConfigDir()), "rgat", "job_token")
}

// remote describes a process of a job beyond loopback, which no test starts.
func remote(process int) Options {
	return Options{Launch: Launch{Process: process, Processes: 2, Master: "node0.invalid"}}
}

func TestNodesThatShareAHomeShareASecret(t *testing.T) {
	newHome(t)
	made, read := testkit.Must(remote(0).secret()), testkit.Must(remote(1).secret())
	if again := testkit.Must(remote(0).secret()); len(made) < 20 || read != made || again != made {
		t.Errorf("the secrets are %q, %q and %q", made, read, again)
	}
}

func TestANodeWithoutTheFileNamesTheToken(t *testing.T) {
	newHome(t)
	if _, err := remote(1).secret(); err == nil || !strings.Contains(err.Error(), "--job_token") {
		t.Errorf("got %v", err)
	}
}

func TestASecretThatOthersCanReadIsRefused(t *testing.T) {
	path := newHome(t)
	testkit.Must(remote(0).secret())
	testkit.Check(t, os.Chmod(path, 0o644))
	if secret, err := remote(0).secret(); err == nil {
		t.Errorf("got %q", secret)
	}
}

func TestOnlyPrivateDataBeyondLoopbackMakesTheFile(t *testing.T) {
	path := newHome(t)
	public, local, given := remote(0), remote(0), remote(0)
	public.PublicData, local.Master, given.Token = true, "::1", "ours"
	for _, o := range []Options{public, local, given} {
		testkit.Must(o.secret())
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the file was made")
	}
}

func TestAServerWithoutTheSecretHearsNoSettings(t *testing.T) {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	heard := make(chan error, 1)
	other := grpc.NewServer(grpc.Creds(testkit.Must(masterTLS())), grpc.ForceServerCodec(codec{}),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			shown, _ := metadata.FromIncomingContext(stream.Context())
			heard <- errors.Join(stream.SendHeader(metadata.Pairs(proofHeader, shown.Get(proofHeader)[0])), stream.RecvMsg(&hello{}))
			return nil
		}))
	go func() { _ = other.Serve(listener) }()
	defer other.Stop()
	launch := Launch{Process: 1, Processes: 2, Master: DefaultMaster, Port: listener.Addr().(*net.TCPAddr).Port}
	_, err := Join(t.Context(), Options{Launch: launch, Token: "ours", Timeout: 20 * time.Second, Log: io.Discard})
	if received := <-heard; received == nil || err == nil {
		t.Errorf("the server's receive gave %v, and joining gave %v", received, err)
	}
}

func TestTheMastersNameResolvesToItsOwnAddressesAlone(t *testing.T) {
	for listed, want := range map[string][]string{"10.0.0.9": {"10.0.0.9"}, "127.0.1.1": {"10.0.0.1", "127.0.1.1"}} {
		got := testkit.Must(names{
			forward: func(context.Context, string, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("::ffff:" + listed)}, nil
			},
			reverse: func(_ context.Context, address string) ([]string, error) {
				return map[string][]string{"10.0.0.1": {"Node0.cluster.example."}, "10.1.0.1": {"node0-public.example."}}[address], nil
			},
			own: func() ([]net.Addr, error) {
				mask := net.CIDRMask(24, 32)
				return []net.Addr{&net.IPNet{IP: net.IP{10, 0, 0, 1}, Mask: mask}, &net.IPNet{IP: net.IP{10, 1, 0, 1}, Mask: mask}}, nil
			},
		}.resolve(t.Context(), "node0"))
		if !slices.EqualFunc(got, want, func(a netip.Addr, b string) bool { return a.String() == b }) {
			t.Errorf("listed as %s: got %v, want %v", listed, got, want)
		}
	}
}
