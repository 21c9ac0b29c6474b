package tablegraph

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/format/table"
)

const namingRule = "name a table of nodes <type>.csv, and one of edges <source type>__<relation>__<destination type>.csv, " +
	"as in actor__plays_in__movie.csv"

// Folder is the tables of one graph.
type Folder struct {
	Path         string
	Nodes, Edges []File
	// strays are warnings about tables and columns that are left out. others are the names of the files that are no tables.
	strays, others []string
}

// File is one table, which may be a folder of parts.
type File struct {
	Path string
	// Names has the node type, or the source type, the relation and the destination type.
	Names []string
	// source is set for a table in memory.
	source *table.Source
}

// Name is that of the table's node type or relation in the data set.
func (f File) Name() string { return strings.Join(f.Names, "__") }

func (f File) base() string { return filepath.Base(f.Path) }

// Find takes a folder, or a single table. It returns nil where there are no tables.
func Find(path string) (*Folder, error) {
	f := &Folder{Path: path}
	paths := []string{path}
	if !isOneTable(path) {
		paths = listFolder(path)
	}
	byName := map[string]File{}
	var unread []string
	for _, path := range paths {
		if !isTable(path) {
			unread = append(unread, path)
			continue
		}
		found, err := f.name(path)
		if rival, isSecond := byName[found.Name()]; isSecond {
			err = fmt.Errorf("%s and %s are both tables of %s, and either may be out of date; move one away", rival.Path, path, found.Name())
		}
		if err != nil {
			return nil, err
		}
		if found.Names != nil {
			byName[found.Name()] = found
		}
	}
	for _, path := range unread {
		stem, _, _ := strings.Cut(filepath.Base(path), ".")
		if _, hasTable := byName[stem]; !hasTable && strings.Count(stem, "__") == 2 {
			return nil, fmt.Errorf("%s is named as a table of edges, but is none of %s; convert it, or move it away", path, table.Forms)
		}
		f.others = append(f.others, filepath.Base(path))
	}
	for _, found := range byName {
		if len(found.Names) == 1 {
			f.Nodes = append(f.Nodes, found)
		} else {
			f.Edges = append(f.Edges, found)
		}
	}
	// A type without a table has its nodes in the order of its edges, which must not depend on their files' forms.
	for _, files := range [][]File{f.Nodes, f.Edges} {
		slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Name()+".csv", b.Name()+".csv") })
	}
	if len(byName) == 0 && f.strays == nil {
		return nil, nil
	}
	return f, nil
}

func hasExtension(path string) bool {
	_, extension := table.CutExtension(path)
	return extension != ""
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isPartition(path string) bool {
	return strings.Index(filepath.Base(path), "=") > 0 && isFolder(path)
}

func isTable(path string) bool {
	if !isFolder(path) {
		return hasExtension(path) && atomicfile.Exists(path)
	}
	return slices.ContainsFunc(listFolder(path), func(part string) bool { return hasExtension(part) || isPartition(part) })
}

// isOneTable knows a folder of parts by its extension, its partitions or its markers, unless it holds a table of edges.
func isOneTable(path string) bool {
	within := listFolder(path)
	isMarked := hasExtension(path) || slices.ContainsFunc(within, isPartition) ||
		atomicfile.Exists(filepath.Join(path, "_SUCCESS")) || atomicfile.Exists(filepath.Join(path, "_delta_log"))
	return isMarked && !slices.ContainsFunc(within, func(file string) bool { return strings.Count(filepath.Base(file), "__") == 2 && !isPartition(file) })
}

// listFolder passes over hidden files and locks.
func listFolder(folder string) (paths []string) {
	entries, _ := os.ReadDir(folder) // a folder that cannot be read has none
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' && name[0] != '~' && name != "__MACOSX" {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}

var nameParts = regexp.MustCompile(`[\pL\pN]+`)

// folderName makes sales_v2_1 of "sales.v2 (1)".
func folderName(text, fallback string) string {
	if name := strings.Join(nameParts.FindAllString(text, -1), "_"); graph.CheckName(name) == nil {
		return name
	}
	return fallback
}

// name returns a File without Names for a table that is left out.
func (f *Folder) name(path string) (File, error) {
	stem, _ := table.CutExtension(filepath.Base(path))
	file := File{Path: path, Names: strings.Split(stem, "__")}
	if path == f.Path && len(file.Names) != 3 && graph.CheckName(stem) != nil {
		file.Names = []string{folderName(stem, "row")}
	}
	var problem error
	for _, part := range file.Names {
		problem = cmp.Or(problem, graph.CheckName(part))
	}
	switch {
	case len(file.Names) != 1 && len(file.Names) != 3:
		return File{}, fmt.Errorf("%s has a name of %d parts; %s, or move it away", path, len(file.Names), namingRule)
	case problem != nil:
		f.strays = append(f.strays, fmt.Sprintf("%q is left out: %v", file.base(), problem))
		return File{}, nil
	}
	return file, nil
}
