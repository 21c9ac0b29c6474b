package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/torch"
)

// MaxRelations bounds the stored relations, since every layer has weights for each relation.
const MaxRelations = 1024

// Inventory is what a folder holds. It owns the memory of everything that its methods return, until
// Close. Its methods are for one goroutine at a time.
type Inventory struct {
	// Root is the folder "processed".
	Root   string
	Schema graph.Schema
	// Files tells whether what was opened has changed since.
	Files mapfault.Files

	options   Options
	relations []derived // in the order of the schema
	forms     []*compressedForm
	// tables has, for each node type, the most precise of its stored features.
	tables  []array.Array
	mapped  map[string]array.Array // by name within Root
	release []func()
}

// Inspect finds a data set's types, counts and relations from the headers of its files.
func Inspect(options Options) (*Inventory, error) {
	inv := newInventory(options)
	if err := inv.inspect(); err != nil {
		inv.Close()
		return nil, err
	}
	return inv, nil
}

// InspectTables is Inspect for a folder that need hold only the features of the named node types.
// Its schema has no relations.
func InspectTables(options Options, nodeTypes []string) (*Inventory, error) {
	inv := newInventory(options)
	if !atomicfile.Exists(inv.Root) {
		return nil, fmt.Errorf("%w %q: %s is missing; set --src_path and --dataset to where it is", ErrMissing, options.Name, inv.Root)
	}
	if err := inv.findTypes(nodeTypes); err != nil {
		inv.Close()
		return nil, err
	}
	return inv, nil
}

func newInventory(options Options) *Inventory {
	options.Threads = parallel.Threads(options.Threads)
	if warn, said := options.Warn, map[string]bool{}; warn != nil {
		options.Warn = func(message string) { // a relation and its reverse have the same to say
			if !said[message] {
				said[message] = true
				warn(message)
			}
		}
	}
	root := Folder(options.Path, options.Name)
	options.Target = cmp.Or(options.Target, labelledType(root))
	inv := &Inventory{Root: root, options: options, mapped: map[string]array.Array{}}
	inv.Files.Add(root)
	return inv
}

// Close unmaps the files and frees what was built. It may be called more than once.
func (inv *Inventory) Close() {
	for _, release := range inv.release {
		release()
	}
	inv.release = nil
}

