// Package manifest owns the JSON file that makes converted .npy files count as whole. It is written
// last, and it identifies both those files and the sources that they were made from, by content, so
// that a folder may be copied and its sources deleted.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/atomicfile"
)

// Name is the manifest of a folder.
const Name = "manifest.json"

const maxBytes = 128 << 20

// Manifest describes one converted form. Details is whatever that format has to say beside its files.
type Manifest[Details any] struct {
	Format  string  `json:"format"`
	Version int     `json:"version"`
	Details Details `json:"details"`
	Sources []File  `json:"sources,omitempty"`
	Files   []File  `json:"files,omitempty"`
}

// Write saves a manifest atomically.
func Write[Details any](path string, m Manifest[Details]) error {
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return atomicfile.WriteFile(path, append(text, '\n'))
}

// Read loads a manifest of the given format, and of that version or an older one. For a missing file
// its error wraps fs.ErrNotExist.
func Read[Details any](path, format string, version int) (Manifest[Details], error) {
	text, err := readText(path)
	if err != nil {
		return Manifest[Details]{}, err
	}
	m, err := Parse[Details](text, format, version)
	if err != nil {
		return m, fmt.Errorf("%s %w", path, err)
	}
	return m, nil
}

func readText(path string) ([]byte, error) {
	file, info, err := openPlain(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > maxBytes {
		return nil, fmt.Errorf("%s is no manifest: it has %d bytes, and the limit is %d", path, info.Size(), maxBytes)
	}
	return io.ReadAll(file)
}

// Parse is Read for a manifest's text. Its errors are worded to follow the name of the file.
func Parse[Details any](text []byte, format string, version int) (m Manifest[Details], err error) {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	// The details are read second, since another version may give them another shape.
	var outline Manifest[json.RawMessage]
	if err := json.Unmarshal(text, &outline); err != nil {
		return m, fmt.Errorf("is damaged: %w", err)
	}
	switch {
	case outline.Format != format:
		return m, fmt.Errorf("describes %.40q, where %q is expected", outline.Format, format)
	case outline.Version < 1 || outline.Version > version:
		return m, fmt.Errorf("has version %d, and this rgat reads up to version %d", outline.Version, version)
	}
	for _, file := range append(outline.Sources, outline.Files...) {
		if !filepath.IsLocal(file.Name) {
			return m, fmt.Errorf("is refused: it names %.80q, which lies outside its folder", file.Name)
		}
	}
	if err := json.Unmarshal(text, &m); err != nil {
		return m, fmt.Errorf("is damaged: %w", err)
	}
	return m, nil
}

// Check requires that each of files is under root, as it was when it was identified.
func Check(root string, files []File) error {
	cache := &cache{root: root}
	for _, file := range files {
		path := filepath.Join(root, file.Name)
		size, same, err := cache.compare(file)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%s is missing: expected %d bytes", path, file.Size)
		case err != nil:
			return err
		case size != file.Size:
			return fmt.Errorf("%s is cut short or was replaced: expected %d bytes, found %d", path, file.Size, size)
		case !same:
			return fmt.Errorf("%s is damaged, or belongs to another data set", path)
		}
	}
	return nil
}

// CheckSources requires that each of sources is under root as it was when it was identified, or is gone.
func CheckSources(root string, sources []File) error {
	cache := &cache{root: root}
	for _, source := range sources {
		path := filepath.Join(root, source.Name)
		_, same, err := cache.compare(source)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !same:
			return fmt.Errorf("%s has changed since, or is another data set's", path)
		}
	}
	return nil
}
