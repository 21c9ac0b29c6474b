package monitor

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rgat/rgat/internal/base/atomicfile"
)

// A timeline keeps blocks of consecutive steps. Whenever it is full it drops every other block, so that it always
// spans the whole run. The choice depends on the step alone, so all ranks keep the same steps.
const (
	blockSteps = 8
	// mostBlocks is for each rank, and mostBlocksInAll lowers it in a large job, down to leastBlocks.
	mostBlocks      = 64
	mostBlocksInAll = 1024
	leastBlocks     = 4
	// mostSpans bounds those of one step, whose evaluation may load any number of batches.
	mostSpans = 24
)

// span is one stretch of a stage. Steps count from 1 at this start of the run.
type span struct {
	Stage         Stage
	Step          int
	Began, Length time.Duration
}

// trace is one rank's spans, in the order of their steps.
type trace struct {
	blocks int
	// Blocks whose number is a multiple of stride are kept.
	stride int
	spans  []span
	// inStep counts the spans of the latest step.
	step, inStep int
}

func newTrace(world int) *trace {
	return &trace{blocks: max(leastBlocks, min(mostBlocks, mostBlocksInAll/world)), stride: 1}
}

func (t *trace) isDropped(s span) bool { return (s.Step-1)/blockSteps%t.stride != 0 }

func (t *trace) add(s span) {
	for (s.Step-1)/blockSteps >= t.blocks*t.stride {
		t.stride *= 2
		t.spans = slices.DeleteFunc(t.spans, t.isDropped)
	}
	if s.Step != t.step {
		t.step, t.inStep = s.Step, 0
	}
	if t.inStep++; !t.isDropped(s) && (s.Stage < Loading || t.inStep <= mostSpans) {
		t.spans = append(t.spans, s)
	}
}

// timelineBeginning is how writeTimeline's output starts.
const timelineBeginning = `{"displayTimeUnit"`

// checkTimelinePath makes the file's folder, and sees that the file can be written there.
func checkTimelinePath(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file", path)
	}
	if err := atomicfile.RequireKind(path, timelineBeginning); err != nil {
		return err
	}
	file, err := atomicfile.Create(path)
	if err == nil {
		file.Discard()
	}
	return err
}

// traceEvent is one of Chrome's trace event format. Times are in microseconds.
type traceEvent struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Time     int64          `json:"ts"`
	Duration int64          `json:"dur"`
	Args     map[string]any `json:"args"`
}

// threadNames are the rows of a rank in a viewer: one for its loop, and one for each stage that overlaps it.
var threadNames = map[int]string{0: "steps", int(Loading): "loader", int(Paused): "pauses"}

func (m *Monitor) writeTimeline(w io.Writer) error {
	var events []traceEvent
	for rank, t := range m.traces {
		name := fmt.Sprintf("rank %d, node %d (%s)", rank, rank/len(m.watches), m.hosts[rank])
		events = append(events, traceEvent{Name: "process_name", Phase: "M", Process: rank, Args: map[string]any{"name": name}})
		for _, thread := range []int{0, int(Loading), int(Paused)} {
			events = append(events, traceEvent{Name: "thread_name", Phase: "M", Process: rank, Thread: thread, Args: map[string]any{"name": threadNames[thread]}})
		}
		for _, s := range t.spans {
			// Both ends are rounded alike, so that no span overlaps the next.
			from, to := s.Began.Microseconds(), (s.Began + s.Length).Microseconds()
			event := traceEvent{Name: s.Stage.String(), Phase: "X", Process: rank, Time: from, Duration: to - from, Args: map[string]any{"step": s.Step}}
			if s.Stage >= Loading {
				event.Thread = int(s.Stage)
			}
			events = append(events, event)
		}
	}
	return json.NewEncoder(w).Encode(map[string]any{"displayTimeUnit": "ms", "traceEvents": events})
}
