package dataset

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const forwardPrefix, reversePrefix = "fwd_", "rev_"

// link is a relation by its three names.
type link struct{ src, name, dst string }

func parseLink(folder string) (link, bool) {
	names := strings.Split(folder, "__")
	if len(names) != 3 || slices.Contains(names, "") || strings.HasPrefix(folder, ".") || strings.Contains(folder, "/") {
		return link{}, false
	}
	return link{names[0], names[1], names[2]}, true
}

func (l link) String() string { return l.src + "__" + l.name + "__" + l.dst }

func (l link) isReverse() bool { return strings.HasPrefix(l.name, reversePrefix) }

func (l link) reverse() link { return link{l.dst, ReverseName(l.name), l.src} }

// ReverseName puts "rev_" before a relation's name, or takes it off.
func ReverseName(name string) string {
	if forward, ok := strings.CutPrefix(name, reversePrefix); ok {
		return forward
	}
	return reversePrefix + name
}

func (l link) compare(other link) int {
	return cmp.Or(cmp.Compare(l.src, other.src), cmp.Compare(l.name, other.name), cmp.Compare(l.dst, other.dst))
}

// rule is how a relation follows from a stored one.
type rule string

const (
	asStored rule = "stored"
	reversed rule = "reversed"
	// symmetric drops the self-loops, adds one for each id up to the highest, and appends every edge's reverse.
	symmetric rule = "symmetric"
	// forward is the stored edges under another name, where a symmetric relation is split into its two directions.
	forward rule = "forward"
)

// derived is a relation of the schema, with its rule.
type derived struct {
	link
	rule rule
}

// stored names the relation whose edge_index.npy this one follows from.
func (d derived) stored() link {
	switch d.rule {
	case reversed:
		return d.reverse()
	case forward:
		return link{d.src, strings.TrimPrefix(d.name, forwardPrefix), d.dst}
	default:
		return d.link
	}
}

// mirror returns the relation that has the same edges the other way round, where reverses are added.
func (d derived) mirror() derived {
	switch {
	case d.rule == asStored, d.rule == forward:
		return derived{d.stored().reverse(), reversed}
	case d.rule == reversed && d.src == d.dst:
		return split(d.stored())[0]
	case d.rule == reversed:
		return derived{d.reverse(), asStored}
	default:
		return d
	}
}

// derive returns the relations of the schema, in its order.
func derive(stored []link, addReverse bool) []derived {
	var relations []derived
	for _, l := range stored {
		switch {
		case !addReverse || l.isReverse() || slices.Contains(stored, l.reverse()):
			relations = append(relations, derived{l, asStored})
		case l.src == l.dst:
			relations = append(relations, derived{l, symmetric})
		default:
			relations = append(relations, derived{l, asStored}, derived{l.reverse(), reversed})
		}
	}
	slices.SortFunc(relations, func(a, b derived) int { return a.compare(b.link) })
	return relations
}

// split returns the two directions of a relation from a type to itself.
func split(l link) []derived {
	return []derived{{link{l.src, forwardPrefix + l.name, l.dst}, forward}, {l.reverse(), reversed}}
}

// directed splits each symmetric relation, unless another has the name of its forward direction.
func directed(undirected []derived) (relations []derived) {
	for _, r := range undirected {
		if r.rule == symmetric && !slices.ContainsFunc(undirected, func(other derived) bool { return other.link == split(r.link)[0].link }) {
			relations = append(relations, split(r.link)...)
		} else {
			relations = append(relations, r)
		}
	}
	slices.SortFunc(relations, func(a, b derived) int { return a.compare(b.link) })
	return relations
}

// linksIn lists the folders that are named as relations.
func linksIn(folder string) ([]link, error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var links []link
	for _, entry := range entries {
		if l, ok := parseLink(entry.Name()); ok {
			if info, err := os.Stat(filepath.Join(folder, entry.Name())); err != nil || info.IsDir() {
				links = append(links, l)
			}
		}
	}
	return links, nil
}
