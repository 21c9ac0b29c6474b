package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/format/manifest"
)

// Layout is a stored form of the edges.
type Layout string

// COO is edge_index.npy. CSC and CSR are folders of those names, with lists by destination and by source.
const (
	COO Layout = "COO"
	CSC Layout = "CSC"
	CSR Layout = "CSR"
)

func (l Layout) manifest() string { return filepath.Join(string(l), manifest.Name) }

// ParseLayout reads --layout in any case. Empty and "auto" give the zero value.
func ParseLayout(text string) (Layout, error) {
	switch layout := Layout(strings.ToUpper(text)); layout {
	case "", "AUTO":
		return "", nil
	case COO, CSC, CSR:
		return layout, nil
	default:
		return "", usage.Errorf("--layout is %q; choose COO, CSC or CSR", text)
	}
}

// Each relation has a manifest, so that a rerun can keep it. The folder's lists them, and is written last.
const (
	graphFormat    = "rgat graph"
	relationFormat = "rgat relation"
	graphVersion   = 1
)

type graphDetails struct {
	Layout     Layout `json:"layout"`
	AddReverse bool   `json:"add_reverse"`
}

type relationDetails struct {
	Rule         rule `json:"rule"`
	Sources      int  `json:"sources"`
	Destinations int  `json:"destinations"`
}

// compressedForm is the folder CSC or CSR, ours or the reference's.
type compressedForm struct {
	layout     Layout
	ours       bool
	addReverse bool
	relations  map[derived]lists
	// err says why the form cannot be used. It is raised only if the form is wanted.
	err error
}

// lists is one relation in a compressed form.
type lists struct {
	form     *compressedForm
	relation derived
	// indptr and indices are names within the root.
	indptr, indices string
	// bySource says that the offsets are for the sources of relation.
	bySource bool
	recorded relationDetails
}

func (f *compressedForm) add(r derived, extension string, recorded relationDetails) {
	folder := filepath.Join(string(f.layout), r.String())
	f.relations[r] = lists{f, r, filepath.Join(folder, "indptr"+extension), filepath.Join(folder, "indices"+extension), f.layout == CSR, recorded}
}

// find prefers lists by destination: the CSR of a relation is the CSC of its reverse.
func (f *compressedForm) find(r derived) (lists, bool) {
	found, ok := f.relations[r]
	if mirror, hasMirror := f.relations[r.mirror()]; hasMirror && (f.layout == CSR || !ok) {
		mirror.relation, mirror.bySource = r, !mirror.bySource
		mirror.recorded.Sources, mirror.recorded.Destinations = mirror.recorded.Destinations, mirror.recorded.Sources
		return mirror, true
	}
	return found, ok
}

// findForm returns nil where there is no such folder, or only an unfinished one of ours.
func (inv *Inventory) findForm(layout Layout) *compressedForm {
	form := &compressedForm{layout: layout, addReverse: true, relations: map[derived]lists{}}
	form.ours = inv.has(layout.manifest())
	if form.ours {
		if err := inv.readForm(form); err != nil {
			form.err = inv.stale(form, err)
		}
		return form
	}
	var links []link
	links, form.err = linksIn(inv.path(string(layout)))
	for _, l := range links {
		r := derived{l, asStored}
		if l.isReverse() {
			r.rule = reversed
		} else if l.src == l.dst {
			r.rule = symmetric
		}
		if folder := filepath.Join(string(layout), l.String()); inv.has(folder+"/indptr.pt") || inv.has(folder+"/indices.pt") {
			form.add(r, ".pt", relationDetails{})
		}
	}
	if len(form.relations) == 0 && form.err == nil {
		return nil
	}
	return form
}

func (inv *Inventory) stale(form *compressedForm, cause error) error {
	return inv.rebuild(fmt.Errorf("%s is out of date or damaged: %w", inv.path(string(form.layout)), cause), "--layout",
		string(form.layout))
}

func (inv *Inventory) readForm(form *compressedForm) error {
	m, err := manifest.Read[graphDetails](inv.path(form.layout.manifest()), graphFormat, graphVersion)
	if err != nil {
		return err
	}
	if m.Details.Layout != form.layout {
		return fmt.Errorf("it holds the layout %.8q", m.Details.Layout)
	}
	form.addReverse = m.Details.AddReverse
	// A stale form lists its relations too, so that a rebuild cannot quietly drop one whose source is gone.
	var first error
	for _, file := range m.Files {
		l, ok := parseLink(filepath.Base(filepath.Dir(file.Name)))
		if !ok {
			return fmt.Errorf("%q is no relation", file.Name)
		}
		recorded, err := inv.checkRelation(file.Name)
		first = cmp.Or(first, err)
		if recorded.Rule != "" {
			form.add(derived{l, recorded.Rule}, ".npy", recorded)
		}
	}
	return cmp.Or(first, manifest.Check(inv.Root, m.Files))
}

