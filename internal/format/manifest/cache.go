package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rgat/rgat/internal/base/progress"
)

const (
	// A small file is read whenever its checksum is wanted.
	smallBytes = 8 << 20
	// A huge file's cached checksum survives a chmod, and a copy that keeps the modification time.
	hugeBytes = 16 << 30
	// clockTick is the most that a file's times lag the clock.
	clockTick = 10 * time.Millisecond

	cacheFormat, cacheVersion = "rgat checksums", 1
)

// stamp changes when a file is written to. Changed is the ctime, which no program can set back.
type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
	Changed  int64 `json:"changed,omitempty"`
}

func stampOf(info fs.FileInfo) stamp {
	s := stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if s.Size <= hugeBytes {
		_, s.Changed = status(info)
	}
	return s
}

// entry is the checksum that a file had while it had this stamp.
type entry struct {
	stamp
	Whole string `json:"whole"`
}

// summed has an entry, by inode, for each large file that this process has read. It serves where no cache can be written.
var summed sync.Map

// cache has the checksums of the large files under a root. Its file lies beside the root, so that equal data gives equal folders.
type cache struct {
	root string
	// entries are by name, and nil until they are needed.
	entries map[string]entry
}

func (c *cache) path() string {
	root := filepath.Clean(c.root)
	return filepath.Join(filepath.Dir(root), "."+filepath.Base(root)+".checksums.json")
}

// stored takes a missing or damaged cache for an empty one.
func (c *cache) stored() map[string]entry {
	if c.entries == nil {
		m, _ := Read[map[string]entry](c.path(), cacheFormat, cacheVersion)
		c.entries = map[string]entry{}
		maps.Copy(c.entries, m.Details)
	}
	return c.entries
}

// lookUp returns a file's checksum if that is known without reading it, and otherwise nothing.
func (c *cache) lookUp(recorded File, info fs.FileInfo) string {
	if info.Size() <= smallBytes {
		return ""
	}
	inode, _ := status(info)
	value, _ := summed.Load(inode)
	remembered, _ := value.(entry)
	inManifest := entry{stamp{Size: recorded.Size, Modified: recorded.Modified}, recorded.Whole}
	for _, known := range []entry{remembered, c.stored()[recorded.Name], inManifest} {
		if known.stamp == stampOf(info) && known.Whole != "" {
			return known.Whole
		}
	}
	return ""
}

// readChecksum reads a whole file, and remembers the result.
func readChecksum(ctx context.Context, file *os.File, info fs.FileInfo, bar *progress.Bar) (string, error) {
	inode, changed := status(info)
	if info.Size() > smallBytes {
		// A write within the same tick would leave the stamp as it is.
		time.Sleep(min(clockTick, time.Until(time.Unix(0, changed).Add(clockTick))))
	}
	whole, err := wholeChecksum(ctx, file, info.Size(), bar)
	if err == nil && info.Size() > smallBytes {
		summed.Store(inode, entry{stampOf(info), whole})
	}
	return whole, err
}

// Refresh caches the checksums of the large arrays under root, so that checking them reads only a sample of each.
// Wanted chooses among them; hadChecksum says that the cache or a manifest has one for the file, perhaps an outdated one.
func Refresh(ctx context.Context, root string, log io.Writer, wanted func(name string, hadChecksum bool) bool) error {
	c := &cache{root: root}
	large, recorded := survey(root)
	fresh, unknown, bytes := map[string]entry{}, []string(nil), int64(0)
	for _, name := range slices.Sorted(maps.Keys(large)) {
		info, file := large[name], recorded[name]
		file.Name = name
		if whole := c.lookUp(file, info); whole != "" {
			fresh[name] = entry{stampOf(info), whole}
		} else if old, cached := c.stored()[name]; wanted(name, cached || file.Whole != "") {
			unknown, bytes = append(unknown, name), bytes+info.Size()
		} else if cached {
			fresh[name] = old
		}
	}
	const quietBytes = 1 << 30
	if bytes < quietBytes {
		log = nil
	}
	bar := progress.New(log, "checksums of new or changed files", bytes, progress.Bytes)
	defer bar.Done()
	var err error
	for i := 0; i < len(unknown) && err == nil; i++ {
		err = addChecksum(ctx, fresh, root, unknown[i], bar)
	}
	if !maps.Equal(fresh, c.stored()) {
		// In a folder that may not be written to, the next process reads the files again.
		_ = Write(c.path(), Manifest[map[string]entry]{Format: cacheFormat, Version: cacheVersion, Details: fresh})
	}
	return err
}

// Every is the choice of all files for Refresh.
func Every(string, bool) bool { return true }

func addChecksum(ctx context.Context, to map[string]entry, root, name string, bar *progress.Bar) error {
	file, info, err := openPlain(filepath.Join(root, name))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil // a command that needs the file says so
	}
	if err != nil {
		return err
	}
	defer file.Close()
	whole, err := readChecksum(ctx, file, info, bar)
	if err == nil {
		to[name] = entry{stampOf(info), whole}
	}
	return err
}

// survey finds the large arrays under root, and what its manifests say of their files. It follows links to folders.
func survey(root string) (large map[string]fs.FileInfo, recorded map[string]File) {
	const maxDepth = 5
	large, recorded = map[string]fs.FileInfo{}, map[string]File{}
	var manifests []string
	for depth, pattern := 0, "[^.]*"; depth < maxDepth; depth, pattern = depth+1, pattern+"/[^.]*" {
		names, _ := fs.Glob(os.DirFS(root), pattern) // the pattern is valid
		for _, name := range names {
			switch path.Ext(name) {
			case ".json":
				manifests = append(manifests, name)
			case ".npy", ".pt", ".txt":
				if info, err := os.Stat(filepath.Join(root, name)); err == nil && info.Mode().IsRegular() && info.Size() > smallBytes {
					large[name] = info
				}
			}
		}
	}
	for i := 0; i < len(manifests) && len(large) > 0; i++ {
		var m Manifest[json.RawMessage]
		if text, err := readText(filepath.Join(root, manifests[i])); err == nil && json.Unmarshal(text, &m) == nil {
			for _, file := range slices.Concat(m.Sources, m.Files) {
				recorded[file.Name] = file
			}
		}
	}
	return large, recorded
}
