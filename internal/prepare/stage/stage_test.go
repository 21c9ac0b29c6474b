package stage

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

func TestOriginOfVersion1IsUnderstood(t *testing.T) {
	s, err := Open(t.Context(), "generate", t.TempDir(), "made", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	text, err := os.ReadFile("testdata/origin-v1.json")
	err = errors.Join(err,
		npy.Save(filepath.Join(s.Final, "val_idx.npy"), dtype.Int64, []int64{}),
		os.WriteFile(filepath.Join(s.Final, originName), text, 0o666))
	if err != nil {
		t.Fatal(err)
	}
	madeAgain := errors.New("the file was made again")
	fill := func(*npy.Writer, *progress.Bar) error { return madeAgain }
	for recipe, want := range map[string]error{"the recipe": nil, "another recipe": madeAgain} {
		seeds := Array{Name: "val_idx.npy", Recipe: recipe, Type: dtype.Int64, Shape: []int{0}, Fill: fill}
		if err := s.Make(t.Context(), "rgat generate", []Array{seeds}, nil); !errors.Is(err, want) {
			t.Errorf("with %s: %v", recipe, err)
		}
	}
}

func FuzzOrigin(f *testing.F) {
	text, err := os.ReadFile("testdata/origin-v1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte) {
		defer testkit.BoundAllocation(t, len(text))()
		testkit.Overwrite(t, filepath.Join(folder, originName), text)
		if o := readOrigin(folder); o.Maker != "" && o.Version != originVersion || o.holds(folder, Array{Name: "val_idx.npy", Recipe: "the recipe"}) {
			t.Errorf("%+v claims what is not there", o)
		}
	})
}

func TestDigestSeesAChangeInAnyBlock(t *testing.T) {
	const size = 33 << 20
	path := filepath.Join(t.TempDir(), "table")
	file := testkit.Must(os.Create(path))
	defer file.Close()
	seen := map[string]bool{testkit.Must(Digest(t.Context(), path)): true}
	for _, at := range []int64{size - 1, 0, 16<<20 - 1, 16 << 20, 32 << 20, size} {
		testkit.Must(file.WriteAt([]byte{1}, at))
		sum := testkit.Must(Digest(t.Context(), path))
		if seen[sum] || sum != testkit.Must(Digest(t.Context(), path)) {
			t.Errorf("after a change at byte %d, the digest is an earlier one, or varies", at)
		}
		seen[sum] = true
	}
}
