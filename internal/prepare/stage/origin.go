package stage

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/dataset"
)

const (
	originName    = dataset.OriginFile
	originVersion = 1
)

// origin says who made a data set, and from what. Training does not need it.
type origin struct {
	Version int                   `json:"version"`
	Maker   string                `json:"maker"`
	Files   map[string]originFile `json:"files"`
}

type originFile struct {
	Recipe string `json:"recipe"`
	// Bytes is known once the data set is whole.
	Bytes int64 `json:"bytes,omitempty"`
}

// Maker names what made the data set that is there. It is empty if that was not Make.
func (s *Stage) Maker() string { return readOrigin(s.Final).Maker }

const maxOriginBytes = 64 << 20

// readOrigin gives a folder without a readable origin of this version no maker, so it is never replaced.
func readOrigin(folder string) origin {
	var o origin
	text, err := atomicfile.ReadSmall(filepath.Join(folder, originName), maxOriginBytes)
	if err != nil || json.Unmarshal(text, &o) != nil || o.Version != originVersion {
		return origin{}
	}
	return o
}

func (o origin) write(folder string) error {
	text, err := json.MarshalIndent(o, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(filepath.Join(folder, originName), append(text, '\n'))
}

// holds reports whether folder, whose origin this is, has the array whole.
func (o origin) holds(folder string, a Array) bool {
	return o.Files[a.Name].Recipe == a.Recipe && o.isIntact(folder, a.Name)
}

// isIntact reports whether a file is as it was made: an array by its size, and a text, which users may edit, by its content.
func (o origin) isIntact(folder, name string) bool {
	file, listed := o.Files[name]
	info, err := os.Stat(filepath.Join(folder, name))
	if !listed || err != nil || info.Size() != file.Bytes {
		return false
	}
	return !strings.HasPrefix(file.Recipe, textRecipe) || holdsText(filepath.Join(folder, name), file.Recipe)
}
