package partition

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

func version1(path string) dataset.Options {
	return dataset.Options{Path: path, Name: "parts_v1", Target: "user", AddReverse: true}
}

// The files are parts of the data set converted_v1, in which user 0 likes item 2, and user 1 items 0 and 2.
func TestVersion1PartsStillOpen(t *testing.T) {
	part, err := Open(t.Context(), version1(testkit.Path("testdata", "formats")), 1)
	if err != nil {
		t.Fatal(err)
	}
	defer part.Close()
	user := make([]float32, 2)
	part.Features[1][0].ReadFloat32(user, int(part.Books[1].Row(1)))
	want := []graph.CSC{{Offsets: []int64{0, 2}, Sources: []int32{0, 2}, Mapped: true},
		{Offsets: []int64{0, 2}, Sources: []int32{0, 1}, Mapped: true}}
	if !reflect.DeepEqual(part.Edges, want) || !slices.Equal(user, []float32{0.5, 4}) || part.Books[0].Row(2) != 0 {
		t.Errorf("edges %v, user 1 is %v", part.Edges, user)
	}
	if part.Labels.Of(part.Validation[0]) != 1 || part.Parts != 2 || !part.Method.Closed() {
		t.Errorf("got %+v", part)
	}
}

func FuzzOpen(f *testing.F) {
	path := f.TempDir()
	root := Folder(path, "parts_v1")
	if err := os.CopyFS(root, os.DirFS(Folder(testkit.Path("testdata", "formats"), "parts_v1"))); err != nil {
		f.Fatal(err)
	}
	names := []string{manifest.Name, seedsPiece.manifest, "part0/graph/user__likes__item/manifest.json",
		"part0/node_feat/user/node_feat_fp8.json"}
	var sound [][]byte
	for i, name := range names {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			f.Fatal(err)
		}
		sound = append(sound, text)
		f.Add(uint8(i), text)
	}
	f.Fuzz(func(t *testing.T, which uint8, text []byte) {
		defer testkit.BoundAllocation(t, len(text))()
		i := int(which) % len(names)
		defer testkit.Overwrite(t, filepath.Join(root, names[i]), sound[i])
		testkit.Overwrite(t, filepath.Join(root, names[i]), text)
		part, err := Open(t.Context(), version1(path), 0)
		if err != nil {
			return
		}
		defer part.Close()
		if len(part.Edges) != len(part.Schema.Relations) || !(part.Features[part.Target][0].Scale > 0) ||
			part.Classes > dataset.MaxClasses {
			t.Fatalf("accepted %+v", part)
		}
	})
}

func FuzzGLTMeta(f *testing.F) {
	meta, err := os.ReadFile(filepath.Join(Folder(filepath.Join(testkit.Fixture(f, "reference"), "coo"), "mini"), gltMarker))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(meta)
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, meta []byte) {
		defer testkit.BoundAllocation(t, len(meta))()
		testkit.Overwrite(t, filepath.Join(root, gltMarker), meta)
		parts, schema, err := readGLTMeta(root)
		for r := range schema.Relations {
			if name := schema.RelationName(r, "__"); err == nil && (parts < 1 || parts > MaxParts || !filepath.IsLocal(name)) {
				t.Fatalf("accepted %d parts and the relation %q", parts, name)
			}
		}
	})
}

// The graph is large enough for several threads to deal its lists, and its parts need several passes
// and two bytes an owner. One node has a tenth of the edges.
func TestManyPartsOfALargerGraph(t *testing.T) {
	const nodes, edges, parts = 50_000, 2_200_000, 257
	o := dataset.Options{Path: t.TempDir(), Name: "wide", AddReverse: true, Threads: 3}
	random := rand.New(rand.NewPCG(1, 1))
	ids, pairs := make([]float32, nodes), make([]int32, 2*edges)
	for i := range pairs {
		if i%20 != 0 {
			pairs[i] = random.Int32N(nodes)
		}
	}
	for id := range ids {
		ids[id] = float32(id)
	}
	root := dataset.Folder(o.Path, o.Name) + "/"
	for _, err := range []error{
		npy.Save(root+"paper__cites__paper/edge_index.npy", dtype.Int32, pairs, edges, 2),
		npy.Save(root+"paper/node_feat.npy", dtype.Float32, ids, nodes, 1),
		npy.Save(root+"paper/node_label.npy", dtype.Int32, make([]int32, nodes)),
		npy.Save(root+"train_idx.npy", dtype.Int32, []int32{9}),
		npy.Save(root+"val_idx.npy", dtype.Int32, []int32{8}),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	summary, err := Write(t.Context(), Job{Source: o, Destination: o.Path, Memory: 32 << 20},
		Plan{Parts: parts, Method: Random, WithFeatures: true})
	if err != nil {
		t.Fatal(err)
	}
	whole, err := dataset.Open(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	defer whole.Close()

	seen := 0
	for index, reported := range summary.Parts {
		part, err := Open(t.Context(), o, index)
		if err != nil {
			t.Fatal(err)
		}
		var found Share
		for row, id := range part.Books[0].Owned() {
			from, to := part.Edges[0].Edges(row)
			wantFrom, wantTo := whole.Edges[0].Edges(id)
			sources := whole.Edges[0].Sources[wantFrom:wantTo]
			if !slices.Equal(part.Edges[0].Sources[from:to], sources) || part.Features[0][0].Column(0).Int64(int(row)) != int64(id) {
				t.Fatalf("node %d of part %d differs", id, index)
			}
			found.Nodes, found.Edges = found.Nodes+1, found.Edges+to-from
			for _, source := range sources {
				if part.Books[0].Row(source) < 0 {
					found.Cut++
				}
			}
		}
		if seen += int(found.Nodes); found != reported {
			t.Fatalf("part %d holds %+v, but %+v was reported", index, found, reported)
		}
		part.Close()
	}
	if seen != nodes {
		t.Errorf("the parts own %d nodes", seen)
	}
}

func TestPartsOfVersion2KeepTheirNamesTestSeedsAndDirection(t *testing.T) {
	part := testkit.Must(Open(t.Context(), dataset.Options{Path: testkit.Path("testdata", "formats"), Name: "parts_v2", AddReverse: true, Directed: true}, 0))
	defer part.Close()
	got := fmt.Sprint(part.Names.Node(1), " ", part.Headings.Classes, len(part.Test), part.Schema.Relations, part.Edges[0].Sources, part.Encoders != nil)
	if want := "b [cat dog] 1 [{fwd_pays 0 0} {rev_pays 0 0}] [2 0 1] true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
