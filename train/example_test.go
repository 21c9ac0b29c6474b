package train_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/rgat/rgat/train"
)

// Train on a small graph, and measure the saved weights.
func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	options := train.DefaultOptions()
	options.Path, options.DatasetSize, options.OutDir = "../testdata/golden", "mini", folder
	options.HiddenChannels, options.TrainBatchSize, options.Epochs = 16, 24, 3
	result, err := train.Run(ctx, options)
	if err != nil {
		log.Fatal(err)
	}
	again, err := train.Evaluate(ctx, train.EvaluateOptions{Options: options, Weights: filepath.Join(folder, "model.safetensors")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Steps, "steps; the same accuracy:", again.Accuracy == *result.ValAccuracy)
	// Output: 9 steps; the same accuracy: true
}
