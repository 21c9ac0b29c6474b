package submission

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/rgat/rgat/internal/base/usage"
)

// Layout names the folders of a package:
//
//	<org>/systems/<system>.json
//	<org>/results/<system>/<benchmark>/result_<n>.txt
//	<org>/benchmarks/<benchmark>/implementations/rgat/      the config, the statement of equivalence, the source
//	<org>/benchmarks/<benchmark>/implementations/<system>/  the scripts
type Layout struct {
	Org, System, Benchmark string
}

// folderName leaves out what MLCommons' repository refuses (spaces, a leading dot) and what its
// checkers would read as a pattern.
var folderName = regexp.MustCompile(`^[\pL\pN][\pL\pN._+-]*$`)

// Check refuses names that cannot be folders of a package.
func (l Layout) Check() error {
	check := func(flag, name string) error {
		if !folderName.MatchString(name) || utf8.RuneCountInString(name) > 100 || strings.HasPrefix(name, "run_") || name == stateFile {
			return usage.Errorf("%s %q cannot name a folder of the package: use letters and digits, and after the first one . _ + -; "+
				"run_ may not begin it", flag, name)
		}
		return nil
	}
	return errors.Join(check("--submission_org", l.Org), check("--submission_platform", l.System))
}

// Package is the folder to hand in.
func (s *Series) Package() string { return filepath.Join(s.folder, s.layout.Org) }

func (s *Series) resultFile(n int) string {
	return filepath.Join(s.Package(), "results", s.layout.System, s.layout.Benchmark, fmt.Sprintf("result_%d.txt", n))
}
