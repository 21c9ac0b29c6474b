package download

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/prepare/stage"
	"github.com/rgat/rgat/internal/testkit"
)

const (
	tinyPath    = "/igb-heterogeneous/igb_heterogeneous_tiny.tar.gz"
	listingPath = "/metadata/gnn-igbh-dataset-full"
	fullPath    = "/graph_neural_network/datasets/igbh/full/processed/"
)

// mirror is a server on loopback that misbehaves as it is told.
type mirror struct {
	files map[string][]byte
	// archive is the one whose checksum the client expects.
	archive []byte
	// dropAfter cuts every response after this many bytes.
	dropAfter int
	// before may answer in the server's place.
	before func(w http.ResponseWriter, r *http.Request) (answered bool)
	sent   atomic.Int64
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.before != nil && m.before(w, r) {
		return
	}
	content, ok := m.files[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("ETag", `"`+checksum(content)+`"`)
	http.ServeContent(&droppingWriter{ResponseWriter: w, mirror: m}, r, "", time.Time{}, bytes.NewReader(content))
}

type droppingWriter struct {
	http.ResponseWriter
	mirror  *mirror
	written int
}

func (w *droppingWriter) Write(p []byte) (int, error) {
	drop := w.mirror.dropAfter > 0 && w.written+len(p) > w.mirror.dropAfter
	if drop {
		p = p[:w.mirror.dropAfter-w.written]
	}
	w.written += len(p)
	w.mirror.sent.Add(int64(len(p)))
	n, err := w.ResponseWriter.Write(p)
	if drop {
		w.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// job is one data set to fetch, from a mirror that serves only while it runs.
type job struct {
	*mirror
	t          *testing.T
	path, size string
	want       map[string][]byte
}

func (j job) run(ctx context.Context) error {
	server := httptest.NewServer(j.mirror)
	defer server.Close()
	address, _ := url.Parse(server.URL)
	c := client{Mirror: address, Retries: 2, Pause: time.Millisecond, Patience: time.Second}
	s, err := stage.Open(ctx, "download", j.path, j.size, nil)
	if err != nil {
		return err
	}
	defer s.Close()
	if isArchive(j.size) {
		return c.getArchive(ctx, s, j.size, j.path, checksum(j.archive), nil)
	}
	return c.getFiles(ctx, s, j.size, nil)
}

func (j job) file(name string) string { return filepath.Join(j.path, j.size, "processed", name) }

func (j job) mustSucceed() {
	j.t.Helper()
	if err := j.run(j.t.Context()); err != nil {
		j.t.Fatal(err)
	}
	got := map[string][]byte{}
	err := filepath.WalkDir(filepath.Join(j.path, j.size), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != ".lock" {
			got[strings.TrimPrefix(path, j.file("")+"/")], err = os.ReadFile(path)
		}
		return err
	})
	if err != nil || !maps.EqualFunc(got, j.want, bytes.Equal) {
		j.t.Fatalf("%d files, which are not the server's %d (%v)", len(got), len(j.want), err)
	}
}

func (j job) mustFail(cause string) {
	j.t.Helper()
	if err := j.run(j.t.Context()); err == nil || !strings.Contains(err.Error(), cause) {
		j.t.Fatalf("got %v, want an error with %q", err, cause)
	}
	j.mustHaveNoDataSet()
}

func (j job) mustHaveNoDataSet() {
	j.t.Helper()
	if _, err := os.Stat(j.file("")); !errors.Is(err, fs.ErrNotExist) {
		j.t.Fatalf("a failed download left a data set (%v)", err)
	}
}

func checksum(content []byte) string { return fmt.Sprintf("%x", md5.Sum(content)) }

func noise(seed byte, length int) []byte {
	content := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

func someFiles() map[string][]byte {
	return map[string][]byte{"paper/node_feat.npy": noise(1, 100_000), "a__b__c/edge_index.npy": noise(2, 30_000), "LICENSE.txt": noise(3, 10)}
}

func tinyJob(t *testing.T, extra ...tar.Header) job {
	j := job{mirror: &mirror{}, t: t, path: t.TempDir(), size: "tiny", want: someFiles()}
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipper)
	err := entries.WriteHeader(&tar.Header{Name: "./tiny/", Typeflag: tar.TypeDir})
	for name, content := range j.want {
		err = errors.Join(err, entries.WriteHeader(&tar.Header{Name: "./tiny/processed/" + name, Size: int64(len(content))}))
		_, written := entries.Write(content)
		err = errors.Join(err, written)
	}
	for _, entry := range extra {
		err = errors.Join(err, entries.WriteHeader(&entry))
	}
	if err := errors.Join(err, entries.Close(), zipper.Close()); err != nil {
		t.Fatal(err)
	}
	j.archive = archive.Bytes()
	j.files = map[string][]byte{tinyPath: j.archive}
	return j
}

func fullJob(t *testing.T) job {
	j := job{mirror: &mirror{files: map[string][]byte{}}, t: t, path: t.TempDir(), size: "full", want: someFiles()}
	// The host that is named here does not matter: only the mirror is asked.
	j.files[listingPath+".uri"] = []byte("http://127.0.0.1:1/graph_neural_network/datasets/igbh\n")
	for name, content := range j.want {
		j.files[fullPath+name] = content
		j.files[listingPath+".md5"] = fmt.Appendf(j.files[listingPath+".md5"], "%s  full/processed/%s\n", checksum(content), name)
	}
	return j
}

func largeJob(t *testing.T) job {
	j := job{mirror: &mirror{files: map[string][]byte{}}, t: t, path: t.TempDir(), size: "large", want: map[string][]byte{}}
	files, err := client{}.largeFiles()
	if err != nil || len(files) != 20 {
		t.Fatalf("large has %d files (%v), and IGB lists 20", len(files), err)
	}
	for i, file := range files {
		j.want[file.name] = noise(byte(i), 9000)
		j.files["/igb_large/processed/"+file.name] = j.want[file.name]
	}
	return j
}

func eachJob(t *testing.T, test func(t *testing.T, j job)) {
	for name, newJob := range map[string]func(*testing.T) job{"tiny": func(t *testing.T) job { return tinyJob(t) }, "large": largeJob, "full": fullJob} {
		t.Run(name, func(t *testing.T) { test(t, newJob(t)) })
	}
}

// eachByteOnce fails if the server sent more than its files, and a byte for each probe.
func (j job) eachByteOnce() {
	j.t.Helper()
	var most int64
	for _, content := range j.files {
		most += int64(len(content)) + 1
	}
	if j.sent.Load() > most {
		j.t.Errorf("the server sent %d bytes of %d", j.sent.Load(), most)
	}
}

func TestDroppedConnectionsAreResumed(t *testing.T) {
	eachJob(t, func(_ *testing.T, j job) {
		j.dropAfter = 7000
		j.mustSucceed()
		j.eachByteOnce()
	})
}

func TestBusyAndSilentServersAreRetried(t *testing.T) {
	j := tinyJob(t)
	var requests atomic.Int64
	j.before = func(w http.ResponseWriter, r *http.Request) bool {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			w.WriteHeader(http.StatusTooManyRequests)
		case 4:
			_, _ = w.Write(j.archive[:5000])
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			return false
		}
		return true
	}
	j.mustSucceed()
}

func TestServerWithoutRangesOrSizes(t *testing.T) {
	j := tinyJob(t)
	var requests atomic.Int64
	j.before = func(w http.ResponseWriter, _ *http.Request) bool {
		if requests.Add(1) == 2 {
			_, _ = w.Write(j.archive[:50_000])
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write(j.archive)
		return true
	}
	j.mustSucceed()
}

// failResumes lets each file begin, and then never go on.
func failResumes(w http.ResponseWriter, r *http.Request) bool {
	resumes := strings.HasSuffix(r.Header.Get("Range"), "-")
	if resumes {
		w.WriteHeader(http.StatusBadGateway)
	}
	return resumes
}

func TestRerunGoesOnWhereAFailedOneStopped(t *testing.T) {
	j := tinyJob(t)
	j.dropAfter, j.before = 60_000, failResumes
	j.mustFail("502 Bad Gateway; check the network")
	j.before = nil
	j.sent.Add(-1) // the first run's probe
	j.mustSucceed()
	j.eachByteOnce()
}

func TestInterruptionLeavesNoDataSet(t *testing.T) {
	eachJob(t, func(t *testing.T, j job) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		j.dropAfter = 7000
		j.before = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Range") == "bytes=7000-" {
				stop()
			}
			return false
		}
		if err := j.run(ctx); !errors.Is(err, context.Canceled) {
			t.Fatalf("the stopped run returned %v", err)
		}
		j.mustHaveNoDataSet()
		j.mustSucceed()
	})
}

