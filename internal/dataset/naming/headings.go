package naming

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/rgat/rgat/internal/format/manifest"
)

// EncodersFile, in a data set's folder, tells how the columns of its tables became features. A run keeps a copy.
const EncodersFile = "encoders.json"

// These are in its manifest.
const (
	EncodersFormat  = "rgat encoders"
	EncodersVersion = 2
)

// Headings are the names of a data set's features and classes.
type Headings struct {
	// Features has, by node type, a name for each feature. No two of one type are equal.
	Features map[string][]string `json:"features"`
	Classes  []string            `json:"classes"`
}

// ReadHeadings looks in a data set's folder. One that was not made of tables has none, and one of the first release only classes.
func ReadHeadings(root, targetType string) (Headings, error) {
	stored, err := manifest.Read[Headings](filepath.Join(root, EncodersFile), EncodersFormat, EncodersVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Headings{}, err
	}
	classes, err := readLines(filepath.Join(root, targetType, ClassNamesFile))
	return Headings{Features: stored.Details.Features, Classes: classes}, err
}
