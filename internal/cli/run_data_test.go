package cli_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rgat/rgat/internal/cli"
	"github.com/rgat/rgat/internal/testkit"
)

// zoo describes tables in which animal i is of kind i%3, which only its own columns a, b and c tell.
type zoo struct {
	columns, kinds []string
	// keeperColumns are as many as the animals', so that one matrix projects both types.
	keeperColumns []string
	ids           func(i int) string
	relation      string
	reversed      bool
}

const zooAnimals = 90

func newZoo() zoo {
	return zoo{
		columns: []string{"a", "b", "c"}, keeperColumns: []string{"x", "y", "z"}, kinds: []string{"cat", "dog", "eel"},
		ids: func(i int) string { return fmt.Sprint("n", i) }, relation: "near",
	}
}

func writeTable(t *testing.T, path string, rows [][]string) {
	var text strings.Builder
	testkit.Check(t, csv.NewWriter(&text).WriteAll(rows))
	writeText(t, path, text.String())
}

// importAs also draws seeds, if there are labels.
func (z zoo) importAs(t *testing.T, name string) {
	t.Helper()
	source := t.TempDir()
	animals := [][]string{slices.Concat([]string{"id"}, z.columns, []string{"label"}[:min(1, len(z.kinds))])}
	keepers := [][]string{append([]string{"id"}, z.keeperColumns...)}
	near, feeds := [][]string{{"src", "dst"}}, [][]string{{"src", "dst"}}
	for i := range zooAnimals {
		animal, keeper := []string{z.ids(i)}, []string{fmt.Sprint("k", i)}
		for _, column := range z.columns {
			animal = append(animal, map[bool]string{true: "1", false: "0"}[column == "abc"[i%3:][:1]])
		}
		for _, column := range z.keeperColumns {
			keeper = append(keeper, fmt.Sprint(float64((i*int(column[0]))%7)/20))
		}
		if z.kinds != nil {
			animal = append(animal, z.kinds[i%len(z.kinds)])
		}
		animals, keepers = append(animals, animal), append(keepers, keeper)
		near, feeds = append(near, []string{z.ids(i), z.ids((i + 3) % zooAnimals)}), append(feeds, []string{keeper[0], z.ids(i)})
	}
	if z.reversed {
		slices.Reverse(animals[1:])
	}
	writeTable(t, filepath.Join(source, "animal.csv"), animals)
	writeTable(t, filepath.Join(source, "keeper.csv"), keepers)
	writeTable(t, filepath.Join(source, "animal__"+z.relation+"__animal.csv"), near)
	writeTable(t, filepath.Join(source, "keeper__feeds__animal.csv"), feeds)
	testkit.Check(t, os.RemoveAll(filepath.Join("datasets", name)))
	requireStatus(t, 0, "import --encode none --task classes --path datasets --target_type animal --dataset_size "+name+" --src_path "+source)
	if z.kinds != nil {
		requireStatus(t, 0, "split-seeds --path datasets --validation_frac 0.3 --dataset_size "+name)
	}
}

const zooTraining = "train --auto=false --path datasets --dataset_size zoo --cpu_mode --threads 1 --hidden_channels 16 --num_layers 2 --fan_out=-1,-1 " +
	"--train_batch_size 32 --learning_rate 0.02 --validation_frac_within_epoch 1 --checkpoint_on_epoch_end "

func trainOnZoo(t *testing.T, z zoo) {
	t.Helper()
	inScratchFolder(t)
	z.importAs(t, "zoo")
	requireStatus(t, 0, zooTraining+"--epochs 12 --out_dir run")
}

// succeed returns what a command prints.
func succeed(t *testing.T, command string) (results, messages string) {
	t.Helper()
	var stdout, stderr strings.Builder
	if status := cli.Main(strings.Fields(command), &stdout, &stderr); status != 0 {
		t.Fatalf("%s gave status %d:\n%s", command, status, &stderr)
	}
	return stdout.String(), stderr.String()
}

func requirePrediction(t *testing.T, command, want string) {
	t.Helper()
	if got, _ := succeed(t, command); got != want {
		t.Errorf("%s gave\n%.300s\nwant\n%.300s", command, got, want)
	}
}

