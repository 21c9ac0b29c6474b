package cli_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rgat/rgat/internal/cli"
	"github.com/rgat/rgat/internal/testkit"
)

// inContainer runs the test in a child process whose mounts nobody else sees, and is true in that child.
func inContainer(t *testing.T) bool {
	const variable = "RGAT_TEST_IN_CONTAINER"
	if os.Getenv(variable) != "" {
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			t.Skip(err)
		}
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := child.CombinedOutput()
	switch t.Logf("%s", output); {
	case child.ProcessState == nil || strings.Contains(string(output), "--- SKIP"):
		t.Skipf("needs user namespaces: %v", err)
	case err != nil:
		t.Fatal(err)
	}
	return false
}

// mountEmpty hides a folder under a new file system in memory.
func mountEmpty(t *testing.T, folder, options string) string {
	testkit.Check(t, unix.Mount("none", folder, "tmpfs", 0, options))
	t.Cleanup(func() { testkit.Check(t, unix.Unmount(folder, unix.MNT_DETACH)) })
	return folder
}

func TestAReadOnlyFolderWithSpacesAndAccentsAndNoSharedMemoryTrain(t *testing.T) {
	if !inContainer(t) {
		return
	}
	inScratchFolder(t)
	const command = "train" + miniFlags + "--layout CSC --use_fp16 --num_training_procs 2 --sample_buffer disk --out_dir "
	requireStatus(t, 0, command+"free")

	disk := mountEmpty(t, t.TempDir(), "")
	path := filepath.Join(disk, "données [de] test")
	testkit.Check(t, os.CopyFS(filepath.Join(path, "mini"), os.DirFS(testkit.Golden("mini"))))
	testkit.Check(t, unix.Mount("", disk, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	mountEmpty(t, "/dev/shm", "size=4k,nr_inodes=1")
	t.Setenv("RGAT_DATA", path)
	requireStatus(t, 0, command+"confined")
	requireSameRun(t, "confined", "free")
	for _, writer := range []string{"compress-graph", "split-seeds --replace --validation_frac 0.2", "partition"} {
		requireRefusal(t, 1, writer+" --dataset_size mini", "that you may write to")
	}
}

// pretendLimits covers the machine's control groups with plain files, in both versions' words.
func pretendLimits(t *testing.T, memoryBytes int) {
	mounts := regexp.MustCompile(`(?m)^\S+ (\S+) cgroup2? `).FindAllSubmatch(contentOf(t, "/proc/self/mounts"), -1)
	if len(mounts) == 0 {
		t.Skip("no control groups are mounted")
	}
	groups := regexp.MustCompile(`(?m):(/.*)$`).FindAllSubmatch(contentOf(t, "/proc/self/cgroup"), -1)
	for _, mount := range mounts {
		top := mountEmpty(t, string(mount[1]), "")
		for _, group := range append(groups, [][]byte{nil, nil}) {
			folder := filepath.Join(top, filepath.Clean("/"+string(group[1])))
			testkit.Check(t, os.MkdirAll(folder, 0o777))
			for name, value := range map[string]any{
				"memory.max": memoryBytes, "memory.limit_in_bytes": memoryBytes,
				"cpu.max": "50000 100000", "cpu.cfs_quota_us": 50000, "cpu.cfs_period_us": 100000,
			} {
				writeText(t, filepath.Join(folder, name), fmt.Sprintln(value))
			}
		}
	}
}

// Nothing enforces these limits, so the test looks at what the run plans.
func TestUnderAContainersLimitsARunFitsOrNamesItsNeed(t *testing.T) {
	if !inContainer(t) {
		return
	}
	inScratchFolder(t)
	requireStatus(t, 0, "generate --path . --dataset_size wide --papers 20000 --dim 512 --num_classes 5")
	const command = "train --path . --dataset_size wide --hidden_channels 16 --train_batch_size 8 --max_steps 1 --cpu_mode "
	requireStatus(t, 0, command+"--out_dir free")

	pretendLimits(t, 64<<20)
	startRgat(t, "", command+"--out_dir confined").requireEnd(t, 0, "on disk", "host memory has room for only")
	requireSameRun(t, "confined", "free")
	startRgat(t, "", command+"--feature_memory host").requireEnd(t, 1, "--feature_memory host needs", "MiB")
	startRgat(t, "", command+"--hidden_channels 2048").requireEnd(t, 1, "of host memory", "--hidden_channels")
}

// outputsIn identifies the files whose bytes a rerun must repeat, and the names of the others.
func outputsIn(t *testing.T, folder string) map[string][sha256.Size]byte {
	outputs := map[string][sha256.Size]byte{}
	repeatable := regexp.MustCompile(`\.(npy|npz|parquet|html)$|^run/model.safetensors$`)
	testkit.Check(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir() || strings.Contains(name, "mlperf_gnn.log."):
		case strings.HasPrefix(name, "run/checkpoints/step-"): // a run goes on without one that it could not write
		case repeatable.MatchString(name):
			outputs[name] = sha256.Sum256(contentOf(t, filepath.Join(folder, name)))
		default:
			outputs[name] = [sha256.Size]byte{}
		}
		return err
	}))
	return outputs
}

