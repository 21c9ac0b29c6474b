package cli_test

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rgat/rgat/internal/base/folderlock"
	"github.com/rgat/rgat/internal/testkit"
)

const endlessTraining = "train" + miniFlags + "--threads 1 --epochs 1000000 "

func TestAHangupIsATerminationUnlessItIsIgnored(t *testing.T) {
	// Under nohup a child would inherit the ignored signal, but one that is handled here gets its default action there.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	inScratchFolder(t)
	p := startRgat(t, "", endlessTraining+"--out_dir run")
	waitForLogKey(t, "run", "eval_accuracy")
	testkit.Check(t, p.Process.Signal(syscall.SIGHUP))
	p.requireEnd(t, 129, "hangup")
	if checkpoints := testkit.Must(os.ReadDir("run/checkpoints")); len(checkpoints) != 1 {
		t.Errorf("the run left %v", checkpoints)
	}

	p = startRgat(t, "trap '' HUP", endlessTraining+"--out_dir nohup")
	waitForLogKey(t, "nohup", "eval_accuracy")
	testkit.Check(t, p.Process.Signal(syscall.SIGHUP))
	time.Sleep(100 * time.Millisecond)
	testkit.Check(t, p.Process.Signal(syscall.SIGTERM))
	p.requireEnd(t, 143)
}

func TestAClosedPipeEndsNoRun(t *testing.T) {
	inScratchFolder(t)
	const closedPipe = "exec 3> >(:); wait $!; exec "
	requireStatus(t, 0, "train"+miniFlags+"--out_dir heard")
	startRgat(t, closedPipe+"2>&3", "train"+miniFlags+"--out_dir unheard").requireEnd(t, 0)
	requireSameRun(t, "unheard", "heard")
	if status, messages := startRgat(t, closedPipe+">&3", "predict heard").end(); status != 141 || strings.Contains(messages, "pipe") {
		t.Errorf("without a reader, predict gave status %d:\n%s", status, messages)
	}
}

func TestAFileThatIsWrittenAnewDuringARunIsNamed(t *testing.T) {
	const labels, features, edges = "paper/node_label.npy", "paper/node_feat.npy", "CSC/paper__cites__paper/indices.npy"
	cutShort := func(file *os.File) error { return file.Truncate(0) }
	fillWithHugeIDs := func(file *os.File) error {
		const header = 128
		_, err := file.WriteAt(bytes.Repeat([]byte{0x70}, int(testkit.Must(file.Stat()).Size())-header), header)
		return err
	}
	for _, c := range []struct {
		file   string
		damage func(*os.File) error
	}{{labels, cutShort}, {features, cutShort}, {edges, cutShort}, {edges, fillWithHugeIDs}} {
		t.Chdir(testkit.CopyGolden(t))
		requireStatus(t, 0, "compress-graph --path . --dataset_size mini")
		p := startRgat(t, "", endlessTraining+"--path . --threads 2 --feature_memory disk --out_dir run")
		waitForLogKey(t, "run", "eval_accuracy")
		file := testkit.Must(os.OpenFile("mini/processed/"+c.file, os.O_WRONLY, 0))
		testkit.Check(t, c.damage(file))
		testkit.Check(t, file.Close())
		p.requireEnd(t, 1, c.file)
	}
}

func TestAbsurdCountsAreRefusedAtOnce(t *testing.T) {
	inScratchFolder(t)
	requireStatus(t, 0, "train"+miniFlags+"--max_steps 1 --out_dir run")
	const mini = " --dataset_size mini"
	for flag, commands := range map[string][]string{
		"--threads": {
			"train" + mini, "demo", "evaluate run", "predict run", "bench train" + mini, "sample" + mini, "verify" + mini, "doctor",
			"partition --dst_path ." + mini, "generate --path . --dataset_size new",
		},
		"--num_training_procs": {"train" + miniFlags, "evaluate run", "bench train" + miniFlags, "submission --validation_acc 0 --out_dir series" + miniFlags},
		"--num_nodes":          {"train" + miniFlags, "evaluate run"},
		"--num_partitions":     {"partition --dst_path ." + mini},
	} {
		for _, command := range commands {
			for _, count := range []int{100_000_000, 1<<63 - 1} {
				requireRefusal(t, 2, fmt.Sprint(command, " ", flag, " ", count), flag)
			}
		}
	}
}

func TestAGiantFileBehindAFlagIsRefusedInLittleMemory(t *testing.T) {
	skipWithoutDataLimit(t)
	inScratchFolder(t)
	requireStatus(t, 0, "train"+miniFlags+"--max_steps 1 --out_dir run")
	writeText(t, "giant", "")
	testkit.Check(t, os.Truncate("giant", 64<<30))
	for _, command := range []string{
		"train --config giant",
		"train" + miniFlags + "--init_weights giant",
		"train" + miniFlags + "--ckpt_path giant",
		"predict run --weights giant",
		"predict run --seeds giant",
		"submission" + miniFlags + "--validation_acc 0 --out_dir series --system giant",
		"import --path . --dataset_size new --columns giant --src_path " + testkit.Path("examples", "books"),
	} {
		status, messages := startRgat(t, "ulimit -d 600000", command).end()
		if status != 1 && status != 2 || !strings.Contains(messages, "giant") || strings.Contains(messages, "goroutine ") {
			t.Errorf("%s gave status %d:\n%.500s", command, status, messages)
		}
	}
}

func TestASecondCommandOnAFolderWaitsOrIsRefused(t *testing.T) {
	inScratchFolder(t)
	testkit.Check(t, os.Mkdir("out", 0o777))
	held := testkit.Must(folderlock.Try("out"))
	for _, command := range []string{"train", "train --resume", "submission --validation_acc 0"} {
		requireRefusal(t, 1, command+miniFlags+"--out_dir out", "is using out")
	}
	requireRefusal(t, 1, "sample --dataset_size mini --out_dir out", "is using out")
	testkit.Check(t, held.Close())

	const data = " --dataset_size g"
	for _, c := range [][2]string{
		{"g", "generate --papers 300 --dim 4 --num_classes 3 --path ." + data},
		{"g", "split-seeds --replace --validation_frac 0.1 --path ." + data},
		{"g", "compress-graph --path ." + data},
		{"films", "import --path . --dataset_size films --src_path " + testkit.Path("examples", "films")},
	} {
		testkit.Check(t, os.MkdirAll(c[0], 0o777))
		held := testkit.Must(folderlock.Wait(t.Context(), c[0], nil))
		p := startRgat(t, "", c[1])
		for line := ""; !strings.HasPrefix(line, "waiting for another process"); {
			var err error
			if line, err = p.messages.ReadString('\n'); err != nil {
				t.Fatalf("%s did not wait", c[1])
			}
		}
		testkit.Check(t, held.Close())
		p.requireEnd(t, 0)
	}
}
