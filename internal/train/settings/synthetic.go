package settings

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/synthetic"
)

// SyntheticGraph is the graph of --synthetic: that of rgat generate with the same flags, and its defaults for the rest.
func (s Spec) SyntheticGraph() synthetic.Graph {
	g := synthetic.Graph{
		Papers: synthetic.FullPapers, Width: cmp.Or(s.Dim, synthetic.DefaultWidth), Classes: cmp.Or(s.NumClasses, dataset.ManyClasses),
		ValidationFraction: synthetic.DefaultValidationFraction, FeatureType: dtype.Float32,
	}
	if papers, err := ParseInt(s.Synthetic); err == nil {
		g.Papers = int(papers)
	}
	if s.FeatureType() == dtype.Float16 {
		g.FeatureType = dtype.Float16
	}
	return g
}

// checkSynthetic also gives the flag its usual spelling, and the data set a name that leads to no files.
func (s *Settings) checkSynthetic() error {
	papers, err := ParseInt(s.Synthetic)
	switch {
	case s.Synthetic == "":
		return nil
	case strings.EqualFold(s.Synthetic, "full"):
		s.Synthetic = "full"
	case err != nil:
		return fmt.Errorf("--synthetic is %.80q; give a number of papers, or full", s.Synthetic)
	default:
		s.Synthetic = strconv.FormatInt(papers, 10)
	}
	if s.DatasetSize != Defaults().DatasetSize && s.DatasetSize != dataset.Synthetic {
		return fmt.Errorf("--synthetic contradicts --dataset %.80s; leave one out", s.DatasetSize)
	}
	s.DatasetSize = dataset.Synthetic
	return s.SyntheticGraph().Check("--synthetic")
}
