//go:build gpu

package cuda

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/testkit"
)

var (
	isEmulated  = os.Getenv("EMULATED_GPU_COUNT") != ""
	checksRaces = isEmulated && os.Getenv("EMULATED_GPU_SANITIZE") == "races"
)

// openForTest skips the test on a machine that has too few GPUs.
func openForTest(t testing.TB, ordinal int, precision string) *Device {
	t.Helper()
	if count, err := Count(); ordinal >= count && (err == nil || !isEmulated) {
		t.Skipf("needs %d GPUs, as under scripts/emulated-gpu; there are %d (%v)", ordinal+1, count, err)
	}
	d, err := Open(ordinal, precision)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, d.Close()) })
	return d.(*Device)
}

func queueForTest(t testing.TB, d *Device) *Queue {
	t.Helper()
	q, err := d.NewQueue()
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, q.Close()) })
	return q.(*Queue)
}

// allocate returns memory that closing the device frees.
func allocate(t testing.TB, d *Device, where device.Memory, bytes int) device.Buffer {
	t.Helper()
	buffer, err := d.Alloc(where, bytes)
	testkit.Check(t, err)
	return buffer
}

func onDevice[T hostmem.Number](t testing.TB, q *Queue, values ...T) device.Buffer {
	t.Helper()
	buffer := allocate(t, q.device, device.Local, len(hostmem.As[byte](values)))
	testkit.Check(t, device.Upload(q.device, q, buffer, values))
	return buffer
}

func floatsOf(t *testing.T, q *Queue, buffer device.Buffer) []float32 {
	t.Helper()
	values := make([]float32, buffer.Size/4)
	testkit.Check(t, device.Download(q.device, q, values, buffer))
	return values
}

func oneRow(b device.Buffer) device.Matrix { return b.Matrix(dtype.Float32, 1, b.Size/4) }

func needEmulator(t testing.TB) {
	t.Helper()
	if !isEmulated {
		t.Skip("needs scripts/emulated-gpu")
	}
}

// inChild runs body in a process of its own, as the driver starts once and a fault ends its process.
// It returns the child's output and whether it passed.
func inChild(t *testing.T, body func(), environment ...string) (output string, passed bool) {
	t.Helper()
	const marker = "RGAT_TEST_CHILD"
	if os.Getenv(marker) != "" {
		body()
		t.SkipNow()
	}
	child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	inherited := os.Environ()
	if isEmulated { // the child may have other GPUs than those that were selected for its parent
		inherited = slices.DeleteFunc(inherited, func(entry string) bool { return strings.HasPrefix(entry, "CUDA_VISIBLE_DEVICES=") })
	}
	child.Env = append(append(inherited, marker+"=1"), environment...)
	text, err := child.CombinedOutput()
	return string(text), err == nil
}

// failsWith checks that body, in a child process, fails and prints each of the phrases.
func failsWith(t *testing.T, body func(), environment []string, phrases ...string) {
	t.Helper()
	output, passed := inChild(t, body, environment...)
	for _, phrase := range phrases {
		if passed || !strings.Contains(output, phrase) {
			t.Fatalf("wanted a failure that says %q, got:\n%s", phrase, output)
		}
	}
}