func TestFileThatChangesOnTheServerIsNotJoined(t *testing.T) {
	j := largeJob(t)
	j.dropAfter, j.before = 7000, failResumes
	j.mustFail("502")
	for name := range j.want {
		j.want[name] = noise(99, 9000)
		j.files["/igb_large/processed/"+name] = j.want[name]
	}
	j.before = nil
	j.mustSucceed()
}

func TestWrongChecksumIsRefusedAndNotKept(t *testing.T) {
	for path, j := range map[string]job{tinyPath: tinyJob(t), fullPath + "paper/node_feat.npy": fullJob(t)} {
		right := j.files[path]
		j.files[path] = append([]byte{^right[0]}, right[1:]...)
		j.mustFail("has the MD5 " + checksum(j.files[path]) + ", not " + checksum(right))
		j.files[path] = right
		j.mustSucceed()
	}
}

func TestMissingFileIsNamedBeforeAnyTransfer(t *testing.T) {
	j := fullJob(t)
	delete(j.files, fullPath+"LICENSE.txt")
	j.mustFail("LICENSE.txt: the server answered 404 Not Found")
	if j.sent.Load() > 1000 {
		t.Errorf("%d bytes were fetched all the same", j.sent.Load())
	}
}

func TestFilesOfAnotherToolAreKeptOrRepaired(t *testing.T) {
	j := fullJob(t)
	j.mustSucceed()
	j.want["train_idx.npy"] = []byte("the user's")
	err := errors.Join(
		os.WriteFile(j.file("train_idx.npy"), j.want["train_idx.npy"], 0o666),
		os.Truncate(j.file("paper/node_feat.npy"), 99_000),
		os.WriteFile(j.file("LICENSE.txt"), noise(7, 10), 0o666))
	if err != nil {
		t.Fatal(err)
	}
	j.sent.Store(0)
	j.mustSucceed()
	if j.sent.Load() > 2000 {
		t.Errorf("%d bytes were fetched to repair 1,010", j.sent.Load())
	}
}

