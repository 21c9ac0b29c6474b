package manifest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/progress"
)

const (
	// A file's sample is so many evenly spaced pieces.
	pieces, pieceBytes = 64, 32 << 10
	// blockBytes is what one thread sums. The checksum of a longer file is that of its blocks' checksums.
	blockBytes = 256 << 20
	// maxReaders is enough to keep a fast disk busy.
	maxReaders = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// File identifies the content of one file.
type File struct {
	// Name is relative to the root that was given to Identify.
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Sample and Whole are CRC-32C checksums. Whole is empty where Sample covers the file, or where it is not known.
	Sample string `json:"sample"`
	Whole  string `json:"whole,omitempty"`
	// Modified is the time of a huge file in nanoseconds. It only saves reading the file again.
	Modified int64 `json:"modified,omitempty"`
}

// IsOnlySampled reports whether an edit between the pieces of the sample would go unnoticed.
func (f File) IsOnlySampled() bool { return f.Whole == "" && f.Size > pieces*pieceBytes }

// SameContent compares the checksums that both files have.
func (f File) SameContent(other File) bool {
	return f.Size == other.Size && f.Sample == other.Sample && (f.Whole == other.Whole || f.Whole == "" || other.Whole == "")
}

// Identify describes the named files under root. It reads all of each file whose checksum is not cached.
func Identify(root string, names ...string) ([]File, error) { return identifyAll(root, names, true) }

// IdentifyCached is Identify in a time that does not depend on the files' sizes. A large file has its Whole only if that is cached.
func IdentifyCached(root string, names ...string) ([]File, error) {
	return identifyAll(root, names, false)
}

func identifyAll(root string, names []string, mayRead bool) ([]File, error) {
	files, cache := make([]File, len(names)), &cache{root: root}
	for i, name := range names {
		var err error
		if files[i], err = cache.identify(File{Name: filepath.ToSlash(name)}, mayRead); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// compare reports the file's present size, and whether its content is the recorded one.
func (c *cache) compare(recorded File) (size int64, same bool, err error) {
	now, err := c.identify(recorded, false)
	if err == nil && now.SameContent(recorded) && now.Whole != recorded.Whole && now.Whole == "" {
		now, err = c.identify(recorded, true)
	}
	return now.Size, now.SameContent(recorded), err
}

func (c *cache) identify(recorded File, mayRead bool) (now File, err error) {
	file, info, err := openPlain(filepath.Join(c.root, recorded.Name))
	if err != nil {
		return now, err
	}
	defer file.Close()
	now = File{Name: recorded.Name, Size: info.Size()}
	if now.Sample, err = sampleChecksum(file, now.Size); err != nil || now.Size <= pieces*pieceBytes {
		return now, err
	}
	if now.Size > hugeBytes {
		now.Modified = info.ModTime().UnixNano()
	}
	now.Whole = c.lookUp(recorded, info)
	if now.Whole == "" && (mayRead || now.Size <= smallBytes) {
		now.Whole, err = readChecksum(context.Background(), file, info, nil)
	}
	return now, err
}

func openPlain(path string) (*os.File, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is not a plain file", path)
	}
	file, err := os.Open(path)
	return file, info, err
}

func sampleChecksum(file io.ReaderAt, size int64) (string, error) {
	var sample io.Reader = io.NewSectionReader(file, 0, size)
	if size > pieces*pieceBytes {
		parts := make([]io.Reader, pieces)
		for i := range parts {
			parts[i] = io.NewSectionReader(file, (size-pieceBytes)*int64(i)/(pieces-1), pieceBytes)
		}
		sample = io.MultiReader(parts...)
	}
	hash := crc32.New(castagnoli)
	_, err := io.Copy(hash, sample)
	return fmt.Sprintf("%08x", hash.Sum32()), err
}

// holeChecksum is that of a block of zeros, which a sparse file does not store.
var holeChecksum = sync.OnceValue(func() (sum uint32) {
	zeros := make([]byte, pieceBytes)
	for range blockBytes / pieceBytes {
		sum = crc32.Update(sum, castagnoli, zeros)
	}
	return sum
})

func wholeChecksum(ctx context.Context, file *os.File, size int64, bar *progress.Bar) (string, error) {
	blocks := int((size + blockBytes - 1) / blockBytes)
	sums := make([]byte, 4*blocks)
	err := parallel.Try(ctx, min(parallel.Threads(0), maxReaders), blocks, func(_, block int) error {
		from := int64(block) * blockBytes
		defer bar.Add(min(blockBytes, size-from))
		if data, err := file.Seek(from, unix.SEEK_DATA); from+blockBytes <= size && (errors.Is(err, unix.ENXIO) || data >= from+blockBytes) {
			binary.BigEndian.PutUint32(sums[4*block:], holeChecksum())
			return nil
		}
		hash := crc32.New(castagnoli)
		_, err := io.CopyBuffer(hash, io.NewSectionReader(file, from, blockBytes), make([]byte, 256<<10))
		binary.BigEndian.PutUint32(sums[4*block:], hash.Sum32())
		return err
	})
	if blocks == 1 {
		return fmt.Sprintf("%x", sums), err
	}
	return fmt.Sprintf("%08x", crc32.Checksum(sums, castagnoli)), err
}
