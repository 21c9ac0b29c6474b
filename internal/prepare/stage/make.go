package stage

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/npy"
)

// Array is one file of a data set, and the way to make it.
type Array struct {
	Name string
	// Recipe changes whenever the file's bytes would.
	Recipe string
	Type   dtype.Type
	Shape  []int
	// Bytes is about the size of the file, and what Fill adds to the bar.
	Bytes int64
	Fill  func(w *npy.Writer, bar *progress.Bar) error
	// Text is the content of a file that is no .npy, and has no Fill.
	Text []byte
	// File, in place of Fill and Text, is a finished file on the data set's disk. Make moves it.
	File string
	// Concurrent lets Fill run beside those of the Concurrent arrays next to it, up to MostConcurrent at once.
	Concurrent bool
}

// MostConcurrent is the most arrays that are filled at once.
const MostConcurrent = 4

// IsCurrent reports whether the data set is whole, and has a file that this maker made by this recipe.
func (s *Stage) IsCurrent(maker, recipe string) bool {
	present, found := readOrigin(s.Final), false
	for name, file := range present.Files {
		if !present.isIntact(s.Final, name) {
			return false
		}
		found = found || file.Recipe == recipe
	}
	return found && present.Maker == maker
}

// CheckMaker refuses to replace a data set that has another maker.
func (s *Stage) CheckMaker(maker string) error {
	if s.Occupied() && s.Maker() != maker {
		return fmt.Errorf("%s holds a data set that was not made by %s; remove it, or choose another --dataset", s.Final, maker)
	}
	return nil
}

// Make turns the arrays, written in order, into the data set. It keeps each file that an earlier run
// made by the same recipe, and refuses to replace a data set that has another maker.
func (s *Stage) Make(ctx context.Context, maker string, arrays []Array, log io.Writer) error {
	if err := s.restore(); err != nil {
		return err
	}
	if err := s.CheckMaker(maker); err != nil {
		return err
	}
	present := readOrigin(s.Final)
	lacks := func(a Array) bool { return !present.holds(s.Final, a) }
	if len(present.Files) == len(arrays) && !slices.ContainsFunc(arrays, lacks) {
		return s.clearUp()
	}

	planned := origin{Version: originVersion, Maker: maker, Files: map[string]originFile{}}
	for _, a := range arrays {
		planned.Files[a.Name] = originFile{Recipe: a.Recipe}
	}
	if err := s.startWork(planned); err != nil {
		return err
	}
	for _, a := range arrays {
		if !lacks(a) && os.MkdirAll(filepath.Dir(s.Path(a.Name)), 0o777) == nil {
			_ = os.Link(filepath.Join(s.Final, a.Name), s.Path(a.Name)) // where that fails, it is made again
		}
	}
	if err := s.writeMissing(ctx, arrays, log); err != nil {
		return err
	}
	for _, a := range arrays {
		info, err := os.Stat(s.Path(a.Name))
		if err != nil {
			return err
		}
		planned.Files[a.Name] = originFile{Recipe: a.Recipe, Bytes: info.Size()}
	}
	if err := planned.write(s.Work); err != nil {
		return err
	}
	news, err := s.keepOthers(ctx, present, planned)
	if err != nil {
		return err
	}
	if err := s.replace(s.Work); err != nil {
		return err
	}
	for _, message := range news {
		fmt.Fprintln(cmp.Or(log, io.Discard), message)
	}
	return manifest.Refresh(ctx, s.Final, log, manifest.Every)
}

// startWork leaves in Work only the files that were made by the planned recipes.
func (s *Stage) startWork(planned origin) error {
	if err := os.MkdirAll(s.Work, 0o777); err != nil {
		return err
	}
	if err := atomicfile.InheritPermissions(s.Work, s.Final); err != nil {
		return err
	}
	earlier := readOrigin(s.Work)
	var folders []string
	err := fs.WalkDir(os.DirFS(s.Work), ".", func(name string, entry fs.DirEntry, err error) error {
		file, wanted := planned.Files[name]
		switch {
		case err != nil, name == ".", name == originName, wanted && file.Recipe == earlier.Files[name].Recipe:
			return err
		case entry.IsDir():
			folders = append(folders, name)
			return nil
		}
		return os.Remove(s.Path(name))
	})
	if err != nil {
		return err
	}
	for _, folder := range folders {
		_ = os.Remove(s.Path(folder)) // an empty one could pass for a relation; the others stay
	}
	return planned.write(s.Work)
}

func (s *Stage) writeMissing(ctx context.Context, arrays []Array, log io.Writer) error {
	var total, finished int64
	for _, a := range arrays {
		total += a.Bytes
		if a.File != "" && !s.Has(a.Name) {
			if err := s.take(a); err != nil {
				return err
			}
		}
		if s.Has(a.Name) {
			finished += a.Bytes
		}
	}
	if err := s.RequireSpace(total - finished); err != nil {
		return err
	}
	bar := progress.New(log, s.command, total, progress.Bytes)
	defer bar.Done()
	bar.Skip(finished)
	for len(arrays) > 0 {
		count := 1
		for count < len(arrays) && arrays[0].Concurrent && arrays[count].Concurrent {
			count++
		}
		err := parallel.Try(ctx, MostConcurrent, count, func(_, i int) error {
			if s.Has(arrays[i].Name) {
				return nil
			}
			bar.Status("%s", arrays[i].Name)
			return s.write(arrays[i], bar)
		})
		if err != nil {
			return err
		}
		arrays = arrays[count:]
	}
	bar.Status("")
	return nil
}

func (s *Stage) take(a Array) error {
	if err := os.MkdirAll(filepath.Dir(s.Path(a.Name)), 0o777); err != nil {
		return err
	}
	return atomicfile.Move(atomicfile.Step{From: a.File, To: s.Path(a.Name)})
}

func (s *Stage) write(a Array, bar *progress.Bar) error {
	if a.Fill == nil {
		bar.Add(a.Bytes)
		return atomicfile.WriteFile(s.Path(a.Name), a.Text)
	}
	w, err := npy.Create(s.Path(a.Name), a.Type, a.Shape...)
	if err != nil {
		return err
	}
	defer w.Discard()
	if err := a.Fill(w, bar); err != nil {
		return err
	}
	return w.Commit()
}
