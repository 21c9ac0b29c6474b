package rendezvous

import (
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"

	"google.golang.org/grpc/credentials"
)

// A connection is TLS with a throwaway certificate. Each side then proves that it knows the job's secret, with a
// value that holds for this connection alone. The secret never travels, and the process proves itself first, so
// the master tells a stranger nothing; the process sends its settings only once the master has answered in kind.
const (
	proofHeader = "job-proof"
	ofProcess   = "process"
	ofMaster    = "master"
)

func masterTLS() (credentials.TransportCredentials, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	return credentials.NewTLS(&tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
	}), err
}

// processTLS checks no certificate, as the master's proof takes its place.
func processTLS() credentials.TransportCredentials {
	return credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true})
}

// proofs are what the two sides of one connection show.
type proofs struct{ process, master string }

func proofsFor(connection credentials.AuthInfo, jobID, secret string) (proofs, error) {
	info, ok := connection.(credentials.TLSInfo)
	if !ok {
		return proofs{}, errors.New("the connection is not encrypted")
	}
	binding, err := info.State.ExportKeyingMaterial("EXPORTER-rgat-rendezvous", nil, sha256.Size)
	sign := func(side string) string {
		mac := hmac.New(sha256.New, []byte(secret))
		fmt.Fprintf(mac, "%s %q %x", side, jobID, binding)
		return hex.EncodeToString(mac.Sum(nil))
	}
	return proofs{sign(ofProcess), sign(ofMaster)}, err
}

func isProof(shown []string, want string) bool {
	return len(shown) == 1 && hmac.Equal([]byte(shown[0]), []byte(want))
}

// prover puts a process's proof into the header of its stream. It reads the secret only once the master has
// answered, since the master may have had to make the file, and NFS would remember that it was missing.
type prover struct {
	options Options
	proofs  proofs
	// noSecret says why the process has shown no proof.
	noSecret error
}

func (p *prover) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	secret, err := p.options.secret()
	if p.noSecret = err; err != nil {
		return map[string]string{}, nil //nolint:nilerr // the master must see the attempt, to tell its user of it
	}
	request, _ := credentials.RequestInfoFromContext(ctx)
	p.proofs, err = proofsFor(request.AuthInfo, p.options.JobID, secret)
	return map[string]string{proofHeader: p.proofs.process}, err
}

func (*prover) RequireTransportSecurity() bool { return true }