func TestColumnsAndClassesAreMatchedByName(t *testing.T) {
	trainOnZoo(t, newZoo())
	want, messages := succeed(t, "predict run")
	if !strings.Contains(want, "\nn0,1,cat,") || !strings.Contains(want, "\nn4,1,dog,") || strings.Contains(messages, "warning") {
		t.Fatalf("the run predicts\n%.200s\nand says\n%s", want, messages)
	}
	for name, change := range map[string]func(*zoo){
		"columns":   func(z *zoo) { z.columns = []string{"c", "a", "b"} },
		"keepers":   func(z *zoo) { z.keeperColumns = []string{"y", "z", "x"} },
		"new_class": func(z *zoo) { z.kinds = []string{"cat", "dog", "eel", "cat", "ant", "eel"} },
		"fewer":     func(z *zoo) { z.kinds = []string{"dog", "dog", "eel"} },
		"numbers":   func(z *zoo) { z.kinds = []string{"2", "1", "0"} },
	} {
		z := newZoo()
		change(&z)
		z.importAs(t, name)
		requirePrediction(t, "predict run --dataset_size "+name, want)
		requirePrediction(t, "predict run --weights run/checkpoints/step-00000024.safetensors --dataset_size "+name, want)
	}

	// The model calls the first kind cat, so here it is right on the other two alone.
	var scores struct {
		Accuracy float64 `json:"accuracy"`
	}
	writeText(t, "six", "n0\nn1\nn2\nn3\nn4\nn5\n")
	result, _ := succeed(t, "evaluate run --json --seeds six --dataset_size fewer")
	if json.Unmarshal([]byte(result), &scores) != nil || scores.Accuracy != 4.0/6 {
		t.Errorf("with one class fewer: %s", result)
	}
	requireRefusal(t, 1, "evaluate run --seeds six --dataset_size new_class", `the class "ant"`)
	requireRefusal(t, 1, "evaluate run --dataset_size new_class", `the class "ant"`)
	requireRefusal(t, 1, zooTraining+"--epochs 13 --out_dir run --resume --dataset_size new_class", `the class "ant"`)

	requireStatus(t, 0, zooTraining+"--epochs 14 --out_dir unbroken")
	requireStatus(t, 0, zooTraining+"--epochs 14 --out_dir run --resume --dataset_size columns")
	requireSameWeights(t, "run", "unbroken")
	want, _ = succeed(t, "predict unbroken")
	requirePrediction(t, "predict run", want)
}

func TestWhatCannotBeMatchedIsRefusedByName(t *testing.T) {
	trainOnZoo(t, newZoo())
	for mention, change := range map[string]func(*zoo){
		`the column "c" is missing, and the column "d" is new`: func(z *zoo) { z.columns[2] = "d" },
		`in keeper, the column "w" is new`:                     func(z *zoo) { z.keeperColumns = append(z.keeperColumns, "w") },
		`the relation "animal__near__animal" is missing`:       func(z *zoo) { z.relation = "far" },
	} {
		z := newZoo()
		change(&z)
		z.importAs(t, "zoo")
		for _, command := range []string{"predict run", "evaluate run", zooTraining + "--epochs 13 --out_dir run --resume"} {
			requireRefusal(t, 1, command, mention)
		}
	}
	requireRefusal(t, 1, "predict run --target_type keeper", `it classifies "animal"`)

	// Weights to start from may be of any graph that has their shape.
	z := newZoo()
	z.columns[2] = "d"
	z.importAs(t, "zoo")
	_, messages := succeed(t, zooTraining+"--epochs 1 --out_dir other --init_weights run/model.safetensors")
	if !strings.Contains(messages, "columns and classes by position") {
		t.Errorf("--init_weights said:\n%s", messages)
	}
}

func TestOtherSeedsAreNamedAndEndASeries(t *testing.T) {
	trainOnZoo(t, newZoo())
	series := strings.Replace(zooTraining, "train", "submission", 1) + "--validation_acc 0 --out_dir series --runs "
	requireStatus(t, 0, series+"1")
	if _, messages := succeed(t, "evaluate run"); strings.Contains(messages, "warning") {
		t.Errorf("on its own data, evaluate said:\n%s", messages)
	}
	z := newZoo()
	z.reversed = true
	z.importAs(t, "zoo")
	for _, command := range []string{"evaluate run", zooTraining + "--epochs 13 --out_dir run --resume"} {
		if _, messages := succeed(t, command); !strings.Contains(messages, "the validation seeds or their labels are others") {
			t.Errorf("%s said:\n%s", command, messages)
		}
	}
	requireRefusal(t, 1, series+"2", "seeds or their labels are others")
	newZoo().importAs(t, "zoo")
	requireStatus(t, 0, series+"2")
}

