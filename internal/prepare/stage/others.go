package stage

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/dataset"
)

// keepOthers sees to the files in the data set that Make did not make, or that were changed since, before Work replaces
// it. They go along, unless they hold numbers of a graph that is no more: then those that a command makes again
// are dropped, seeds follow their rows by id, and the others are set aside. It returns what to tell the user.
func (s *Stage) keepOthers(ctx context.Context, present, planned origin) (news []string, err error) {
	others, err := s.others(present)
	if err != nil || others == nil {
		return nil, err
	}
	outdated, err := s.graphChanges(ctx, present, planned)
	if err != nil {
		return nil, err
	}
	aside := ""
	for n := 1; aside == "" || atomicfile.Exists(aside); n++ {
		aside = filepath.Join(filepath.Dir(s.Final), fmt.Sprint("outdated-", n))
	}

	var dropped, setAside, carried []string
	if outdated {
		if carried, err = dataset.CarrySeeds(s.Final, s.Work); err != nil {
			return nil, err
		}
	}
	if carried != nil {
		news = append(news, "Each row stays in the training, validation or test set that it was in.")
	}
	for _, name := range others {
		_, wasMade := present.Files[name]
		_, isMade := planned.Files[name]
		top, _, _ := strings.Cut(name, "/")
		to := s.Path(name)
		switch extension := filepath.Ext(name); {
		case (isMade || slices.Contains(carried, name)) && dataset.IsDrawn(s.Final, name):
			continue
		case outdated && (top == string(dataset.CSC) || top == string(dataset.CSR)):
			dropped = append(dropped, top+"/")
			continue
		case outdated && strings.HasPrefix(filepath.Base(name), "node_feat_fp"):
			dropped = append(dropped, name)
			continue
		case wasMade, isMade, outdated && (extension == ".npy" || extension == ".pt"):
			to, setAside = filepath.Join(aside, name), append(setAside, name)
		}
		if err := linkOrCopy(filepath.Join(s.Final, name), to); err != nil {
			return nil, err
		}
	}
	if dropped != nil {
		news = append(news, fmt.Sprintf("The graph has changed, so %q are removed; compress-graph makes them again.",
			slices.Compact(dropped)))
	}
	if setAside != nil {
		news = append(news, fmt.Sprintf("%q belong to the old data set, and are moved to %s.", setAside, aside))
		return news, atomicfile.InheritPermissions(aside, s.Final)
	}
	return news, nil
}

func (s *Stage) others(present origin) (names []string, err error) {
	if !s.Occupied() {
		return nil, nil
	}
	err = fs.WalkDir(os.DirFS(s.Final), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != originName && !present.isIntact(s.Final, name) {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// graphChanges reports whether an array comes, goes or differs. Other recipes may give the same bytes.
func (s *Stage) graphChanges(ctx context.Context, present, planned origin) (bool, error) {
	names := maps.Clone(planned.Files)
	maps.Copy(names, present.Files)
	for name := range names {
		if filepath.Ext(name) != ".npy" {
			continue
		}
		before, errBefore := os.Stat(filepath.Join(s.Final, name))
		after, errAfter := os.Stat(s.Path(name))
		if errBefore != nil || errAfter != nil || before.Size() != after.Size() {
			return true, nil
		}
		if os.SameFile(before, after) {
			continue
		}
		sumBefore, errBefore := Digest(ctx, filepath.Join(s.Final, name))
		sumAfter, errAfter := Digest(ctx, s.Path(name))
		if err := cmp.Or(errBefore, errAfter); err != nil || sumBefore != sumAfter {
			return true, err
		}
	}
	return false, nil
}

func linkOrCopy(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	if target, err := os.Readlink(from); err == nil {
		return os.Symlink(target, to)
	}
	if os.Link(from, to) == nil {
		return nil
	}
	return atomicfile.Copy(to, from)
}

// restore takes back the first half of a replacement that was killed before the second, so that keepOthers sees all.
func (s *Stage) restore() error {
	if atomicfile.Exists(s.Final) || readOrigin(s.replaced()).Maker == "" || readOrigin(s.Work).Maker == "" {
		return nil
	}
	return atomicfile.Move(atomicfile.Step{From: s.replaced(), To: s.Final})
}
