package partition

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/npy"
)

// A folder of ours has one manifest for the owners, which makes it count as whole. Everything else
// comes in pieces with their own, so that each can be copied, kept or made anew by itself.
const (
	folderFormat = "rgat partitions"
	pieceFormat  = "rgat partition piece"
	// Version 2 adds the directed relations, the test seeds and the names.
	formatVersion = 2
)

// recipe is what the owners and the graph follow from, beside the source files.
type recipe struct {
	Parts      int    `json:"num_partitions"`
	Method     Method `json:"method"`
	Seed       int64  `json:"random_seed"`
	AddReverse bool   `json:"add_reverse"`
	// Inputs is a digest of the source files, an assignment's among them.
	Inputs string `json:"inputs"`
}

type storedType struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	Width int    `json:"width"`
}

type storedRelation struct {
	Name string `json:"name"`
	Src  int    `json:"src"`
	Dst  int    `json:"dst"`
}

type folderDetails struct {
	Recipe recipe `json:"recipe"`
	// Identity is a digest of the recipe and the owners. Every piece repeats it.
	Identity  string           `json:"identity"`
	Types     []storedType     `json:"node_types"`
	Relations []storedRelation `json:"relations"`
	// Directed counts the last relations, which only a run with directed edges uses. Direction is what the edges have.
	Directed  int               `json:"directed_relations,omitempty"`
	Direction dataset.Direction `json:"direction,omitempty"`
	// Benchmark is missing from folders of version 1.
	Benchmark *bool `json:"benchmark,omitempty"`
	// SourcePath is empty where the data set lay beside its parts.
	SourcePath string `json:"src_path,omitempty"`
	Assignment string `json:"assignment,omitempty"`
}

// folder is a set of parts whose owners are settled.
type folder struct {
	manifest.Manifest[folderDetails]
	root   string
	schema graph.Schema
}

func readFolder(root string) (*folder, error) {
	path := filepath.Join(root, manifest.Name)
	m, err := manifest.Read[folderDetails](path, folderFormat, formatVersion)
	if err != nil {
		return nil, err
	}
	f := &folder{Manifest: m, root: root}
	if f.schema, err = m.Details.schema(); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return f, nil
}

func (d folderDetails) schema() (s graph.Schema, err error) {
	if d.Recipe.Parts < 1 || d.Recipe.Parts > MaxParts {
		return s, fmt.Errorf("it has %d parts", d.Recipe.Parts)
	}
	if d.Directed < 0 || d.Directed > len(d.Relations) {
		return s, fmt.Errorf("it has %d directed relations", d.Directed)
	}
	plain := func(name string) bool { return filepath.IsLocal(name) && !strings.Contains(name, "/") }
	for _, t := range d.Types {
		if !plain(t.Name) || t.Count < 0 || t.Count > graph.MaxNodes || t.Width < 1 {
			return s, fmt.Errorf("the node type %.40q is not valid", t.Name)
		}
		s.Types = append(s.Types, graph.NodeType{Name: t.Name, Count: t.Count, Width: t.Width})
	}
	for _, r := range d.Relations {
		if !plain(r.Name) || min(r.Src, r.Dst) < 0 || max(r.Src, r.Dst) >= len(s.Types) {
			return s, fmt.Errorf("the relation %.40q is not valid", r.Name)
		}
		s.Relations = append(s.Relations, graph.Relation(r))
	}
	return s, nil
}

func (f *folder) parts() int { return f.Details.Recipe.Parts }

// undirected counts the relations that come before the directed ones.
func (f *folder) undirected() int { return len(f.schema.Relations) - f.Details.Directed }

func (f *folder) path(name string) string { return filepath.Join(f.root, name) }

