package dataset

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/manifest"
)

// OriginFile says which command made a data set. Generator is what it says of `rgat generate`.
const OriginFile, Generator = "origin.json", "rgat generate"

// Synthetic stands for the name of a graph that is generated in memory, and has no folder.
const Synthetic = "(synthetic)"

const maxTextBytes = 64 << 20

// IsBenchmark reports whether a data set is one of IGBH's sizes, or was generated in their shape.
func IsBenchmark(path, name string) bool {
	if _, isIGBH := IGBH(name); isIGBH || name == Synthetic {
		return true
	}
	var origin struct{ Maker string }
	text, err := atomicfile.ReadSmall(filepath.Join(Folder(path, name), OriginFile), maxTextBytes)
	return err == nil && json.Unmarshal(text, &origin) == nil && origin.Maker == Generator
}

// Description says what a data set's numbers stand for, and identifies its content. It is read together with the
// arrays, so it stays true of them if the data set is imported again meanwhile.
type Description struct {
	// Names are those of the target type.
	Names    naming.Names
	Headings naming.Headings
	// Encoders is the content of naming.EncodersFile, or nil.
	Encoders []byte
	Digests  Digests
}

// DescriptionFiles names the files that ReadDescription reads, if they exist.
func DescriptionFiles(target string) []string {
	return []string{filepath.Join(target, naming.NodeIDsFile), filepath.Join(target, naming.ClassNamesFile), naming.EncodersFile}
}

// ReadDescription reads all but the digests from a folder.
func ReadDescription(root string, target graph.NodeType) (d Description, err error) {
	if d.Names, err = naming.ReadNames(root, target); err != nil {
		return d, err
	}
	if d.Headings, err = naming.ReadHeadings(root, target.Name); err != nil {
		return d, err
	}
	d.Encoders, err = atomicfile.ReadSmall(filepath.Join(root, naming.EncodersFile), maxTextBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return d, nil
	}
	return d, err
}

// Digests identify the original files of a data set's features, edges and labels. Converted copies and partitions
// have the digests of the files that they were made from.
type Digests []manifest.File

// Changed names the files that both have, with different content.
func (d Digests) Changed(other Digests) (names []string) {
	byName := make(map[string]manifest.File, len(other))
	for _, file := range other {
		byName[file.Name] = file
	}
	for _, file := range d {
		if namesake, shared := byName[file.Name]; shared && !file.SameContent(namesake) {
			names = append(names, file.Name)
		}
	}
	return names
}

// RefreshDigests reads the large files that are new or have changed since their checksums were stored. Open never
// reads one for its digest, so this comes first, outside any timed region. The benchmark's files are read only if they had a checksum.
func RefreshDigests(ctx context.Context, path, name string, log io.Writer) error {
	isOwn := !IsBenchmark(path, name)
	return manifest.Refresh(ctx, Folder(path, name), log, func(_ string, hadChecksum bool) bool { return isOwn || hadChecksum })
}

func (inv *Inventory) digests(labels Labels) (Digests, error) {
	names := slices.DeleteFunc(inv.Sources(), func(name string) bool { return !inv.has(name) })
	if labels.Path != "" {
		names = append(names, inv.nameOf(labels.Array))
	}
	files, err := manifest.IdentifyCached(inv.Root, names...)
	if err != nil {
		return nil, err
	}
	for _, source := range inv.recordedSources() {
		if at := slices.IndexFunc(files, func(file manifest.File) bool { return file.Name == source.Name }); at < 0 && !inv.has(source.Name) {
			files = append(files, source)
		}
	}
	for i := range files {
		files[i].Modified = 0
	}
	return files, nil
}

// recordedSources are the files that the converted copies were made from, which may have been deleted since.
func (inv *Inventory) recordedSources() (sources []manifest.File) {
	for _, nodeType := range inv.Schema.Types {
		for _, t := range []dtype.Type{dtype.Float16, dtype.Float8} {
			_, itsManifest := convertedFeatures(nodeType.Name, t)
			m, _ := manifest.Read[featuresDetails](inv.path(itsManifest), featuresFormat, featuresVersion) // most have no such copy
			sources = append(sources, m.Sources...)
		}
	}
	for _, r := range inv.relations {
		if found, err := inv.standIn(r); err == nil {
			sources = append(sources, inv.sourcesOf(found)...)
		}
	}
	return sources
}
