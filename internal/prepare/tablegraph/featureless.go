package tablegraph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/importer"
)

// fillFeatureless chooses features for the types that have none. The ids of a linked type become categories, unless
// --missing_features says otherwise. Random features would also tell them apart, but a model overfits to those of rare keys.
func (b *builder) fillFeatureless() error {
	var lacking []string
	b.schema.Keys = map[string]*encode.Column{}
	for _, t := range b.types {
		isLinked := slices.ContainsFunc(b.relations, func(r *relation) bool { return r.isLink && slices.Contains(r.ends[:], t) })
		switch dense, sparse := b.schema.Widths(t.name); {
		case dense+sparse > 0:
		case b.job.MissingFeatures != "" || !isLinked:
			lacking = append(lacking, t.name)
		default:
			mentions, err := b.countMentions(t)
			if err != nil {
				return err
			}
			b.schema.Keys[t.name] = encode.FitKeys(mentions, t.ids.ID)
			if known := len(b.schema.Keys[t.name].Values); known > 0 {
				b.say("%s: a feature for each of %s, and one for the rest; --missing_features has other choices",
					t.name, count(known, "key that recurs", "keys that recur"))
			}
		}
	}
	switch {
	case lacking == nil:
	case b.job.MissingFeatures == "" && b.schema.SelfLoops:
		return fmt.Errorf("%s has neither features nor edges; check --skip_columns, or give columns of keys to --link_columns", b.target.table.Path)
	case b.job.MissingFeatures == "":
		b.job.MissingFeatures = importer.Random
		b.say("%s: no features, so random ones; --missing_features has other choices", strings.Join(lacking, ", "))
	case len(lacking) == len(b.types) && b.job.MissingFeatures != importer.Random:
		return fmt.Errorf("no table of nodes has features; add columns to %s.csv, or give --missing_features random", lacking[0])
	}
	b.schema.MissingFeatures = b.job.MissingFeatures
	return nil
}

// countMentions counts the cells of links that name each node, outside the rows that are held out.
func (b *builder) countMentions(t *nodeType) ([]int32, error) {
	mentions := make([]int32, t.count())
	for _, r := range b.relations {
		if !r.isLink || r.ends[1] != t {
			continue
		}
		heldOut := r.ends[0].table.heldOut
		err := r.visit(func(pairs []int64) {
			for i := 0; i < len(pairs); i += 2 {
				if len(heldOut) == 0 || !heldOut[pairs[i]] {
					mentions[pairs[i+1]]++
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return mentions, nil
}
