package data_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/rgat/rgat/data"
)

// Make a graph, add the forms that load fastest, and check every file.
func Example() {
	ctx := context.Background()
	path, err := os.MkdirTemp("", "datasets")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(path)

	err = errors.Join(
		data.Generate(ctx, data.GenerateOptions{Path: path, DatasetSize: "mine", Papers: 1000, Dim: 16, NumClasses: 5}),
		data.CompressGraph(ctx, data.CompressGraphOptions{Path: path, DatasetSize: "mine", FeatureDType: "fp16"}),
		data.Verify(ctx, data.VerifyOptions{Path: path, DatasetSize: "mine"}),
	)
	fmt.Println("faults:", err)
	// Output: faults: <nil>
}

// Two goroutines stand for two machines, each with a folder of its own.
func ExamplePartition() {
	ctx := context.Background()
	work, err := os.MkdirTemp("", "rgat")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(work)
	graph := data.GenerateOptions{Path: work, DatasetSize: "trial", Papers: 500, Dim: 8, NumClasses: 4, ValidationFrac: 0.2}
	if err := data.Generate(ctx, graph); err != nil {
		log.Fatal(err)
	}

	var machines errgroup.Group
	for rank, folder := range []string{"first", "second"} {
		machines.Go(func() error {
			launch := &data.Launch{NumNodes: 2, NodeRank: &rank, MasterAddr: "localhost", MasterPort: 23917}
			options := data.PartitionOptions{SrcPath: work, DstPath: filepath.Join(work, folder), DatasetSize: "trial", Launch: launch}
			return data.Partition(ctx, options)
		})
	}
	if err := machines.Wait(); err != nil {
		log.Fatal(err)
	}
	parts, err := fs.Glob(os.DirFS(work), "*/trial-partitions/part*")
	fmt.Println(parts, err)
	// Output: [first/trial-partitions/part0 second/trial-partitions/part1] <nil>
}
