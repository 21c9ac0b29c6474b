package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rgat/rgat/internal/cli"
)

// TestMain lets this binary stand in for rgat, for the tests that need a process of its own.
func TestMain(m *testing.M) {
	if os.Getenv("RGAT_TEST_AS_RGAT") != "" {
		os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

type process struct {
	*exec.Cmd
	messages *bufio.Reader
}

// startRgat runs a command after a line of shell, which may set limits.
func startRgat(t *testing.T, shell, command string) process {
	t.Helper()
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash", append([]string{"-ec", shell + "\nexec \"$@\"", "bash", binary}, strings.Fields(command)...)...)
	cmd.Env = append(os.Environ(), "RGAT_TEST_AS_RGAT=1")
	messages, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	return process{cmd, bufio.NewReader(messages)}
}

// end returns the exit status, or -1 after a kill, and the messages that are left.
func (p process) end() (status int, messages string) {
	rest, _ := io.ReadAll(p.messages)
	_ = p.Wait() // the status says it all
	return p.ProcessState.ExitCode(), string(rest)
}

func (p process) requireEnd(t *testing.T, want int, mentions ...string) {
	t.Helper()
	status, messages := p.end()
	unsaid := func(mention string) bool { return !strings.Contains(messages, mention) }
	if status != want || slices.ContainsFunc(mentions, unsaid) || strings.Contains(messages, "goroutine ") {
		t.Fatalf("status %d; want %d and the words %q:\n%.3000s", status, want, mentions, messages)
	}
}

func requireSameRun(t *testing.T, run, otherRun string) {
	t.Helper()
	requireSameWeights(t, run, otherRun)
	times := regexp.MustCompile(`"time_s":.*`)
	got, want := times.ReplaceAll(contentOf(t, run+"/metrics.jsonl"), nil), times.ReplaceAll(contentOf(t, otherRun+"/metrics.jsonl"), nil)
	if !bytes.Equal(got, want) {
		t.Fatalf("the metrics are\n%s\nwant\n%s", got, want)
	}
}

func TestARunThatIsKilledAgainAndAgainEndsAsAnUnbrokenOne(t *testing.T) {
	inScratchFolder(t)
	const command = "train" + miniFlags + "--epochs 20 --ckpt_steps 3 --sample_buffer disk --resume --out_dir "
	requireStatus(t, 0, command+"unbroken")
	random, kills := rand.New(rand.NewPCG(1, 2)), 0
	for ; kills < 200; kills++ {
		p := startRgat(t, "", command+"killed")
		// Counting messages spreads the kills over loading, steps and checkpoints on a machine of any speed.
		for range 2 + random.IntN(20) {
			_, _ = p.messages.ReadString('\n')
		}
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		_ = p.Process.Kill() // it may have ended
		if status, messages := p.end(); status == 0 {
			break
		} else if status != -1 {
			t.Fatalf("after %d kills, status %d:\n%s", kills, status, messages)
		}
	}
	requireSameRun(t, "killed", "unbroken")
	files, _ := filepath.Glob("killed/*/*")
	unfinished, _ := filepath.Glob("killed/.*")
	if t.Logf("killed %d times", kills); kills < 2 || len(files) > 4 || len(unfinished) > 0 {
		t.Errorf("%d kills left %v and %v", kills, files, unfinished)
	}
}

func waitForLogKey(t *testing.T, run, key string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if log, _ := os.ReadFile(run + "/mlperf_gnn.log"); bytes.Contains(log, []byte(key)) {
			return
		}
	}
	t.Fatalf("%s never logged %s", run, key)
}

