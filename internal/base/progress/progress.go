// Package progress owns the display of a long job's progress: a bar on a terminal, and a plain
// line now and then anywhere else.
package progress

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/rgat/rgat/internal/base/logging"
)

// Bytes is the unit that is shown as sizes. Any other unit is a plural noun, such as "seeds".
const Bytes = "bytes"

// plainInterval is the time between lines where there is no terminal.
var plainInterval = 10 * time.Second

// Bar follows one job. It is safe for concurrent use, and a nil Bar is silent.
type Bar struct {
	title, unit string
	total       int64
	started     time.Time

	worked, skipped atomic.Int64
	status          atomic.Pointer[string]
	mayEndEarly     atomic.Bool
	quietIfBrief    atomic.Bool

	mutex sync.Mutex // guards the fields below
	out   io.Writer
	stop  func()
}

// New starts to show a job of total units; 0 means that the total is not known. Until Done, write
// to w only through the Bar. A nil w, or io.Discard, gives a silent Bar.
func New(w io.Writer, title string, total int64, unit string) *Bar {
	w = logging.To(w).Display()
	if w == io.Discard {
		return nil
	}
	b := &Bar{title: title, unit: unit, total: total, started: time.Now(), out: w}
	b.status.Store(new(string))
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		b.drawOnTerminal(file)
	} else {
		b.printPlainLines()
	}
	return b
}

// Add counts n more units as done.
func (b *Bar) Add(n int64) {
	if b != nil {
		b.worked.Add(n)
	}
}

// Skip counts n units that an earlier run did. They have no part in the rate.
func (b *Bar) Skip(n int64) {
	if b != nil {
		b.skipped.Add(n)
	}
}

// MayEndEarly says that the total is only a limit, and so is the time left.
func (b *Bar) MayEndEarly() {
	if b != nil {
		b.mayEndEarly.Store(true)
	}
}

// QuietIfBrief makes Done leave no line if the job took under a second. It returns b.
func (b *Bar) QuietIfBrief() *Bar {
	if b != nil {
		b.quietIfBrief.Store(true)
	}
	return b
}

// Status replaces the text that is shown beside the counts.
func (b *Bar) Status(format string, args ...any) {
	if b != nil {
		text := fmt.Sprintf(format, args...)
		b.status.Store(&text)
	}
}

// Printf prints one line above the bar; it adds the newline.
func (b *Bar) Printf(format string, args ...any) {
	if b == nil {
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	fmt.Fprintf(b.out, format+"\n", args...)
}

// Warnf is Printf for a warning.
func (b *Bar) Warnf(format string, args ...any) {
	if b == nil {
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	logging.To(b.out).Warnf(format, args...)
}

// Done ends the display, whether or not the job is whole, and leaves one line with what was done.
// Further calls do nothing; Printf still works.
func (b *Bar) Done() {
	if b == nil {
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.stop == nil {
		return
	}
	b.stop()
	b.stop = nil
	elapsed := time.Since(b.started)
	if b.quietIfBrief.Load() && elapsed < time.Second {
		return
	}
	fmt.Fprintf(b.out, "%s: %s\n", b.title, join(b.counts(), *b.status.Load(), b.rate(elapsed), "took "+round(elapsed)))
}

func (b *Bar) drawOnTerminal(terminal *os.File) {
	display := mpb.New(mpb.WithOutput(terminal))
	// The bar's own total stays open, so that it is Done that ends it. Add fails only after that.
	bar, _ := display.Add(0, mpb.BarFillerFunc(b.fill), mpb.PrependDecorators(decor.Name(b.title)))
	b.out = display
	b.stop = func() {
		bar.Abort(true)
		display.Wait()
		b.out = terminal
	}
}

// fill draws the bar and the summary. Left to itself, mpb would drop the bar before it cut the text.
func (b *Bar) fill(w io.Writer, stats decor.Statistics) error {
	const barWidth = 14
	room, text := stats.AvailableWidth, b.summary()
	if b.total > 0 && room > barWidth {
		stats.Total, stats.Current, stats.AvailableWidth = b.total, min(b.done(), b.total), barWidth
		if err := mpb.BarStyle().Build().Fill(w, stats); err != nil {
			return err
		}
		room, text = room-barWidth, " "+text
	}
	_, err := io.WriteString(w, runewidth.Truncate(text, room, "…"))
	return err
}

func (b *Bar) printPlainLines() {
	var timer *time.Timer
	b.mutex.Lock()
	defer b.mutex.Unlock()
	timer = time.AfterFunc(plainInterval, func() {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if b.stop != nil {
			fmt.Fprintf(b.out, "%s: %s\n", b.title, b.summary())
			timer.Reset(plainInterval)
		}
	})
	b.stop = func() { timer.Stop() }
}

func (b *Bar) done() int64 { return b.worked.Load() + b.skipped.Load() }

// summary has the counts last, because a narrow terminal cuts its end.
func (b *Bar) summary() string {
	elapsed := time.Since(b.started)
	var share, left string
	if b.total > 0 {
		share = fmt.Sprintf("%.0f%%", 100*float64(b.done())/float64(b.total))
		if worked, rest := b.worked.Load(), b.total-b.done(); worked > 0 && rest > 0 {
			left = round(time.Duration(float64(elapsed)*float64(rest)/float64(worked))) + " left"
			if b.mayEndEarly.Load() {
				left = "at most " + left
			}
		}
	}
	return join(share, *b.status.Load(), b.rate(elapsed), left, b.counts())
}

func (b *Bar) counts() string {
	show, suffix := humanize.Comma, " "+b.unit
	if b.unit == Bytes {
		show, suffix = func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }, ""
	}
	if b.total <= 0 || b.done() == b.total {
		return show(b.done()) + suffix
	}
	return show(b.done()) + " of " + show(b.total) + suffix
}

func (b *Bar) rate(elapsed time.Duration) string {
	worked := b.worked.Load()
	if worked <= 0 || elapsed <= 0 {
		return ""
	}
	rate := float64(worked) / elapsed.Seconds()
	if b.unit == Bytes {
		return humanize.IBytes(uint64(rate)) + "/s"
	}
	decimals := 0
	if rate < 100 {
		decimals = 1
	}
	return humanize.CommafWithDigits(rate, decimals) + " " + b.unit + "/s"
}

func round(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// join leaves out the parts that are empty.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