func TestARunKeepsThePrecisionThatItUsed(t *testing.T) {
	trainOnZoo(t, newZoo())
	want, _ := succeed(t, "predict run")
	requireStatus(t, 0, zooTraining+"--epochs 13 --out_dir unbroken")
	requireStatus(t, 0, "compress-graph --path datasets --dataset_size zoo --feature_dtype fp8")
	requireStatus(t, 0, "train --config run/config.yaml --out_dir again")
	requireSameWeights(t, "again", "run")
	requirePrediction(t, "predict run", want)
	requireStatus(t, 0, zooTraining+"--epochs 13 --out_dir run --resume")
	requireSameWeights(t, "run", "unbroken")
	if _, messages := succeed(t, "predict run --feature_dtype fp8"); !strings.Contains(messages, "were fp32 and are fp8") {
		t.Errorf("in another precision, predict said:\n%s", messages)
	}
}

func TestAnyIDAndLabelStaysText(t *testing.T) {
	odd := []string{"=1+1", "Smith, John", `say "hi"`, "-1", "+4420", "@home", "a;b", "id", "'quoted", "-2+3"}
	z := newZoo()
	z.kinds = []string{"=cmd()", "-1.5e3", "-"}
	z.ids = func(i int) string {
		if i < len(odd) {
			return odd[i]
		}
		return fmt.Sprint("n", i)
	}
	trainOnZoo(t, z)

	writeText(t, "plain", strings.Join(odd, "\r\n"))
	exact, messages := succeed(t, "predict run --format jsonl --seeds plain")
	for i, line := range strings.Split(strings.TrimSpace(exact), "\n") {
		var got struct{ Node, Class string }
		if json.Unmarshal([]byte(line), &got) != nil || got.Node != odd[i] || got.Class != z.kinds[i%3] || strings.Contains(messages, "formula") {
			t.Errorf("for %q: %s\n%s", odd[i], line, messages)
		}
	}
	table, messages := succeed(t, "predict run --seeds plain")
	var ids [][]string
	for i, row := range testkit.Must(csv.NewReader(strings.NewReader(table)).ReadAll())[1:] {
		wantID := []string{"'=1+1", odd[1], odd[2], "-1", "+4420", "'@home", "a;b", "id", "'quoted", "'-2+3"}[i]
		if wantClass := []string{"'=cmd()", "-1.5e3", "-"}[i%3]; row[0] != wantID || row[2] != wantClass {
			t.Errorf("got %q, want %q and %q", row, wantID, wantClass)
		}
		ids = append(ids, row[:1])
	}
	if strings.Count(messages, "formula") != 1 {
		t.Errorf("predict said:\n%s", messages)
	}
	writeTable(t, "quoted", append([][]string{{"animal_id"}}, ids...))
	requirePrediction(t, "predict run --seeds quoted", table)
	startRgat(t, "exec < <(cat plain) >piped", "predict run --seeds -").requireEnd(t, 0)
	if got := string(contentOf(t, "piped")); got != table {
		t.Errorf("from standard input:\n%s", got)
	}
	startRgat(t, "exec <<<nobody", "predict run --seeds -").requireEnd(t, 1, "standard input, line 1", "nobody")
}

func TestDottedNamesArePyGsAndTheFirstReleasesStillLoad(t *testing.T) {
	inScratchFolder(t)
	newZoo().importAs(t, "zoo")
	testkit.Check(t, os.Rename("datasets/zoo/processed/animal__near__animal", "datasets/zoo/processed/animal__near.v2__animal"))
	requireStatus(t, 0, zooTraining+"--epochs 1 --out_dir run")
	want, _ := succeed(t, "predict run")
	weights := contentOf(t, "run/model.safetensors")
	if !bytes.Contains(weights, []byte("animal___near#v2___animal")) || bytes.Contains(weights, []byte("___near.v2")) {
		t.Error("the tensors do not have PyG's names")
	}
	writeText(t, "run/model.safetensors", strings.ReplaceAll(string(weights), "near#v2", "near.v2"))
	requirePrediction(t, "predict run", want)
}

