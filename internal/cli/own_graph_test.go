package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
)

func TestTablesTrainAndArePredictedUnderTheirOwnNames(t *testing.T) {
	t.Setenv("RGAT_DATA", "")
	t.Chdir(t.TempDir())
	requireStatus(t, 0, "import --dataset_size films --src_path "+testkit.Path("examples", "films"))
	requireStatus(t, 0, "split-seeds --dataset_size films --validation_frac 0.2")
	requireStatus(t, 0, "verify --dataset_size films")
	const small = " --dataset_size films --hidden_channels 32 --train_batch_size 16 --epochs 20 --cpu_mode "
	if result := requireStatus(t, 0, "train"+small+"--out_dir run"); !strings.HasPrefix(result, "finished: ") {
		t.Errorf("a run without a target printed %q", result)
	}

	if requireStatus(t, 0, "report run"); !strings.Contains(string(contentOf(t, "report.html")), ">finished<") {
		t.Error("the report shows a run without a target as one that missed it")
	}

	// A cluster's run is evaluated on one machine.
	config := string(contentOf(t, "run/config.yaml"))
	if !strings.Contains(config, "target_type: movie\n") || !strings.Contains(config, "num_nodes: 0\n") {
		t.Fatalf("the run's settings are:\n%s", config)
	}
	writeText(t, "run/config.yaml", strings.NewReplacer("num_nodes: 0", "num_nodes: 8", "rpc_timeout: 180", "rpc_timeout: 1").Replace(config))
	var evaluation struct {
		Accuracy float64 `json:"accuracy"`
	}
	if err := json.Unmarshal([]byte(requireStatus(t, 0, "evaluate run --json")), &evaluation); err != nil || evaluation.Accuracy < 0.9 {
		t.Errorf("the accuracy is %v: %v", evaluation.Accuracy, err)
	}

	labels := map[string]string{}
	for row := range strings.Lines(string(contentOf(t, testkit.Path("examples", "films", "movie.csv")))) {
		cells := strings.Split(strings.TrimSpace(row), ",")
		labels[cells[0]] = cells[3]
	}
	writeText(t, "ids.csv", "\uFEFFid\r\nm250\r\nm101\r\n")
	rows := strings.Fields(requireStatus(t, 0, "predict run --seeds ids.csv"))
	if len(rows) != 3 || !strings.HasPrefix(rows[1], "m250,1,"+labels["m250"]+",") || !strings.HasPrefix(rows[2], "m101,1,"+labels["m101"]+",") {
		t.Errorf("predict printed %q", rows)
	}
	writeText(t, "numbers.txt", "0\n")
	requireRefusal(t, 1, "predict run --seeds numbers.txt", `there is no movie "0"`)
	requireRefusal(t, 1, "predict absent", "absent holds no run")
	requireRefusal(t, 2, "predict run --config run/config.yaml", "leave one out")

	// Parts know their target without the data set.
	requireStatus(t, 0, "partition --path datasets --dst_path parts --dataset_size films --num_partitions 1")
	if err := os.RemoveAll("datasets"); err != nil {
		t.Fatal(err)
	}
	requireStatus(t, 0, "train"+small+"--path parts --out_dir again")
	requireSameWeights(t, "run", "again")
}
