package download

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// getArchive fetches tiny, small or medium, and unpacks it, unless the data set is whole. An archive with
// the right checksum that lies in folder is used in place of the server's. An md5 that is not empty
// replaces the published one.
func (c client) getArchive(ctx context.Context, s *stage.Stage, size, folder, md5 string, log io.Writer) error {
	if isWhole(s.Final) {
		return nil
	}
	file, err := c.remote(archiveName(size), igbServer+"/igb-heterogeneous", cmp.Or(md5, archiveChecksums[size]))
	if err != nil {
		return err
	}
	archive := filepath.Join(folder, file.name)
	if file.atHand, err = isUsable(ctx, archive, file.md5, log); err != nil {
		return err
	}
	if !file.atHand {
		archive = s.Path(file.md5 + ".tar.gz")
		if err := c.fetchArchive(ctx, s, file, archive, log); err != nil {
			return err
		}
	}
	unpacked := s.Path(file.md5)
	if err := unpack(ctx, s, archive, size+"/processed/", unpacked, log); err != nil {
		return fmt.Errorf("unpacking %s: %w", file.name, err)
	}
	return s.Merge(ctx, unpacked, log)
}

// isWhole reports whether no file that training needs is missing or cut short.
func isWhole(folder string) bool {
	for _, name := range commonFiles {
		file, err := npy.Open(filepath.Join(folder, name))
		if err != nil {
			return false
		}
		file.Close()
	}
	return true
}

func isUsable(ctx context.Context, archive, md5 string, log io.Writer) (bool, error) {
	if sizeOf(archive) == 0 {
		return false, nil
	}
	bar := progress.New(log, "check "+filepath.Base(archive), sizeOf(archive), progress.Bytes)
	defer bar.Done()
	right, err := hasChecksum(ctx, archive, md5, bar.Add)
	if err == nil && !right {
		bar.Printf("%s is not used: its MD5 is not %s", archive, md5)
	}
	return right, err
}

func (c client) fetchArchive(ctx context.Context, s *stage.Stage, file *remote, target string, log io.Writer) error {
	if sizeOf(target) > 0 {
		return nil // an earlier run fetched and checked it
	}
	if err := c.probe(ctx, file); err != nil {
		return err
	}
	// Features hardly compress, so the unpacked files take a little more than the archive.
	const unpackedShare = 1.2
	if err := s.RequireSpace(int64((1+unpackedShare)*float64(file.size)) - sizeOf(file.partPath(target))); err != nil {
		return err
	}
	bar := progress.New(log, "download "+file.name, file.size, progress.Bytes)
	defer bar.Done()
	return c.fetch(ctx, file, target, bar)
}

// unpack writes the archive's files whose names begin with prefix into folder.
func unpack(ctx context.Context, s *stage.Stage, archive, prefix, folder string, log io.Writer) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	bar := progress.New(log, "unpack", sizeOf(archive), progress.Bytes)
	defer bar.Done()
	plain, err := gzip.NewReader(countedReader{ctx, file, bar.Add})
	if err != nil {
		return err
	}
	entries := tar.NewReader(plain)
	err = eachFile(entries, prefix, func(name string, size int64) error { return extract(s, entries, size, filepath.Join(folder, name)) })
	if errors.Is(err, errRefusedEntry) {
		return errors.Join(err, os.RemoveAll(folder))
	}
	return err
}

var errRefusedEntry = errors.New("try another --mirror")

// eachFile visits the files whose names begin with prefix, each while entries stands at its content.
func eachFile(entries *tar.Reader, prefix string, visit func(name string, size int64) error) error {
	for found := false; ; {
		entry, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF) && found:
			return nil
		case errors.Is(err, io.EOF):
			return fmt.Errorf("it holds no file in %s; try another --mirror", prefix)
		case err != nil:
			return err
		}
		name, err := nameInside(entry, prefix)
		if name != "" {
			found, err = true, visit(name, entry.Size)
		}
		if err != nil {
			return err
		}
	}
}

// nameInside returns an entry's name below prefix, or "" for an entry that is of no use but does no harm.
func nameInside(entry *tar.Header, prefix string) (string, error) {
	switch {
	case entry.Typeflag == tar.TypeXGlobalHeader:
		return "", nil
	case !filepath.IsLocal(entry.Name):
		return "", fmt.Errorf("its entry %q lies outside the archive's folder; %w", entry.Name, errRefusedEntry)
	case entry.Typeflag == tar.TypeDir:
		return "", nil
	case entry.Typeflag != tar.TypeReg && entry.Typeflag != tar.TypeGNUSparse:
		return "", fmt.Errorf("its entry %q is a link or a device, not a plain file; %w", entry.Name, errRefusedEntry)
	}
	if name, inside := strings.CutPrefix(path.Clean(entry.Name), prefix); inside {
		return name, nil
	}
	return "", nil
}

func extract(s *stage.Stage, content io.Reader, bytes int64, target string) error {
	if bytes > 0 && sizeOf(target) == bytes {
		return nil // an earlier run finished it
	}
	if err := s.RequireSpace(bytes); err != nil {
		return err
	}
	return atomicfile.Write(target, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}