func TestResumeNeverDestroysAFinishedRun(t *testing.T) {
	inScratchFolder(t)
	const command = "train" + miniFlags + "--resume --out_dir run --epochs "
	first, _ := succeed(t, command+"2")
	weights, log := contentOf(t, "run/model.safetensors"), contentOf(t, "run/mlperf_gnn.log")
	for _, noMore := range []string{"2", "1", "2 --threads 1 --ckpt_steps 1", "3 --max_steps 10"} {
		if again, _ := succeed(t, command+noMore); again != first || !bytes.Equal(contentOf(t, "run/mlperf_gnn.log"), log) {
			t.Errorf("--epochs %s gave %q after %q, or trained", noMore, again, first)
		}
	}
	if !bytes.Contains(contentOf(t, "run/result.json"), []byte(`"status": "finished"`)) {
		t.Errorf("the result is %s", contentOf(t, "run/result.json"))
	}

	p := startRgat(t, "", command+"1000000")
	for line := "first"; line != "" && !strings.HasPrefix(line, "Loaded"); {
		line, _ = p.messages.ReadString('\n')
	}
	testkit.Check(t, p.Process.Signal(syscall.SIGINT))
	p.requireEnd(t, 130)
	if !bytes.Equal(contentOf(t, "run/earlier-1/model.safetensors"), weights) {
		t.Error("the finished weights are gone")
	}
	if !bytes.Contains(contentOf(t, "run/result.json"), []byte(`"status": "stopped"`)) {
		t.Errorf("the result is %s", contentOf(t, "run/result.json"))
	}
	requireStatus(t, 0, "evaluate run/earlier-1")

	requireStatus(t, 0, "train"+miniFlags+"--epochs 3 --out_dir unbroken")
	requireStatus(t, 0, command+"2 --out_dir longer")
	requireStatus(t, 0, command+"3 --out_dir longer")
	requireSameRun(t, "longer", "unbroken")
}

func TestAUsersFilesInTheOutDirAreKept(t *testing.T) {
	inScratchFolder(t)
	for flag, names := range map[string][]string{"": {"config.yaml", "data.json"}, "--resume": {"model.safetensors", "result.json", "metrics.jsonl"}} {
		folder := t.TempDir()
		for _, name := range names {
			writeText(t, filepath.Join(folder, name), "my "+name)
		}
		_, messages := succeed(t, "train"+miniFlags+flag+" --max_steps 1 --out_dir "+folder)
		for _, name := range names {
			if string(contentOf(t, filepath.Join(folder, "earlier-1", name))) != "my "+name || !strings.Contains(messages, name) {
				t.Errorf("%s is not kept, or not named:\n%s", name, messages)
			}
		}
	}
}

// The stored sheet is that of a run on the zoo, so its fingerprints must still be the zoo's.
func TestADataSheetOfVersion1StillMatchesItsData(t *testing.T) {
	trainOnZoo(t, newZoo())
	want, _ := succeed(t, "predict run")
	writeText(t, "run/data.json", string(contentOf(t, testkit.Path("testdata", "formats", "data_v1.json"))))
	z := newZoo()
	z.columns = []string{"b", "c", "a"}
	z.importAs(t, "zoo")
	requirePrediction(t, "predict run", want)
	if _, messages := succeed(t, "evaluate run"); strings.Contains(messages, "warning") {
		t.Errorf("evaluate said:\n%s", messages)
	}
}

func TestARunOfTheFirstReleaseIsUsedAndGoesOn(t *testing.T) {
	inScratchFolder(t)
	testkit.Check(t, os.CopyFS("old", os.DirFS(testkit.Path("testdata", "formats", "run_v1"))))
	data := " --path " + testkit.Golden()
	requireStatus(t, 0, "train --config old/config.yaml --out_dir new"+data)
	for _, command := range []string{"evaluate", "predict"} {
		want, _ := succeed(t, command+" new --weights old/model.safetensors")
		requirePrediction(t, command+" old"+data, want)
	}
	weights := contentOf(t, "old/model.safetensors")
	_, messages := succeed(t, "train --config old/config.yaml --out_dir old --resume --epochs 2"+data)
	if !bytes.Equal(contentOf(t, "old/earlier-1/model.safetensors"), weights) || !strings.Contains(messages, "step-00000003") {
		t.Errorf("the run did not go on from its checkpoint, or lost its weights:\n%s", messages)
	}
}
