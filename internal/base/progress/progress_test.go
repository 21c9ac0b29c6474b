package progress

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/creack/pty"
)

func TestPlainLinesShowRateAndTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		bar := New(&out, "train", 10_000, "seeds")
		bar.Skip(4000)
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() { bar.Add(500) })
		}
		workers.Wait()
		bar.Status("loss %.2f", 1.5)
		time.Sleep(plainInterval + time.Second)
		bar.Printf("accuracy %d%%", 50)
		bar.Add(4000)
		time.Sleep(time.Second)
		bar.Done()
		bar.Done()
		time.Sleep(time.Minute)

		want := "train: 60%, loss 1.50, 200 seeds/s, 20s left, 6,000 of 10,000 seeds\n" +
			"accuracy 50%\n" +
			"train: 10,000 seeds, loss 1.50, 500 seeds/s, took 12s\n"
		if out.String() != want {
			t.Errorf("got\n%swant\n%s", &out, want)
		}
	})
}

func TestTheTimeLeftIsALimitIfTheJobMayEndEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bar := New(new(bytes.Buffer), "train", 100, "seeds")
		defer bar.Done()
		bar.MayEndEarly()
		bar.Add(20)
		time.Sleep(5 * time.Second)
		if got, want := bar.summary(), "20%, 4.0 seeds/s, at most 20s left, 20 of 100 seeds"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAQuietJobLeavesALineOnlyIfItTookASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for took, want := range map[time.Duration]string{time.Second / 2: "", time.Second: "load: 0 rows, took 1.0s\n"} {
			var out bytes.Buffer
			bar := New(&out, "load", 0, "rows").QuietIfBrief()
			time.Sleep(took)
			if bar.Done(); out.String() != want {
				t.Errorf("after %v: got %q, want %q", took, &out, want)
			}
		}
	})
}

func TestBytesAreShownAsSizes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		bar := New(&out, "download", 5e9, Bytes)
		bar.Add(4e6)
		time.Sleep(2 * time.Second)
		bar.Done()
		if want := "download: 3.8 MiB of 4.7 GiB, 1.9 MiB/s, took 2.0s\n"; out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	})
}

func TestNoWriterIsSilent(t *testing.T) {
	for _, w := range []io.Writer{nil, io.Discard} {
		bar := New(w, "job", 1, Bytes)
		if bar != nil {
			t.Errorf("New(%v) shows a bar", w)
		}
		bar.Add(1)
		bar.Skip(1)
		bar.Status("status")
		bar.Printf("line")
		bar.Done()
	}
}

func TestTerminalGetsABarWithLinesAboveIt(t *testing.T) {
	t.Setenv("TERM", "xterm")
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Skipf("no pseudo-terminal: %v", err)
	}
	defer screen.Close()
	defer terminal.Close()
	if err := pty.Setsize(screen, &pty.Winsize{Rows: 24, Cols: 50}); err != nil {
		t.Fatal(err)
	}
	var shown strings.Builder
	waitFor := func(text string) {
		t.Helper()
		giveUp := time.AfterFunc(10*time.Second, func() { terminal.Close() })
		defer giveUp.Stop()
		for !strings.Contains(shown.String(), text) {
			if _, err := io.CopyN(&shown, screen, 1); err != nil {
				t.Fatalf("%q did not appear in %q", text, shown.String())
			}
		}
	}

	bar := New(terminal, "train", 100, "seeds")
	bar.Status("loss 2.0")
	bar.Add(50)
	waitFor("train [=====>------] 50%, loss 2.0, ")
	bar.Printf("the last line")
	bar.Done()
	waitFor("the last line\r\n")
	waitFor("train: 50 of 100 seeds, loss 2.0, ")
}
