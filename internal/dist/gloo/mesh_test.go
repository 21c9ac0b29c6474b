package gloo

import (
	"io"
	"net"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rgat/rgat/internal/testkit"
)

func TestRanksConnectPastConnectionsWithoutTheKey(t *testing.T) {
	t.Setenv("GLOO_SOCKET_IFNAME", "")
	const size = 3
	var meshes []*mesh
	var invitations [][]byte
	for rank := range size {
		m := testkit.Must(openMesh(rank, size, "127.0.0.1"))
		meshes, invitations = append(meshes, m), append(invitations, m.invitation())
	}
	var strangers []net.Conn
	for _, sent := range [][]byte{nil, []byte("GET /"), append(make([]byte, keyBytes), 0, 0, 0, 1)} {
		stranger := testkit.Must(net.Dial("tcp", meshes[0].listener.Addr().String()))
		defer stranger.Close()
		testkit.Must(stranger.Write(sent))
		strangers = append(strangers, stranger)
	}

	peers := make([][]*net.TCPConn, size)
	var connecting errgroup.Group
	for rank, m := range meshes {
		connecting.Go(func() (err error) {
			peers[rank], err = m.connect(t.Context(), invitations)
			return err
		})
	}
	testkit.Check(t, connecting.Wait())
	for rank := range size {
		for peer := range rank {
			near, far := peers[rank][peer], peers[peer][rank]
			if near.LocalAddr().String() != far.RemoteAddr().String() {
				t.Errorf("rank %d takes %v for rank %d, which is at %v", peer, far.RemoteAddr(), rank, near.LocalAddr())
			}
			near.Close()
			far.Close()
		}
	}
	for _, stranger := range strangers {
		if answer, _ := io.ReadAll(stranger); len(answer) > 0 {
			t.Errorf("a stranger has received %q", answer)
		}
	}
}
