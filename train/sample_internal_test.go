package train

import (
	"context"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/rgat/rgat/internal/format/batches"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/launch"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/replica"
)

// The last of three ranks writes what its loader gives the model, and Sample's files must have the same checksums.
func TestSampleWritesTheBatchesOfARun(t *testing.T) {
	const ranks = 3
	for _, split := range []string{"train", "val"} {
		o := SampleOptions{Options: DefaultOptions(), Split: split, Format: batches.NPZ}
		o.Path, o.DatasetSize, o.OutDir, o.CPUMode = testkit.Golden(), "mini", t.TempDir(), true
		o.HiddenChannels, o.FanOut, o.TrainBatchSize, o.ValBatchSize, o.NumTrainingProcs, o.RandomSeed = 8, []int{3, 2, 2}, 10, 5, ranks, 7
		count, err := Sample(t.Context(), o)
		if err != nil {
			t.Fatal(err)
		}
		ofRun, err := launch.Do(t.Context(), o.launching("train"), func(ctx context.Context, j *job.Job) (string, error) {
			data, err := load.Open(ctx, j, j.DatasetOptions())
			if err != nil {
				return "", err
			}
			defer data.Close()
			state, err := replica.StateFrom(replica.Origin{}, j.Settings(), data)
			if err != nil {
				return "", err
			}
			folder := t.TempDir()
			return folder, replica.Each(replica.Options{Job: j, Data: data}, state.Weights, func(r *replica.Replica) error {
				if r.Rank.World.Rank() < ranks-1 {
					return nil
				}
				return writeStream(r, folder, split, count/ranks)
			})
		})
		if err != nil {
			t.Fatal(err)
		}

		checksums := func(folder string, first, step int) (sums []string) {
			m, err := manifest.Read[batches.Details](filepath.Join(folder, manifest.Name), batches.Format, batches.Version)
			if err != nil {
				t.Fatal(err)
			}
			for i := first; i < len(m.Files); i += step {
				sums = append(sums, m.Files[i].Sample)
			}
			return sums
		}
		if got, want := checksums(o.OutDir, ranks-1, ranks), checksums(ofRun, 0, 1); len(want) < 2 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: Sample wrote %v, and the run's loader %v", split, got, want)
		}
	}
}

func writeStream(r *replica.Replica, folder, split string, steps int) error {
	stream, err := r.Feed.Training()
	if split == "val" {
		stream, err = r.Feed.InOrder(r.Data.Validation)
	}
	if err != nil {
		return err
	}
	w, err := batches.Create(folder, r.Data.Schema, batches.Details{Encoding: batches.NPZ})
	if err != nil {
		return err
	}
	defer w.Discard()
	for batch, err := range stream.Batches(0, steps) {
		if err == nil {
			err = w.Write(&batch.Subgraph, batch.Labels.Values())
		}
		if err != nil {
			return err
		}
	}
	return w.Commit()
}