// Each command meets a disk that is really full, of bytes or of files, and that gains a little room before each rerun.
func TestEveryCommandOnAFullDiskSaysSoAndThenCompletes(t *testing.T) {
	if !inContainer(t) {
		return
	}
	const tiny = " --auto=false --dataset_size mini --hidden_channels 4 --num_layers 1 --epochs 1 --train_batch_size 24 --cpu_mode "
	earlier := t.TempDir()
	requireStatus(t, 0, "train"+tiny+"--path "+testkit.Golden()+" --out_dir "+earlier)
	for _, command := range []string{
		"generate --papers 100 --dim 8",
		"import --dataset_size mine --src_path " + filepath.Join(testkit.Fixture(t, "chunked"), "parquet"),
		"import --dataset_size films --src_path " + testkit.Path("examples", "films"),
		"split-seeds --replace --dataset_size mini --validation_frac 0.3",
		"compress-graph --dataset_size mini --use_fp16",
		"partition --dataset_size mini --num_partitions 2",
		"sample --dataset_size mini --out_dir samples",
		"train" + tiny + "--ckpt_steps 1 --sample_buffer disk --sample_buffer_dir . --resume --out_dir run",
		"predict --logits logits.npy --path . " + earlier,
		"submission" + tiny + "--runs 1 --validation_acc 0 --out_dir series",
		"report --output report.html " + earlier,
		"verify --dataset_size mini --cpu_profile cpu --heap_profile heap --trace trace",
	} {
		t.Run(strings.Fields(command)[0], func(t *testing.T) {
			want := outputsOnADiskShortOf(t, "", command)
			for _, scarce := range []string{"size", "nr_inodes"} {
				if got := outputsOnADiskShortOf(t, scarce, command); !maps.Equal(got, want) {
					maps.DeleteFunc(got, func(name string, sum [sha256.Size]byte) bool { other, ok := want[name]; return ok && other == sum })
					t.Errorf("short of %s, other files than the %d of an unbroken run were left: %x", scarce, len(want), got)
				}
			}
		})
	}
}

func outputsOnADiskShortOf(t *testing.T, scarce, command string) map[string][sha256.Size]byte {
	disk := mountEmpty(t, t.TempDir(), "size=64m,nr_inodes=10000")
	testkit.Check(t, os.CopyFS(filepath.Join(disk, "mini"), os.DirFS(testkit.Golden("mini"))))
	t.Setenv("RGAT_DATA", disk)
	t.Chdir(disk)
	if scarce == "" {
		requireStatus(t, 0, command)
		return outputsIn(t, disk)
	}
	var use unix.Statfs_t
	testkit.Check(t, unix.Statfs(disk, &use))
	for room := uint64(0); room < 5000; room += 1 + room/8 {
		limit := map[string]uint64{"size": (use.Blocks - use.Bfree + room) * uint64(use.Bsize), "nr_inodes": use.Files - use.Ffree + room}[scarce]
		testkit.Check(t, unix.Mount("", disk, "", unix.MS_REMOUNT, fmt.Sprint(scarce, "=", limit)))
		var results, messages strings.Builder
		status := cli.Main(strings.Fields(command), &results, &messages)
		if status == 0 && room > 0 {
			return outputsIn(t, disk)
		}
		if said := messages.String(); status != 1 || !strings.Contains(said, "no space left") && !strings.Contains(said, "free some space") {
			t.Fatalf("with %s=%d, status %d:\n%s", scarce, limit, status, said)
		}
	}
	t.Fatalf("short of %s, the command never completed", scarce)
	return nil
}

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	inScratchFolder(t)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	testkit.Check(t, err)
	defer full.Close()
	weights := "--weights " + testkit.Golden("rgat", "final.safetensors")
	for _, command := range []string{
		"train" + miniFlags + "--max_steps 1", "evaluate" + miniModel + weights, "predict" + miniModel + weights,
		"bench train" + miniFlags + "--steps 1", "verify --dataset_size mini", "partition --dataset_size mini --dst_path .", "completion bash",
	} {
		var messages strings.Builder
		if status := cli.Main(strings.Fields(command), full, &messages); status != 1 || !strings.Contains(messages.String(), "no space left") {
			t.Errorf("rgat %s: status %d\n%s", command, status, &messages)
		}
	}
}
