package download

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/cenkalti/backoff/v5"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/progress"
)

const copyBytes = 1 << 20

// probe asks for the file's size. It asks for a byte, as some servers refuse HEAD.
func (c client) probe(ctx context.Context, file *remote) error {
	return c.ask(ctx, file.address, "0-0", func(response *http.Response, _ io.Reader) error {
		_, file.size = span(response)
		file.etag = response.Header.Get("ETag")
		return nil
	})
}

// partPath holds the start of the file at target. Its name tells the edition of the file, so that
// the start of one is never joined to the end of another.
func (file *remote) partPath(target string) string {
	edition := file.md5
	if edition == "" {
		edition = fmt.Sprint(file.size, file.etag)
	}
	sum := sha256.Sum256([]byte(edition))
	return fmt.Sprintf("%s%x", partPrefix(target), sum[:6])
}

func partPrefix(target string) string {
	return filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+".part-")
}

// removeOtherParts frees the space of editions that the server no longer has.
func removeOtherParts(target, keep string) {
	entries, _ := os.ReadDir(filepath.Dir(target))
	for _, entry := range entries {
		if path := filepath.Join(filepath.Dir(target), entry.Name()); strings.HasPrefix(path, partPrefix(target)) && path != keep {
			os.Remove(path)
		}
	}
}

// transfer is a file on its way to the disk.
type transfer struct {
	file *remote
	part atomicfile.InPlace
	sum  hash.Hash
	have int64
	bar  *progress.Bar
}

// fetch brings a probed file to target, going on from whatever an earlier run got.
func (c client) fetch(ctx context.Context, file *remote, target string, bar *progress.Bar) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	path := file.partPath(target)
	removeOtherParts(target, path)
	part, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer part.Close()

	t := &transfer{file: file, part: atomicfile.InPlace{File: part}, sum: md5.New(), have: sizeOf(path), bar: bar}
	if file.md5 != "" {
		err = hashFile(ctx, t.sum, path, bar.Skip)
	} else {
		bar.Skip(t.have)
	}
	if err == nil && (file.size < 0 || t.have < file.size) {
		err = c.retry(ctx, c.Retries, func(err error) { bar.Printf("%v; trying again", err) }, func() (bool, error) {
			had := t.have
			err := c.get(ctx, file.address, t.rest(), t.receive)
			return t.have > had, err
		})
	}
	if err != nil {
		return err
	}
	if err := t.check(); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	if err := t.part.Sync(); err != nil {
		return err
	}
	return atomicfile.Move(atomicfile.Step{From: path, To: target})
}

// rest is the range to ask for. Where the size is not known, the range could be empty, which servers refuse.
func (t *transfer) rest() string {
	if t.have == 0 || t.file.size < 0 {
		return ""
	}
	return fmt.Sprint(t.have, "-")
}

func (t *transfer) receive(response *http.Response, body io.Reader) error {
	start, size := span(response)
	resized := size >= 0 && t.file.size >= 0 && size != t.file.size
	if resized || t.file.md5 == "" && response.Header.Get("ETag") != t.file.etag {
		return backoff.Permanent(errors.New("the file has changed on the server; run the command again"))
	}
	if start < 0 || start > t.have {
		return backoff.Permanent(errors.New("the server sent another part of the file than was asked for; try another --mirror"))
	}
	// A server that knows no ranges starts from the beginning.
	if _, err := io.CopyN(io.Discard, body, t.have-start); err != nil {
		return err
	}
	if t.file.size >= 0 {
		body = io.LimitReader(body, t.file.size-t.have)
	}
	if _, err := io.CopyBuffer(t, body, make([]byte, copyBytes)); err != nil {
		return err
	}
	if t.have < t.file.size {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func (t *transfer) Write(p []byte) (int, error) {
	n, err := t.part.WriteAt(p, t.have)
	if t.file.md5 != "" {
		t.sum.Write(p[:n])
	}
	t.have += int64(n)
	t.bar.Add(int64(n))
	if err != nil {
		return n, backoff.Permanent(fmt.Errorf("%w; check the disk and run the command again: it continues where it stopped", err))
	}
	return n, nil
}

func (t *transfer) check() error {
	const remedy = "it was removed, so run the command again, or try another --mirror"
	if t.file.size >= 0 && t.have != t.file.size {
		return fmt.Errorf("%s has %d bytes, not %d; %s", t.file.name, t.have, t.file.size, remedy)
	}
	if found := hex.EncodeToString(t.sum.Sum(nil)); t.file.md5 != "" && found != t.file.md5 {
		return fmt.Errorf("%s from %s has the MD5 %s, not %s; %s", t.file.name, t.file.address.Host, found, t.file.md5, remedy)
	}
	return nil
}

// hasChecksum reports whether the file at path has this MD5.
func hasChecksum(ctx context.Context, path, want string, count func(int64)) (bool, error) {
	sum := md5.New()
	err := hashFile(ctx, sum, path, count)
	return hex.EncodeToString(sum.Sum(nil)) == want, err
}

func hashFile(ctx context.Context, sum hash.Hash, path string, count func(int64)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyBuffer(sum, countedReader{ctx, io.LimitReader(file, sizeOf(path)), count}, make([]byte, copyBytes))
	return err
}

// countedReader reports what is read, and stops when ctx ends.
type countedReader struct {
	ctx    context.Context
	source io.Reader
	count  func(int64)
}

func (r countedReader) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	n, err := r.source.Read(p)
	r.count(int64(n))
	return n, err
}

// sizeOf is 0 for a file that does not exist.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
