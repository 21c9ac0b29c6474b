package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"runtime/trace"

	"github.com/spf13/pflag"

	"github.com/rgat/rgat/internal/base/atomicfile"
)

// profiler records any command for go tool pprof and go tool trace.
type profiler struct {
	cpuPath, heapPath, tracePath string
	finishers                    []func() error
}

func (p *profiler) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&p.cpuPath, "cpu_profile", "", "write a CPU profile to this file, for go tool pprof")
	flags.StringVar(&p.heapPath, "heap_profile", "", "write a profile of Go's allocations to this file, for go tool pprof")
	flags.StringVar(&p.tracePath, "trace", "", "write an execution trace to this file, for go tool trace")
}

// How the files begin. A profile is compressed with gzip, and has no name or time in its header.
const profileBeginning, traceBeginning = "\x1f\x8b\x08\x00\x00\x00\x00\x00", "go 1."

func (p *profiler) start() error {
	return errors.Join(
		p.record("cpu_profile", p.cpuPath, profileBeginning, pprof.StartCPUProfile, func(io.Writer) error { pprof.StopCPUProfile(); return nil }),
		p.record("trace", p.tracePath, traceBeginning, trace.Start, func(io.Writer) error { trace.Stop(); return nil }),
		p.record("heap_profile", p.heapPath, profileBeginning, func(io.Writer) error { return nil }, func(w io.Writer) error {
			runtime.GC() // the profile is as of the last collection
			return pprof.Lookup("allocs").WriteTo(w, 0)
		}),
	)
}

func (p *profiler) record(flag, path, beginning string, begin, end func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	if err := atomicfile.RequireKind(path, beginning); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	file, err := atomicfile.Create(path)
	if err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	if err := begin(file); err != nil {
		file.Discard()
		return fmt.Errorf("--%s: %w", flag, err)
	}
	p.finishers = append(p.finishers, func() error {
		defer file.Discard()
		if err := cmp.Or(end(file), atomicfile.RequireKind(path, beginning)); err != nil { // the command may have taken the name
			return fmt.Errorf("--%s: %w", flag, err)
		}
		return file.Commit()
	})
	return nil
}

func (p *profiler) finish() (err error) {
	for _, finish := range p.finishers {
		err = errors.Join(err, finish())
	}
	return err
}
