package synthetic_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/convert"
	"github.com/rgat/rgat/internal/mlperf/rules"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/prepare/synthetic"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func written(t *testing.T, g synthetic.Graph) dataset.Options {
	t.Helper()
	path := t.TempDir()
	must(t, data.Generate(t.Context(), data.GenerateOptions{
		Path: path, DatasetSize: "made", Papers: g.Papers, Dim: g.Width, NumClasses: g.Classes,
		ValidationFrac: g.ValidationFraction, FeatureDType: g.FeatureType.String(), RandomSeed: g.Seed,
	}))
	return dataset.Options{Path: path, Name: "made", Classes: g.Classes}
}

// requireSame compares a share with what was read from files. Each of the features is the rows of one type.
func requireSame(t rapid.TB, got *synthetic.Share, schema graph.Schema, s dataset.Supervision, edges []graph.CSC, features [][]byte) {
	t.Helper()
	if !slices.Equal(got.Schema.Types, schema.Types) || !slices.Equal(got.Schema.Relations, schema.Relations) {
		t.Fatalf("the schema is %v, want %v", got.Schema, schema)
	}
	if got.Target != s.Target || got.Classes != s.Classes || !slices.Equal(got.Train, s.Train) || !slices.Equal(got.Validation, s.Validation) {
		t.Fatal("the target, the classes or the seeds differ")
	}
	for id := range int32(schema.Types[s.Target].Count) {
		if got.Labels.Of(id) != s.Labels.Of(id) {
			t.Fatalf("paper %d has the label %d, want %d", id, got.Labels.Of(id), s.Labels.Of(id))
		}
	}
	for r, want := range edges {
		if !slices.Equal(got.Edges[r].Offsets, want.Offsets) || !slices.Equal(got.Edges[r].Sources, want.Sources) {
			t.Fatalf("the edges of %s differ", schema.RelationName(r, "__"))
		}
	}
	for nodeType, want := range features {
		table := got.Table(nodeType, schema.Types[nodeType].Count, nil)
		if got.Books != nil {
			table = got.Table(nodeType, got.Books[nodeType].Rows(), got.Books[nodeType].ID)
		}
		reader, err := convert.Open(table, convert.Scattered)
		must(t, err)
		format, rows := table.FormatFor(0), make([]byte, reader.StoredBytes())
		must(t, reader.Read(rows, 0, reader.Rows, convert.Delivery{Format: format, Stride: format.RowBytes()}, new(convert.Scratch)))
		if !bytes.Equal(rows, want) {
			t.Fatalf("the features of %s differ", table.Name)
		}
	}
}

// The sizes lie on both sides of a block of sources, and the smallest has types without a node in some part.
var graphs = []synthetic.Graph{
	{Papers: 3, Width: 1, Classes: 1, FeatureType: dtype.Float32},
	{Papers: 120, Width: 24, Classes: 7, ValidationFraction: 0.1, FeatureType: dtype.Float16, Seed: 5},
	{Papers: 8193, Width: 7, Classes: 2983, ValidationFraction: 0.005, FeatureType: dtype.Float32},
	{Papers: 20_000, Width: 5, Classes: 19, ValidationFraction: 0.005, FeatureType: dtype.Float16},
}

func TestOpenGivesWhatTheFilesHold(t *testing.T) {
	for _, g := range graphs {
		o := written(t, g)
		for _, form := range [][2]bool{{true, false}, {true, true}, {false, false}} {
			o.AddReverse, o.Inference = form[0], form[1]
			want, err := dataset.Open(t.Context(), o)
			must(t, err)
			defer want.Close()
			got, err := g.Open(t.Context(), o, 0, 1, nil)
			must(t, err)
			defer got.Close()
			var features [][]byte
			for _, table := range want.Features {
				features = append(features, table.Data)
			}
			requireSame(t, got, want.Schema, want.Supervision, want.Edges, features)
		}
	}
}

