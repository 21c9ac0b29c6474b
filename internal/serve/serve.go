// Package serve answers for a trained model over HTTP. openapi.json describes its paths.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/train/predict"
)

// TokenVariable is the environment variable that holds the bearer token.
const TokenVariable = "RGAT_SERVE_TOKEN"

// Options are a server's address and limits.
type Options struct {
	Listen string
	// Token may be empty only on a loopback address.
	Token string
	// MaxBytes and MaxNodes bound one request, and MaxQueue the requests that are under way.
	MaxBytes           int64
	MaxNodes, MaxQueue int
	// Timeout bounds each of three stages: receiving a request, computing its answer, and sending that.
	Timeout time.Duration
	Log     *logging.Logger
	// Ready, if set, is given the server's URL once it answers.
	Ready func(url string)
}

// Run takes the address, opens the model, and answers until the context ends. It then finishes the requests under way.
func Run(ctx context.Context, o Options, open func() (*predict.Server, error)) error {
	listener, err := listen(o)
	if err != nil {
		return err
	}
	defer listener.Close()
	model, err := open()
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: newHandler(model, o), ErrorLog: zap.NewStdLog(o.Log.Desugar()), MaxHeaderBytes: 16 << 10,
		ReadHeaderTimeout: min(o.Timeout, 10*time.Second), ReadTimeout: o.Timeout, WriteTimeout: 3 * o.Timeout, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	url := "http://" + listener.Addr().String()
	o.Log.Infof("Listening on %s", url)
	if o.Ready != nil {
		o.Ready(url)
	}
	select {
	case err = <-failed:
	case <-ctx.Done():
		shutDown(server, o)
	}
	return cmp.Or(err, server.Close(), model.Close())
}

// listen refuses an address before it takes it.
func listen(o Options) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", o.Listen)
	if err != nil {
		return nil, usage.Errorf("--listen: %w; give HOST:PORT, such as 127.0.0.1:8080", err)
	}
	if o.Token == "" && !address.IP.IsLoopback() {
		return nil, usage.Errorf("--listen %s is open to other machines, so it needs a secret in %s, which clients send as a bearer token", o.Listen, TokenVariable)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return listener, nil
}

func shutDown(server *http.Server, o Options) {
	ctx, cancel := context.WithTimeout(context.Background(), o.Timeout)
	defer cancel()
	if errors.Is(server.Shutdown(ctx), context.DeadlineExceeded) {
		o.Log.Warnf("some requests had not ended after %v, and were dropped", o.Timeout)
	}
	o.Log.Info("Stopped.")
}
