// Package download owns fetching IGBH: where its files are, transfers that survive dropped
// connections, checksums, and unpacking.
package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// client talks to the publishers' servers, or to one mirror and nobody else.
type client struct {
	// Mirror, if not nil, stands in for the scheme and host of every address.
	Mirror *url.URL
	// Retries is how many attempts in a row may bring no new byte.
	Retries int
	// Pause is the wait before the first retry; it doubles up to half a minute.
	Pause time.Duration
	// Patience is how long a server may be silent.
	Patience time.Duration
}

const (
	// DefaultRetries outlasts an outage of about four minutes.
	DefaultRetries = 14
	// firstContactRetries keeps a machine without a network from waiting that long.
	firstContactRetries = 3
)

func (c client) locate(address string) (*url.URL, error) {
	published, err := url.Parse(address)
	if err != nil || c.Mirror == nil {
		return published, err
	}
	return c.Mirror.JoinPath(published.EscapedPath()), nil
}

// retry repeats attempt until it succeeds, fails for good, or gets no further for retries times in a row.
func (c client) retry(ctx context.Context, retries int, notify func(error), attempt func() (advanced bool, err error)) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: c.Pause, Multiplier: 2, RandomizationFactor: 0.2, MaxInterval: 30 * time.Second}
	for failures := 0; ; failures++ {
		advanced, err := attempt()
		if err == nil || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if final, ok := errors.AsType[*backoff.PermanentError](err); ok {
			return final.Err
		}
		if advanced {
			failures = 0
			pauses.Reset()
		}
		if failures >= retries {
			return fmt.Errorf("%w; check the network or give --mirror, and run the command again: it continues where it stopped", err)
		}
		notify(err)
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// get requests a byte range, or with "" everything, and hands a good response to read.
func (c client) get(ctx context.Context, address *url.URL, byteRange string, read func(*http.Response, io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.Patience, func() { cancel(fmt.Errorf("the server was silent for %v", c.Patience)) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return backoff.Permanent(err)
	}
	request.Header.Set("User-Agent", "rgat")
	request.Header.Set("Accept-Encoding", "identity") // offsets must count the file's own bytes
	if byteRange != "" {
		request.Header.Set("Range", "bytes="+byteRange)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("fetching %s: %w", address.Redacted(), errors.Unwrap(err))
	}
	defer response.Body.Close()

	switch status := response.StatusCode; {
	case status == http.StatusOK, status == http.StatusPartialContent:
		err = read(response, watchedReader{response.Body, watchdog, c.Patience})
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		err = fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
	default:
		err = backoff.Permanent(fmt.Errorf("the server answered %d %s; give --mirror the address of one that has this file",
			status, http.StatusText(status)))
	}
	if final, ok := errors.AsType[*backoff.PermanentError](err); ok {
		return backoff.Permanent(fmt.Errorf("fetching %s: %w", address.Redacted(), final.Err))
	}
	if err != nil {
		return fmt.Errorf("fetching %s: %w", address.Redacted(), err)
	}
	return nil
}

type watchedReader struct {
	body     io.Reader
	watchdog *time.Timer
	patience time.Duration
}

// Read runs the watchdog only while it waits, so that a slow disk is not taken for a silent server.
func (r watchedReader) Read(p []byte) (int, error) {
	r.watchdog.Reset(r.patience)
	defer r.watchdog.Stop()
	return r.body.Read(p)
}

// ask is get for the small requests that come before a transfer.
func (c client) ask(ctx context.Context, address *url.URL, byteRange string, read func(*http.Response, io.Reader) error) error {
	return c.retry(ctx, min(c.Retries, firstContactRetries), func(error) {}, func() (bool, error) {
		return false, c.get(ctx, address, byteRange, read)
	})
}

func (c client) text(ctx context.Context, address string) (string, error) {
	const maxBytes = 1 << 20
	located, err := c.locate(address)
	if err != nil {
		return "", err
	}
	var text []byte
	err = c.ask(ctx, located, "", func(_ *http.Response, body io.Reader) (err error) {
		text, err = io.ReadAll(io.LimitReader(body, maxBytes+1))
		if len(text) > maxBytes {
			return backoff.Permanent(errors.New("it is too long for a list of files"))
		}
		return err
	})
	return string(text), err
}

// span returns where a response's body starts in the file, and the file's size, or -1 if it is not told.
func span(response *http.Response) (start, size int64) {
	if response.StatusCode != http.StatusPartialContent {
		return 0, response.ContentLength
	}
	bounds, total, _ := strings.Cut(strings.TrimPrefix(response.Header.Get("Content-Range"), "bytes "), "/")
	first, _, _ := strings.Cut(bounds, "-")
	number := func(text string) int64 {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		return -1
	}
	return number(first), number(total)
}
