package tier

import (
	"bytes"
	"errors"
	"testing"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/testkit"
)

// pinner counts the filled bytes of what it pins, and refuses after so many calls.
type pinner struct {
	device.Device
	device.Attached
	allowed, pinned, filled int
}

func (p *pinner) Info() device.Info { return device.Info{Attached: p} }
func (*pinner) BusID() string       { return "" }
func (p *pinner) Unpin([]byte)      { p.pinned-- }

func (p *pinner) Pin(memory []byte) error {
	if p.pinned == p.allowed {
		return errNoLink
	}
	p.pinned, p.filled = p.pinned+1, p.filled+bytes.Count(memory, []byte{1})
	return nil
}

func TestMemoryIsPinnedOnlyOnceItIsFilled(t *testing.T) {
	const size, steps = 300_001, 5
	ones := Content{Bytes: size, Piece: 7000, Threads: 3, Make: func(_ int, piece []byte, _ int) error {
		copy(piece, bytes.Repeat([]byte{1}, len(piece)))
		return nil
	}}
	for _, c := range []struct {
		allowed, pinned int
		refusal         error
	}{{allowed: steps, pinned: steps}, {allowed: 2}, {allowed: 2, refusal: errors.New("stop")}} {
		gpu := &pinner{allowed: c.allowed}
		region := testkit.Must(NewRegion([]device.Device{gpu}, size))
		region.step = 64 << 10
		err := region.FillAndPin(t.Context(), ones, func(error) error { return c.refusal })
		if !errors.Is(err, c.refusal) || gpu.pinned != c.pinned || c.pinned > 0 && gpu.filled != size {
			t.Errorf("%+v: got %v, with %d steps pinned and %d bytes filled by then", c, err, gpu.pinned, gpu.filled)
		}
		if filled := bytes.Count(region.Bytes, []byte{1}); err == nil && filled != size {
			t.Errorf("%+v: %d bytes are filled", c, filled)
		}
		region.Close()
	}
}

func TestWhatIsTakenFromAStockIsNotPinnedAgain(t *testing.T) {
	gpu := &pinner{allowed: 1}
	devices := []device.Device{gpu}
	stock := testkit.Must(NewStock(t.Context(), devices, 3*stockAlignment, 2))
	defer stock.Close()
	first, second := testkit.Must(stock.Take(devices, 100)), testkit.Must(stock.Take(devices, stockAlignment+1))
	testkit.Check(t, errors.Join(first.Pin(t.Context()), second.Pin(t.Context())))
	first.Bytes[len(first.Bytes)-1] = 1
	if first.Close(); gpu.pinned != 1 || bytes.Contains(second.Bytes, []byte{1}) {
		t.Errorf("%d ranges are pinned, or the regions overlap", gpu.pinned)
	}
	beyond := testkit.Must(stock.Take(devices, 1))
	defer beyond.Close()
	if err := beyond.Pin(t.Context()); !errors.Is(err, errNoLink) {
		t.Errorf("a region beyond the stock was not pinned by itself: %v", err)
	}
}
