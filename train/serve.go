package train

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/serve"
	"github.com/rgat/rgat/internal/train/predict"
)

// ServeOptions say which weights answer, where, and within which limits. A zero takes the default.
type ServeOptions struct {
	EvaluateOptions `yaml:",inline"`
	Listen          string  `yaml:"listen" help:"HOST:PORT; any but a loopback address needs RGAT_SERVE_TOKEN, and port 0 takes a free one (default 127.0.0.1:8080)"`
	MaxRequestSize  string  `yaml:"max_request_size" help:"a larger request gets the status 413 (default 1MiB)"`
	MaxRequestNodes int     `yaml:"max_request_nodes" range:"0..100000000" help:"a request with more ids and rows gets 413 (default 10000)"`
	MaxQueue        int     `yaml:"max_queue" range:"0.." help:"the most requests in progress; any more get the status 429 (default 1024)"`
	Timeout         float64 `yaml:"timeout" range:"0..86400" help:"seconds for a request to arrive, for its answer to be computed, and for shutting down (default 30)"`
	// Token is what clients must send as a bearer token. The default is RGAT_SERVE_TOKEN.
	Token string `yaml:"-"`
	// Ready, if set, is given the server's URL once it answers.
	Ready func(url string) `yaml:"-"`
}

// Serve answers over HTTP until the context ends. It then finishes the requests that are under way, and returns nil.
// The package model gives the same answers without HTTP.
func Serve(ctx context.Context, o ServeOptions) error {
	if err := cmp.Or(checkOwn(&o), requireOneProcess("serve")); err != nil {
		return err
	}
	maxBytes, err := humanize.ParseBytes(cmp.Or(o.MaxRequestSize, "1MiB"))
	if err != nil || maxBytes == 0 || maxBytes > 1<<30 {
		return usage.Errorf("--max_request_size is %q; give a size such as 4MiB, of at most 1GiB", o.MaxRequestSize)
	}
	options := serve.Options{
		Listen: cmp.Or(o.Listen, "127.0.0.1:8080"), Token: strings.TrimSpace(cmp.Or(o.Token, os.Getenv(serve.TokenVariable))),
		MaxBytes: int64(maxBytes), MaxNodes: cmp.Or(o.MaxRequestNodes, 10_000), MaxQueue: cmp.Or(o.MaxQueue, 1024),
		Timeout: time.Duration(cmp.Or(o.Timeout, 30) * float64(time.Second)), Log: logging.To(o.Progress), Ready: o.Ready,
	}
	return serve.Run(ctx, options, func() (*predict.Server, error) {
		return predict.Serve(ctx, o.source(), o.request("serve"), options.Log)
	})
}