func TestArchiveAtHandNeedsNoServer(t *testing.T) {
	j := tinyJob(t)
	clear(j.files)
	if err := os.WriteFile(filepath.Join(j.path, "igb_heterogeneous_tiny.tar.gz"), j.archive, 0o666); err != nil {
		t.Fatal(err)
	}
	j.mustSucceed()
}

func TestEntriesOutsideTheFolderAreRefused(t *testing.T) {
	outside := t.TempDir()
	for _, entry := range []tar.Header{
		{Name: "tiny/processed/../../../escaped"},
		{Name: filepath.Join(outside, "escaped")},
		{Name: "tiny/processed/link", Typeflag: tar.TypeSymlink, Linkname: outside},
		{Name: "tiny/processed/link", Typeflag: tar.TypeLink, Linkname: "tiny/processed/LICENSE.txt"},
	} {
		j := tinyJob(t, entry)
		j.mustFail(fmt.Sprintf("its entry %q", entry.Name))
		_ = filepath.WalkDir(filepath.Dir(outside), func(path string, found fs.DirEntry, _ error) error {
			if found.Name() == "escaped" || found.Name() == "link" || found.Name() == "LICENSE.txt" {
				t.Errorf("%s was written", path)
			}
			return nil
		})
	}
}

func TestTooLittleDiskIsRefusedBeforeTheTransfer(t *testing.T) {
	eachJob(t, func(_ *testing.T, j job) {
		j.before = func(w http.ResponseWriter, r *http.Request) bool {
			if strings.HasPrefix(r.URL.Path, listingPath) {
				return false
			}
			w.Header().Set("Content-Range", "bytes 0-0/1000000000000000")
			w.WriteHeader(http.StatusPartialContent)
			return true
		}
		j.mustFail("PB more, but its disk has")
	})
}

