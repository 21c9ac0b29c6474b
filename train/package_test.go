package train

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/testkit"
)

func TestThePackageHasWhatTheSubmissionRulesList(t *testing.T) {
	o := goldenSeries(t, 1)
	o.Path, o.DatasetSize, o.NumClasses, o.FeatureDType = testkit.CopyGolden(t), "tiny", 7, "fp16"
	testkit.Check(t, os.Rename(filepath.Join(o.Path, "mini"), filepath.Join(o.Path, "tiny")))
	o.Precision = "bf16"
	o.Source, o.System = t.TempDir(), filepath.Join(t.TempDir(), "system.yaml")
	given := "system_type: edge\nsystem_type_detail: edge-server\nhost_network_card_count: 1 Integrated\n"
	testkit.Check(t, atomicfile.WriteFile(o.System, []byte(given)))
	if _, err := Submit(t.Context(), o); !usage.Is(err) || !strings.Contains(err.Error(), "--source") {
		t.Errorf("a folder that is no checkout gives %v", err)
	}
	for name, text := range map[string]string{
		"go.mod": textOf(t, testkit.Path("go.mod")), "data/doc.go": "", "scripts/run_and_time.sh": `echo "$@"`,
		"data/full/processed/big.npy": "", "runs/a/config.yaml": "", "internal/.hidden": "", "dist/rgat-v1.tar.gz": "",
	} {
		testkit.Check(t, atomicfile.WriteFile(filepath.Join(o.Source, name), []byte(text)))
	}
	submit(t, o)
	root := submit(t, o).Package // which replaces the source

	var files []string
	implementations := filepath.Join(root, "benchmarks", "rgat", "implementations")
	testkit.Check(t, fs.WalkDir(os.DirFS(implementations), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, name)
		}
		return err
	}))
	want := strings.Fields(`box/README.md box/box_rgat.json box/init_datasets.sh box/run_and_time.sh box/setup.sh
		rgat/EQUIVALENCE.md rgat/README.md rgat/config_box.yaml
		rgat/source/data/doc.go rgat/source/go.mod rgat/source/scripts/run_and_time.sh`)
	if !slices.Equal(files, want) {
		t.Errorf("the package has %v", files)
	}
	var system map[string]string
	testkit.Check(t, json.Unmarshal([]byte(textOf(t, root, "systems", "box.json")), &system))
	if system["system_type"] != "edge" || system["host_network_card_count"] != "1 Integrated" {
		t.Errorf("the system is %v", system)
	}

	statement := textOf(t, implementations, "rgat", "EQUIVALENCE.md")
	if !strings.Contains(statement, "computed in bf16, from features in fp16") {
		t.Errorf("the statement names other precisions:\n%s", statement)
	}
	for _, path := range regexp.MustCompile(`internal/[\w/]+\.go`).FindAllString(statement, -1) {
		if !atomicfile.Exists(testkit.Path(path)) {
			t.Errorf("the statement refers to %s, which is gone", path)
		}
	}

	// A stand-in for the program shows what the scripts ask of it.
	program := filepath.Join(implementations, "rgat", "source", "bin", "rgat")
	testkit.Check(t, atomicfile.WriteFile(program, []byte("#!/bin/sh\necho \"$@\"\n")))
	testkit.Check(t, os.Chmod(program, 0o700))
	for script, calls := range map[string]string{
		"init_datasets.sh": "download --dataset_size tiny\nsplit-seeds --dataset_size tiny --num_classes 7\n" +
			"compress-graph --dataset_size tiny --feature_dtype fp16 --layout CSC\n",
		"run_and_time.sh": "--config " + implementations + "/box/../rgat/config_box.yaml\n",
	} {
		t.Setenv("RGAT_DATA", o.Path)
		said := testkit.Must(exec.CommandContext(t.Context(), filepath.Join(implementations, "box", script)).Output())
		if string(said) != calls {
			t.Errorf("%s calls\n%s", script, said)
		}
	}
}
