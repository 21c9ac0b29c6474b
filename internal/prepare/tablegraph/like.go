package tablegraph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// inherit takes the schema of --like, and refuses the flags that contradict it.
func (b *builder) inherit() error {
	s := b.Like
	b.schema = s
	switch {
	case b.job.MissingFeatures != "" && s.MissingFeatures != "" && b.job.MissingFeatures != s.MissingFeatures:
		return usage.Errorf("the run of --like had --missing_features %.20s; leave the flag out", s.MissingFeatures)
	case b.Task != "" && b.Task != s.Task:
		return usage.Errorf("the run of --like had --task %s; leave the flag out", s.Task)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tables)) {
		if nodes := b.folder.Nodes; len(s.Tables) == 1 && len(nodes) == 1 && b.folder.Edges == nil && nodes[0].Name() != name {
			b.say("%s is taken for the run's one table, that of %s", nodes[0].base(), name)
			nodes[0].Names = []string{name}
		}
		if b.base == nil && !slices.ContainsFunc(b.folder.Nodes, func(f File) bool { return f.Name() == name }) {
			return fmt.Errorf("the run of --like had a table of %.80q, which %s lacks; name the new table as the old one was named",
				name, b.folder.Path)
		}
	}
	for column, to := range b.Links {
		hasLink := func(t *schema.Table) bool {
			return slices.ContainsFunc(t.Links, func(l schema.Link) bool { return l.Column == column && l.To == to })
		}
		if !slices.ContainsFunc(slices.Collect(maps.Values(s.Tables)), hasLink) {
			return usage.Errorf("the run of --like did not link %q to %s; leave --link_columns out", column, to)
		}
	}
	s.Skip, s.NoLabel = slices.Concat(b.Skip, s.Skip), slices.Concat(b.NoLabel, s.NoLabel)
	b.job.Target, b.job.MissingFeatures = cmp.Or(b.job.Target, s.Target), cmp.Or(b.job.MissingFeatures, s.MissingFeatures)
	if b.job.Target != s.Target {
		return usage.Errorf("the run of --like had --target_type %s; leave the flag out", s.Target)
	}
	if b.job.Names.Labels != importer.DefaultNames.Labels {
		s.Label = b.job.Names.Labels
	}
	if b.DayFirst != nil {
		s.SetDateOrder(*b.DayFirst)
	}
	return nil
}

// assignStoredRoles is assignRoles for a table that the schema knows.
func (b *builder) assignStoredRoles(t *nodeTable) error {
	if _, err := b.schema.Bind(t.of.name, t.Source, schema.ReadAll); err != nil {
		return err
	}
	known := map[string]bool{"": true}
	for _, c := range t.stored.Columns {
		list, _, _ := schema.CutItem(c.Name)
		known[c.Name], known[list] = true, true
	}
	for _, l := range t.stored.Links {
		known[l.Column] = true
	}
	if t.stored.Time != nil {
		known[t.stored.Time.Name] = true
	}
	var unused []string
	for _, at := range t.columns {
		isFeature := func(c *encode.Column) bool { return c.Name == t.keys[at] && c.Kind != encode.LeftOut }
		switch {
		case at == t.id:
		case b.isSupervision(t.keys[at]) && !slices.ContainsFunc(t.stored.Columns, isFeature):
			b.assignSupervision(t, at)
		case !known[t.keys[at]]:
			unused = append(unused, t.keys[at])
		}
	}
	if unused != nil {
		b.warn("%s: left out, as the run did not have them: %s", t.Path, schema.Listed(unused))
	}
	return nil
}