func TestFullDiskDuringATransferIsNotRetried(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/full")
	}
	j := tinyJob(t)
	file := remote{md5: checksum(j.archive)}
	part := file.partPath(filepath.Join(j.path, "tiny", ".unfinished-download", file.md5+".tar.gz"))
	if err := errors.Join(os.MkdirAll(filepath.Dir(part), 0o777), os.Symlink("/dev/full", part)); err != nil {
		t.Fatal(err)
	}
	j.mustFail(syscall.ENOSPC.Error() + "; check the disk")
	j.eachByteOnce()
}

func TestDownloadOnAFailingDisk(t *testing.T) {
	for _, j := range []job{tinyJob(t), fullJob(t)} {
		faulttest.Sweep(t, j.path, func() error {
			return errors.Join(os.RemoveAll(filepath.Join(j.path, j.size)), j.run(t.Context()))
		}, func() {
			j.mustHaveNoDataSet()
			j.mustSucceed()
		})
	}
}

func TestTwoRunsAtOnceFetchEachByteOnce(t *testing.T) {
	j := largeJob(t)
	var runs sync.WaitGroup
	for range 2 {
		runs.Go(func() {
			if err := j.run(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	j.sent.Add(-int64(len(j.want))) // the second run's probes
	j.eachByteOnce()
}

func FuzzListing(f *testing.F) {
	const sum = "0123456789abcdef0123456789abcdef"
	f.Add(sum + "  full/processed/paper/node_feat.npy\r\n\n" + sum + " *./full/processed/NOTICE.txt")
	f.Add(sum + "  full/processed/../../escaped\n")
	f.Add(sum + "  full/processed//escaped\n")
	f.Add("<html>")
	f.Fuzz(func(t *testing.T, listing string) {
		defer testkit.BoundAllocation(t, len(listing))()
		files, _ := client{}.parseListing("http://127.0.0.1:1/igbh", listing)
		for _, file := range files {
			if !filepath.IsLocal(file.name) || file.address.Path != "/igbh/full/processed/"+file.name {
				t.Errorf("%q at %v is accepted", file.name, file.address)
			}
		}
	})
}

func FuzzArchive(f *testing.F) {
	for _, format := range []tar.Format{tar.FormatUSTAR, tar.FormatPAX, tar.FormatGNU} {
		var archive bytes.Buffer
		entries := tar.NewWriter(&archive)
		_ = entries.WriteHeader(&tar.Header{Name: "./tiny/processed/" + strings.Repeat("a/", 50) + "b.npy", Format: format})
		_ = entries.WriteHeader(&tar.Header{Name: "tiny/processed/link", Typeflag: tar.TypeSymlink, Linkname: "..", Format: format})
		if err := entries.Flush(); err != nil {
			f.Fatal(err)
		}
		f.Add(archive.Bytes())
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		defer testkit.BoundAllocation(t, len(archive))()
		// Unless its checksum is recomputed, nearly every changed header would be refused unread.
		archive = slices.Clone(archive)
		for block := range slices.Chunk(archive, 512) {
			if len(block) == 512 && bytes.HasPrefix(block[257:], []byte("ustar")) {
				sum := 0
				copy(block[148:], "        ")
				for _, b := range block {
					sum += int(b)
				}
				copy(block[148:], fmt.Sprintf("%06o\x00", sum))
			}
		}
		_ = eachFile(tar.NewReader(bytes.NewReader(archive)), "tiny/processed/", func(name string, size int64) error {
			if !filepath.IsLocal(name) || size < 0 {
				t.Errorf("%q of %d bytes is accepted", name, size)
			}
			return nil
		})
	})
}
