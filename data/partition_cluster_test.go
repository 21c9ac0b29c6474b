package data_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dist/rendezvous/rendezvoustest"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/testkit"
)

// together runs each machine of a job on a goroutine, and returns how each has fared.
func together(t *testing.T, machines int, work func(ctx context.Context, launch *data.Launch, machine int) error) []error {
	port, results := rendezvoustest.FreePort(t), make([]error, machines)
	var running sync.WaitGroup
	for machine := range machines {
		running.Go(func() {
			results[machine] = work(t.Context(), &data.Launch{NumNodes: machines, NodeRank: &machine, MasterPort: port, RPCTimeout: 30}, machine)
		})
	}
	running.Wait()
	return results
}

func goldenParts(destination string, parts int) data.PartitionOptions {
	return data.PartitionOptions{SrcPath: testkit.Golden(), DstPath: destination, DatasetSize: "mini", NumPartitions: parts, Threads: 1}
}

// filesIn returns the content of a partitioning's files, by name.
func filesIn(t testkit.Failer, path string) map[string]string {
	folder, files := os.DirFS(partition.Folder(path, "mini")), map[string]string{}
	testkit.Check(t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(testkit.Must(fs.ReadFile(folder, name)))
		}
		return err
	}))
	return files
}

func TestATeamWritesThePartsOfOneProcessEachInItsOwnersFolder(t *testing.T) {
	jobs := rapid.Custom(func(t *rapid.T) []int {
		return rapid.SliceOfN(rapid.IntRange(0, 2), 2, 4).Draw(t, "each process's folder")
	})
	for seed := range 5 {
		folderOf, parts := jobs.Example(seed), 1+seed
		var wantSummary, summary bytes.Buffer
		whole := goldenParts(t.TempDir(), parts)
		whole.Output = &wantSummary
		testkit.Check(t, data.Partition(t.Context(), whole))
		folders := []string{t.TempDir(), t.TempDir(), t.TempDir()}
		for range 2 { // the second time finds everything in place
			summary.Reset()
			testkit.Check(t, errors.Join(together(t, len(folderOf), func(ctx context.Context, launch *data.Launch, process int) error {
				o := goldenParts(folders[folderOf[process]], parts)
				o.Launch, o.Output = launch, &summary
				return data.Partition(ctx, o)
			})...))
		}
		if want := strings.ReplaceAll(wantSummary.String(), whole.DstPath, folders[folderOf[0]]); summary.String() != want {
			t.Errorf("the summary is\n%s\nnot\n%s", &summary, want)
		}
		for _, folder := range folderOf {
			want := filesIn(t, whole.DstPath)
			for part := range parts {
				if folderOf[part%len(folderOf)] != folder {
					maps.DeleteFunc(want, func(name, _ string) bool { return strings.HasPrefix(name, fmt.Sprint("part", part, "/")) })
				}
			}
			if got := filesIn(t, folders[folder]); !maps.Equal(got, want) {
				t.Errorf("with folders %v and %d parts, folder %d differs; it has %v", folderOf, parts, folder, slices.Sorted(maps.Keys(got)))
			}
		}
	}
}

func TestOneMachinesTroubleStopsAllAndKeepsTheOldParts(t *testing.T) {
	replace := func(o *data.PartitionOptions, file string, values []int64, shape ...int) {
		o.SrcPath = testkit.CopyGolden(t)
		testkit.Check(t, npy.Save(filepath.Join(dataset.Folder(o.SrcPath, "mini"), file), dtype.Int64, values, shape...))
	}
	for cause, spoil := range map[string]func(*data.PartitionOptions){
		"--random_seed is":       func(o *data.PartitionOptions) { o.RandomSeed = 8 },
		"no data set":            func(o *data.PartitionOptions) { o.SrcPath = t.TempDir() },
		"node 1 has other edges": func(o *data.PartitionOptions) { replace(o, "paper__topic__fos/edge_index.npy", make([]int64, 6), 3, 2) },
		"labels or seeds":        func(o *data.PartitionOptions) { replace(o, "val_idx.npy", []int64{6}, 1) },
	} {
		options := []data.PartitionOptions{goldenParts(t.TempDir(), 2), goldenParts(t.TempDir(), 2)}
		testkit.Check(t, data.Partition(t.Context(), options[0]))
		before := filesIn(t, options[0].DstPath)
		options[0].RandomSeed, options[1].RandomSeed = 7, 7
		spoil(&options[1])
		for machine, err := range together(t, 2, func(ctx context.Context, l *data.Launch, i int) error {
			options[i].Launch = l
			return data.Partition(ctx, options[i])
		}) {
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("machine %d says %v, and not %q", machine, err, cause)
			}
		}
		if filesIn(t, options[0].DstPath)["manifest.json"] != before["manifest.json"] || partition.Exists(options[1].DstPath, "mini") {
			t.Errorf("%s: new parts pass for whole", cause)
		}
	}
}

func TestDataThatPartitionsCannotHoldIsRefusedWithoutWaitingForTheOthers(t *testing.T) {
	tables := data.ImportOptions{
		SrcPath: testkit.Path("examples", "shop"), Path: t.TempDir(), DatasetSize: "churn",
		TimeColumns: []string{"churn.as_of", "orders.placed", "customers.joined"},
	}
	testkit.Check(t, data.Import(t.Context(), tables))
	err := data.Partition(t.Context(), data.PartitionOptions{
		SrcPath: tables.Path, DstPath: t.TempDir(), DatasetSize: "churn",
		Launch: &data.Launch{NumNodes: 2, NodeRank: new(0), MasterPort: rendezvoustest.FreePort(t), RPCTimeout: 1},
	})
	if !strings.Contains(fmt.Sprint(err), "cannot hold the times of") {
		t.Errorf("got %v", err)
	}
}
