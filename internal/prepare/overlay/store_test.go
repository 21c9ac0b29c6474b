package overlay_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/overlay"
	"github.com/rgat/rgat/internal/testkit"
)

func copySample(t *testing.T) (path, folder string) {
	path = t.TempDir()
	folder = dataset.Folder(path, "new")
	testkit.Check(t, os.CopyFS(folder, os.DirFS(testkit.Path("testdata", "formats", "new_rows_v1"))))
	return path, folder
}

func TestVersion1OfStoredRowsOpens(t *testing.T) {
	path, _ := copySample(t)
	rows, origin, err := overlay.Read(path, "new")
	testkit.Check(t, err)
	movies := rows.Types[1]
	got := []any{origin, rows.Types[0].IDs, movies.IDs, movies.Listed, movies.Features.Rows(), rows.Relations, hostmem.As[int64](rows.Labels.Data)}
	want := []any{
		overlay.Origin{Path: path, Name: "films"}, []string{"a13"}, []string{"m901", "m902"}, 2, 2,
		[]overlay.Edges{{Name: "actor__plays_in__movie", Pairs: []int64{0, 0}}}, []int64{0, -1},
	}
	if difference := cmp.Diff(want, got); difference != "" {
		t.Error(difference)
	}
}

func TestDamagedRowsAreRefused(t *testing.T) {
	const edges = "actor__plays_in__movie/edge_index.npy"
	for name, damage := range map[string]func(path string) error{
		edges:                              func(path string) error { return npy.Save(path, dtype.Int64, []int64{0, 2}, 1, 2) },
		"movie/node_ids.txt":               func(path string) error { return os.WriteFile(path, []byte("m901\n"), 0o666) },
		"actor/node_ids.txt":               os.Remove,
		"labels.npy":                       func(path string) error { return os.Truncate(path, 130) },
		"movie/node_feat_sparse/dense.npy": os.Remove,
	} {
		path, folder := copySample(t)
		testkit.Check(t, damage(filepath.Join(folder, name)))
		if _, _, err := overlay.Read(path, "new"); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("with a damaged %s, the error is %v", name, err)
		}
	}
}