func (inv *Inventory) inspect() error {
	if inv.has(NewRowsFile) {
		return fmt.Errorf("%s holds only new rows for another data set, which predict, evaluate and serve take.\n"+
			"For any other command, import all the tables, old and new, with --like and --alone", inv.Root)
	}
	for _, layout := range []Layout{CSC, CSR} {
		if form := inv.findForm(layout); form != nil {
			inv.forms = append(inv.forms, form)
		}
	}
	stored, err := inv.storedRelations()
	if err != nil {
		return err
	}
	relations := derive(stored, inv.options.AddReverse)
	if inv.options.Directed {
		relations = directed(relations)
	}

	var names []string
	for _, l := range stored {
		names = append(names, l.src, l.dst)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if err := inv.findTypes(names); err != nil {
		return err
	}
	for _, r := range relations {
		inv.addRelation(r)
	}
	return nil
}

func (inv *Inventory) addRelation(r derived) {
	inv.relations = append(inv.relations, r)
	inv.Schema.Relations = append(inv.Schema.Relations, graph.Relation{Name: r.name, Src: inv.typeIndex(r.src), Dst: inv.typeIndex(r.dst)})
}

func (inv *Inventory) findTypes(names []string) (err error) {
	if inv.tables, err = inv.openTables(names); err != nil {
		return err
	}
	for t, name := range names {
		table := inv.tables[t]
		inv.Schema.Types = append(inv.Schema.Types, graph.NodeType{Name: name, Count: table.Shape[0], Width: table.Shape[1], Sparse: table.Sparse != nil})
	}
	return nil
}

// storedRelations includes those whose edge_index.npy was deleted after it had been compressed.
func (inv *Inventory) storedRelations() ([]link, error) {
	stored, err := linksIn(inv.Root)
	if err != nil {
		return nil, err
	}
	var unusable error
	hasCOO := len(stored) > 0
	for _, form := range inv.forms {
		if hasCOO {
			inv.disownIfForeign(form)
		}
		unusable = cmp.Or(unusable, form.err)
		for relation := range form.relations {
			stored = append(stored, relation.stored())
		}
	}
	slices.SortFunc(stored, link.compare)
	stored = slices.Compact(stored)

	size, isIGBH := IGBH(inv.options.Name)
	switch {
	case len(stored) == 0 && unusable != nil:
		return nil, unusable
	case len(stored) == 0:
		return nil, inv.missing()
	case isIGBH && inv.options.Inference:
		return allRelations, nil
	case isIGBH:
		return size.relations, nil
	case len(stored) > MaxRelations:
		return nil, fmt.Errorf("%s has %d relations; the limit is %d", inv.Root, len(stored), MaxRelations)
	default:
		return stored, nil
	}
}

// disownIfForeign keeps a form out of the schema if it has a relation between types that are not here.
func (inv *Inventory) disownIfForeign(form *compressedForm) {
	if _, ok := IGBH(inv.options.Name); ok {
		return // their relations are fixed, and the reference compresses more than the smaller sizes use
	}
	for relation := range form.relations {
		if !inv.has(relation.stored().String()) && (!inv.has(relation.src) || !inv.has(relation.dst)) {
			form.err, form.relations = inv.stale(form, errors.New("it has node types of another data set")), nil
			return
		}
	}
}

func (inv *Inventory) missing() error {
	root, _ := filepath.Abs(inv.Root)
	remedy := "Set --path (or $RGAT_DATA) and --dataset to where it is"
	if _, ok := IGBH(inv.options.Name); ok {
		remedy += ", or fetch it: " + inv.command("download")
	}
	var others []string
	entries, _ := os.ReadDir(inv.options.Path)
	for _, entry := range entries {
		if entry.Name() != inv.options.Name && atomicfile.Exists(Folder(inv.options.Path, entry.Name())) {
			others = append(others, entry.Name())
		}
	}
	if len(others) > 0 {
		remedy += fmt.Sprintf("\nData sets in %s: %s", inv.options.Path, strings.Join(others, ", "))
	}
	return fmt.Errorf("%w %q: found no %s.\n%s",
		ErrMissing, inv.options.Name, filepath.Join(root, "<src>__<relation>__<dst>", edgeFile), remedy)
}

// command writes a call on this data set for the user to paste.
func (inv *Inventory) command(name string, flags ...string) string {
	return shellquote.Join(append([]string{"rgat", name, "--path", inv.options.Path, "--dataset_size", inv.options.Name}, flags...)...)
}

// rebuild adds to err the command that makes a converted form anew.
func (inv *Inventory) rebuild(err error, flags ...string) error {
	if !inv.options.AddReverse {
		flags = append(flags, "--add_reverse=0")
	}
	return fmt.Errorf("%w.\nRebuild it: %s", err, inv.command("compress-graph", flags...))
}

func (inv *Inventory) path(name string) string { return filepath.Join(inv.Root, name) }

func (inv *Inventory) has(name string) bool { return atomicfile.Exists(inv.path(name)) }

// open maps a file of the data set once.
func (inv *Inventory) open(name string) (array.Array, error) {
	return inv.openWith(name, openArray)
}

func (inv *Inventory) openWith(name string, open func(path string) (array.Array, error)) (array.Array, error) {
	if a, ok := inv.mapped[name]; ok {
		return a, nil
	}
	inv.Files.AddAll(inv.path(name))
	a, err := open(inv.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return a, inv.missingFile(name)
	}
	if err == nil {
		inv.mapped[name] = a
		inv.release = append(inv.release, a.Close)
	}
	return a, err
}

func (inv *Inventory) missingFile(name string) error {
	if _, ok := IGBH(inv.options.Name); ok {
		return fmt.Errorf("%s is missing; fetch it: %s", inv.path(name), inv.command("download"))
	}
	return fmt.Errorf("%s is missing; copy or write it again", inv.path(name))
}

func openArray(path string) (array.Array, error) {
	if filepath.Ext(path) == ".pt" {
		return torch.Open(path)
	}
	return npy.Open(path)
}

// openArrayOrRaw takes a file without a header as a vector of float32.
func openArrayOrRaw(path string) (array.Array, error) {
	a, err := openArray(path)
	if errors.Is(err, npy.ErrNoHeader) {
		return npy.OpenRaw(path)
	}
	return a, err
}

func isRaw(a array.Array) bool { return a.Offset == 0 }

// Sources names, within Root, the unconverted edges and features that are still there, and the
// converted ones that stand in for the rest.
func (inv *Inventory) Sources() []string {
	names := inv.timeFiles()
	for _, relation := range inv.relations {
		names = append(names, inv.edgeSources(relation)...)
	}
	for _, table := range inv.tables {
		names = append(names, inv.featureFiles(table)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (inv *Inventory) nameOf(a array.Array) string {
	name, _ := filepath.Rel(inv.Root, a.Path) // the path was joined to Root
	return name
}