func TestASignalLeavesACheckpointAndAnAbortedLog(t *testing.T) {
	inScratchFolder(t)
	requireStatus(t, 0, "generate --path . --dataset_size wide --papers 20000 --dim 8 --num_classes 5 --validation_frac 0.4")
	// Batches of one seed make an epoch and an evaluation last for seconds.
	const command = "train --path . --dataset_size wide --hidden_channels 16 --train_batch_size 1 --val_batch_size 1 --cpu_mode"
	for _, c := range []struct {
		run, flags, await string
		signal            syscall.Signal
	}{
		{"training", " --validation_frac_within_epoch 1", "epoch_start", syscall.SIGINT},
		{"evaluating", " --validation_frac_within_epoch 0.0001", "eval_start", syscall.SIGTERM},
	} {
		p := startRgat(t, "", command+c.flags+" --out_dir "+c.run)
		waitForLogKey(t, c.run, c.await)
		for range 2 { // as timeout sends it: to the process, and to its group
			_ = p.Process.Signal(c.signal)
			time.Sleep(time.Millisecond)
		}
		p.requireEnd(t, 128+int(c.signal), "stopped by signal")

		log := string(contentOf(t, c.run+"/mlperf_gnn.log"))
		checkpoints, _ := filepath.Glob(c.run + "/checkpoints/*")
		if !regexp.MustCompile(`"run_stop".*"aborted".*\n$`).MatchString(log) || strings.Contains(log, "eval_accuracy") || len(checkpoints) != 1 {
			t.Errorf("stopped while %s, the run left %v and the log\n%s", c.run, checkpoints, log)
		}
	}
}

// selfInterrupter is a stream of messages that sends this process SIGINT as a run announces its device.
type selfInterrupter struct{}

func (selfInterrupter) Write(message []byte) (int, error) {
	if bytes.HasPrefix(message, []byte("Device")) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
		time.Sleep(500 * time.Millisecond) // for the signal to arrive
	}
	return len(message), nil
}

func TestASignalWhileLoadingLeavesNothing(t *testing.T) {
	inScratchFolder(t)
	status := cli.Main(strings.Fields("train"+miniFlags+"--out_dir run"), io.Discard, selfInterrupter{})
	if left, _ := os.ReadDir("."); status != 130 || len(left) > 0 {
		t.Errorf("the run gave status %d, and left %v", status, left)
	}
}

func TestAFileThatCannotGrowStopsTheRunWhichThenGoesOn(t *testing.T) {
	inScratchFolder(t)
	const command = "train --auto=false --dataset_size mini --hidden_channels 4 --num_layers 1 --train_batch_size 1 --epochs 5 --cpu_mode --resume "
	for file, flags := range map[string]string{
		"mlperf_gnn.log":            "",
		"metrics.jsonl":             "--validation_frac_within_epoch 1",
		"step-00000002.safetensors": "--ckpt_steps 2",
		"the sample buffer":         "--sample_buffer disk --seeds_per_call 1000",
	} {
		run := t.TempDir()
		startRgat(t, "ulimit -f 16", command+flags+" --out_dir "+run).requireEnd(t, 1, file, "file too large")
		if _, err := os.Stat(run + "/result.json"); err == nil {
			t.Errorf("%s: the run that failed has a result", file)
		}
		requireStatus(t, 0, command+flags+" --max_steps 20 --out_dir "+run)
		requireStatus(t, 0, command+flags+" --max_steps 20 --out_dir "+run+"/unbroken")
		requireSameRun(t, run, run+"/unbroken")
	}
}

func skipWithoutDataLimit(t *testing.T) {
	build, _ := debug.ReadBuildInfo()
	if runtime.GOOS != "linux" || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("needs Linux's data limit, which the race detector's own memory would exceed")
	}
}

func TestUnderAMemoryLimitARunFitsOrNamesItsNeed(t *testing.T) {
	skipWithoutDataLimit(t)
	inScratchFolder(t)
	requireStatus(t, 0, "generate --path . --dataset_size wide --papers 50000 --dim 8 --num_classes 5")
	const limit = "ulimit -d 400000; export GOMAXPROCS=2"
	const command = "train --path . --dataset_size wide --hidden_channels 256 --max_steps 1 --ckpt_steps 1 --cpu_mode "
	startRgat(t, limit, command+"--train_batch_size 8 --val_batch_size 8").requireEnd(t, 0)
	startRgat(t, limit, command+"--train_batch_size 30000").requireEnd(t, 1, "out of memory", "needs about", "--train_batch_size")
	startRgat(t, limit, command+"--hidden_channels 8192").requireEnd(t, 1, "GiB of host memory", "--hidden_channels")
}

// Go derives GOMAXPROCS from a container's CPU quota.
func TestMoreThreadsThanTheCPUQuotaAllowsGiveTheSameRun(t *testing.T) {
	inScratchFolder(t)
	requireStatus(t, 0, "train"+miniFlags+"--out_dir free")
	startRgat(t, "export GOMAXPROCS=1", "train"+miniFlags+"--threads 7 --out_dir confined").requireEnd(t, 0)
	requireSameRun(t, "confined", "free")
}