func (inv *Inventory) checkRelation(itsManifest string) (relationDetails, error) {
	m, err := manifest.Read[relationDetails](inv.path(itsManifest), relationFormat, graphVersion)
	if err == nil {
		err = manifest.CheckSources(inv.Root, m.Sources)
	}
	if err == nil {
		err = manifest.Check(inv.Root, m.Files)
	}
	return m.Details, err
}

func (inv *Inventory) detailsOf(r derived) relationDetails {
	return relationDetails{r.rule, inv.nodeType(r.src).Count, inv.nodeType(r.dst).Count}
}

// standIn finds a relation whose edge_index.npy is gone.
func (inv *Inventory) standIn(r derived) (lists, error) {
	err := inv.missingFile(r.stored().file())
	for _, form := range inv.forms {
		found, ok := form.find(r)
		switch {
		case form.err != nil:
			err = errors.Join(err, form.err)
		case ok:
			return found, nil
		case form.addReverse != inv.options.AddReverse:
			err = fmt.Errorf("%s was made with another --add_reverse, and %w", inv.path(string(form.layout)), err)
		}
	}
	return lists{}, err
}

// RelationWriter makes one relation's two .npy files, of int64 offsets and int32 ids. What only waits
// for the disk it may leave to commit, which is always called, and runs beside the next relation.
type RelationWriter func(relation int, indptrPath, indicesPath string) (commit func() error, err error)

// WriteGraph writes each relation that is not up to date, and then the manifests.
func (inv *Inventory) WriteGraph(layout Layout, write RelationWriter) error {
	var manifests []string
	var outdated []int
	for relation, r := range inv.relations {
		manifests = append(manifests, filepath.Join(string(layout), r.String(), manifest.Name))
		if recorded, err := inv.checkRelation(manifests[relation]); err == nil && recorded == inv.detailsOf(r) {
			if !inv.needsComparison(r.stored().file(), manifests[relation], inv.sourcesOf(lists{indptr: manifests[relation]})) {
				continue
			}
		}
		if !inv.has(r.stored().file()) {
			if found, err := inv.standIn(r); err != nil || found.form.ours && found.form.layout == layout {
				const message = "%s cannot be rebuilt, as %s is missing; restore that file, or remove %s to do without the relation"
				return fmt.Errorf(message, r.link, inv.path(r.stored().file()), inv.path(string(layout)))
			}
		}
		outdated = append(outdated, relation)
	}
	// With the largest first, little is left to wait for at the end.
	slices.SortStableFunc(outdated, func(a, b int) int { return cmp.Compare(inv.storedBytes(b), inv.storedBytes(a)) })
	commits, failed := errgroup.WithContext(context.Background())
	for _, relation := range outdated {
		if failed.Err() != nil {
			break
		}
		commit, err := inv.writeRelation(relation, manifests[relation], write)
		if err != nil {
			return cmp.Or(commits.Wait(), err)
		}
		commits.Go(commit)
	}
	if err := commits.Wait(); err != nil {
		return err
	}
	files, err := manifest.Identify(inv.Root, manifests...)
	if err != nil {
		return err
	}
	m := manifest.Manifest[graphDetails]{Format: graphFormat, Version: graphVersion, Details: graphDetails{layout, inv.options.AddReverse}, Files: files}
	return manifest.Write(inv.path(layout.manifest()), m)
}

// storedBytes is the size of a relation's edge_index.npy, or 0.
func (inv *Inventory) storedBytes(relation int) int64 {
	info, err := os.Stat(inv.path(inv.relations[relation].stored().file()))
	if err != nil {
		return 0
	}
	return info.Size()
}

func (inv *Inventory) writeRelation(relation int, itsManifest string, write RelationWriter) (commit func() error, err error) {
	r := inv.relations[relation]
	indptr, indices := filepath.Join(filepath.Dir(itsManifest), "indptr.npy"), filepath.Join(filepath.Dir(itsManifest), "indices.npy")
	m := manifest.Manifest[relationDetails]{Format: relationFormat, Version: graphVersion, Details: inv.detailsOf(r)}
	sources := inv.edgeSources(r)
	var identifying errgroup.Group
	identifying.Go(func() (err error) {
		m.Sources, err = manifest.Identify(inv.Root, sources...)
		return err
	})
	commitFiles, err := write(relation, inv.path(indptr), inv.path(indices))
	unidentified := identifying.Wait()
	return func() (err error) {
		if err := cmp.Or(commitFiles(), unidentified); err != nil {
			return err
		}
		if m.Files, err = manifest.Identify(inv.Root, indptr, indices); err != nil {
			return err
		}
		return manifest.Write(inv.path(itsManifest), m)
	}, err
}
