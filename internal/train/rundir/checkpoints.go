package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Checkpoints is the folder that holds the checkpoints of one run.
type Checkpoints string

// CheckpointsOf returns those in a run's folder.
func CheckpointsOf(dir string) Checkpoints { return Checkpoints(filepath.Join(dir, checkpointFolder)) }

const nameFormat = "step-%08d.safetensors"

func (f Checkpoints) path(step int) string {
	return filepath.Join(string(f), fmt.Sprintf(nameFormat, step))
}

// steps lists the checkpoints, newest first.
func (f Checkpoints) steps() (steps []int, err error) {
	entries, err := os.ReadDir(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		var step int
		if _, err := fmt.Sscanf(entry.Name(), "step-%d.safetensors", &step); err == nil && filepath.Base(f.path(step)) == entry.Name() {
			steps = append(steps, step)
		}
	}
	slices.Sort(steps)
	slices.Reverse(steps)
	return steps, nil
}

// Exist tells whether there is any.
func (f Checkpoints) Exist() bool {
	steps, _ := f.steps()
	return len(steps) > 0
}

// Save writes a checkpoint, and only then removes the earlier ones beyond keep.
func (f Checkpoints) Save(c *Checkpoint, keep int) (path string, err error) {
	if err := WriteCheckpoint(f.path(c.Step), c); err != nil {
		return "", err
	}
	steps, err := f.steps()
	// A later one is damaged, or the run would have gone on from it. It must not crowd out the sound ones.
	steps = slices.DeleteFunc(steps, func(step int) bool { return step > c.Step })
	for _, step := range steps[min(keep, len(steps)):] {
		err = errors.Join(err, os.Remove(f.path(step)))
	}
	return f.path(c.Step), err
}

// RemoveUnfinished deletes what a killed run was writing. The next may never save that step again,
// so nothing else would reclaim it. No run may be writing to the folder.
func (f Checkpoints) RemoveUnfinished() error {
	names, err := fs.Glob(os.DirFS(string(f)), ".step-*.partial")
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(string(f), name)))
	}
	return err
}

// Newest returns the newest sound checkpoint, or nil if there is none at all. It reports each damaged
// one that it passes over, and fails if all are.
func (f Checkpoints) Newest(passedOver func(error)) (c *Checkpoint, path string, err error) {
	steps, err := f.steps()
	for i, step := range steps {
		c, err = ReadCheckpoint(f.path(step))
		if err == nil && c.Mean == nil {
			err = fmt.Errorf("%s holds only weights", f.path(step))
		}
		if err == nil {
			return c, f.path(step), nil
		}
		if i < len(steps)-1 {
			passedOver(err)
		}
	}
	return nil, "", err
}