// digest identifies some values and the content of files, wherever and whenever they were copied.
func digest(files []manifest.File, values ...any) string {
	hash := sha256.New()
	fmt.Fprintln(hash, values...)
	for _, file := range files {
		fmt.Fprintln(hash, file.Name, file.Size, file.Sample, file.Whole)
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

// piece names some .npy files and their manifest, within the folder.
type piece struct {
	manifest string
	files    []string
	// isOpenEnded says that further files may follow these.
	isOpenEnded bool
}

type pieceDetails struct {
	Identity string `json:"identity"`
	// Edges counts a relation's edges in one part, and Cut those whose source another part owns.
	Edges int64 `json:"edges,omitempty"`
	Cut   int64 `json:"cut,omitempty"`
	// Scale multiplies fp8 features.
	Scale float32 `json:"scale,omitempty"`
	// Target and Classes go with the labels.
	Target  string `json:"target_type,omitempty"`
	Classes int    `json:"num_classes,omitempty"`
}

func ownersFile(nodeType string) string { return "owners/" + nodeType + ".npy" }

func partFolder(part int) string { return "part" + strconv.Itoa(part) }

var seedsPiece = piece{"seeds/" + manifest.Name, []string{"seeds/labels.npy", "seeds/train_idx.npy", "seeds/val_idx.npy"}, true}

// The test seeds and the data set's names lie in seedsFolder too.
const seedsFolder, testSeedsFile = "seeds", "seeds/test_idx.npy"

func (f *folder) edgesPiece(part, relation int) piece {
	within := partFolder(part) + "/graph/" + f.schema.RelationName(relation, "__") + "/"
	return piece{within + manifest.Name, []string{within + "indptr.npy", within + "indices.npy"}, false}
}

func (f *folder) featuresPiece(part, nodeType int, t dtype.Type) piece {
	stem := partFolder(part) + "/node_feat/" + f.schema.Types[nodeType].Name + "/node_feat_" + t.String()
	return piece{stem + ".json", []string{stem + ".npy"}, false}
}

// check returns the manifest of a piece that is whole and belongs here.
func (f *folder) check(p piece) (manifest.Manifest[pieceDetails], error) {
	m, err := manifest.Read[pieceDetails](f.path(p.manifest), pieceFormat, formatVersion)
	required := m.Files
	if p.isOpenEnded {
		required = required[:min(len(required), len(p.files))]
	}
	switch {
	case err != nil:
		return m, err
	case m.Details.Identity != f.Details.Identity:
		return m, fmt.Errorf("%s belongs to another partitioning than %s", f.path(p.manifest), f.path(manifest.Name))
	case !slices.EqualFunc(required, p.files, func(file manifest.File, name string) bool { return file.Name == name }):
		return m, fmt.Errorf("%s belongs in another folder; parts cannot be renamed", f.path(p.manifest))
	default:
		return m, manifest.Check(f.root, m.Files)
	}
}

// seal writes the manifest of a piece whose files are finished.
func (f *folder) seal(p piece, details pieceDetails, sources []manifest.File) error {
	files, err := manifest.Identify(f.root, p.files...)
	if err != nil {
		return err
	}
	details.Identity = f.Details.Identity
	m := manifest.Manifest[pieceDetails]{Format: pieceFormat, Version: formatVersion, Details: details, Sources: sources, Files: files}
	return manifest.Write(f.path(p.manifest), m)
}

// mapped holds open files.
type mapped []array.Array

func (m *mapped) close() {
	for _, a := range *m {
		a.Close()
	}
	*m = nil
}

// open maps a file that must have the given type and shape.
func (m *mapped) open(path string, t dtype.Type, shape ...int) (array.Array, error) {
	a, err := npy.Open(path)
	if err != nil {
		return a, err
	}
	*m = append(*m, a)
	if t == dtype.Float8 && a.Type == dtype.Uint8 {
		a.Type = t
	}
	if a.Type != t || !slices.Equal(a.Shape, shape) || !a.Contiguous() {
		return a, fmt.Errorf("%s holds %v of shape %v, where %v of shape %v is expected", path, a.Type, a.Shape, t, shape)
	}
	return a, nil
}

func ownerType(parts int) dtype.Type {
	if ownerSize(parts) == 1 {
		return dtype.Uint8
	}
	return dtype.Uint16
}

// owners maps the owners of every node type.
func (f *folder) owners(files *mapped) ([]ownerMap, error) {
	if err := manifest.Check(f.root, f.Files); err != nil {
		return nil, err
	}
	var all []ownerMap
	for _, nodeType := range f.schema.Types {
		a, err := files.open(f.path(ownersFile(nodeType.Name)), ownerType(f.parts()), nodeType.Count)
		if err != nil {
			return nil, err
		}
		all = append(all, ownersIn(a.Data, f.parts()))
	}
	return all, nil
}