func TestOpenGivesWhatAPartitionHolds(t *testing.T) {
	for i, g := range graphs {
		o, parts := written(t, g), 5-i
		o.AddReverse = true
		must(t, data.Partition(t.Context(), data.PartitionOptions{
			SrcPath: o.Path, DstPath: o.Path, DatasetSize: o.Name, NumClasses: g.Classes, NumPartitions: parts, RandomSeed: partition.DefaultSeed,
		}))
		for part := range parts {
			want, err := partition.Open(t.Context(), o, part)
			must(t, err)
			defer want.Close()
			got, err := g.Open(t.Context(), o, part, parts, nil)
			must(t, err)
			defer got.Close()
			var features [][]byte
			for _, chunks := range want.Features {
				features = append(features, chunks[0].Data)
			}
			requireSame(t, got, want.Schema, want.Supervision, want.Edges, features)
		}
	}
}

func TestAPartHasTheWholeListOfEachOfItsNodes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		g := synthetic.Graph{
			Papers: rapid.IntRange(3, 300).Draw(r, "papers"), Width: 1, Classes: rapid.IntRange(1, 400).Draw(r, "classes"),
			FeatureType: dtype.Float32, Seed: rapid.Int64().Draw(r, "seed"),
		}
		o := dataset.Options{AddReverse: rapid.Bool().Draw(r, "reverse"), Inference: rapid.Bool().Draw(r, "inference"), Threads: 1}
		parts := rapid.IntRange(2, 300).Draw(r, "parts")
		whole, err := g.Open(t.Context(), o, 0, 1, nil)
		must(r, err)
		defer whole.Close()
		share, err := g.Open(t.Context(), o, rapid.IntRange(0, parts-1).Draw(r, "part"), parts, nil)
		must(r, err)
		defer share.Close()
		list := func(edges graph.CSC, dst int32) []int32 {
			from, to := edges.Edges(dst)
			return edges.Sources[from:to]
		}
		for relation, ends := range whole.Schema.Relations {
			for row, id := range share.Books[ends.Dst].Owned() {
				if got, want := list(share.Edges[relation], row), list(whole.Edges[relation], id); !slices.Equal(got, want) {
					r.Fatalf("%s into node %d: %v, want %v", whole.Schema.RelationName(relation, "__"), id, got, want)
				}
			}
		}
	})
}

func TestFullHasThePublishedCounts(t *testing.T) {
	g := synthetic.Graph{Papers: synthetic.FullPapers, Width: 1024, Classes: 2983, ValidationFraction: synthetic.DefaultValidationFraction}
	schema, edges := g.Schema(false)
	nodes := 0
	for _, nodeType := range schema.Types {
		nodes += nodeType.Count
	}
	if nodes != 547_360_534 {
		t.Errorf("%d nodes", nodes)
	}
	for _, published := range []int{3_727_095_830, 716_761_549, 1_050_280_600, 48_521_486} {
		if !slices.Contains(edges, published) {
			t.Errorf("no relation has %d edges: %v", published, edges)
		}
	}
	if train, validation := g.Seeds(); train != rules.FullTrainSeeds || validation != rules.FullValidationSeeds {
		t.Errorf("%d training and %d validation seeds", train, validation)
	}
}

func TestOpenRefusesAGraphBeyondMemoryBeforeItDraws(t *testing.T) {
	g := synthetic.Graph{Papers: 2_000_000_000, Width: 1, Classes: 1, FeatureType: dtype.Float32}
	stopped, stop := context.WithCancel(t.Context())
	stop() // so that a broken guard does not fill the memory
	_, err := g.Open(stopped, dataset.Options{AddReverse: true}, 0, 1, nil)
	if errors.Is(err, context.Canceled) && hostmem.Available() > 512<<30 {
		t.Skip("this machine can hold the largest graph")
	}
	if err == nil || !strings.Contains(err.Error(), "use more nodes") {
		t.Errorf("42 billion edges: %v", err)
	}
}
