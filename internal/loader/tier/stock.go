package tier

import (
	"context"

	"github.com/rgat/rgat/internal/device"
)

// Stock is host memory that is pinned before it is known what exactly will go there. Pinning takes about a tenth of a
// second for each GB, and a benchmark may do it before its timed region. A nil Stock is empty.
type Stock struct {
	region *Region
	taken  int
}

// stockAlignment is a multiple of any system's page.
const stockAlignment = 64 << 10

// StockFor is the size of a stock that serves a plan, whose every table and list of edges starts on a page of its own.
func StockFor(p *Plan) int {
	const mostLists = 64
	return p.ToPin + (len(p.Tables)+mostLists)*stockAlignment
}

// NewStock returns so many bytes of zeros, pinned near the devices.
func NewStock(ctx context.Context, devices []device.Device, bytes, threads int) (*Stock, error) {
	region, err := NewRegion(devices, bytes)
	if err != nil {
		return nil, err
	}
	const piece, smallestPage = 2 << 20, 4 << 10
	touch := Content{Bytes: bytes, Piece: piece, Threads: threads, Make: func(_ int, piece []byte, _ int) error {
		for at := 0; at < len(piece); at += smallestPage {
			piece[at] = 0
		}
		return nil
	}}
	if err := region.FillAndPin(ctx, touch, func(refusal error) error { return refusal }); err != nil {
		region.Close()
		return nil, err
	}
	return &Stock{region: region}, nil
}

// Left is the bytes that have not been taken.
func (s *Stock) Left() int {
	if s == nil || s.region == nil {
		return 0
	}
	return len(s.region.Bytes) - s.taken
}

// Take returns a region of zeros that is pinned already, or a new one if too little is left.
func (s *Stock) Take(devices []device.Device, bytes int) (*Region, error) {
	aligned := (bytes + stockAlignment - 1) / stockAlignment * stockAlignment
	if bytes == 0 || aligned > s.Left() {
		return NewRegion(devices, bytes)
	}
	region := BorrowRegion(devices, s.region.Bytes[s.taken:][:aligned])
	region.stocked, s.taken = true, s.taken+aligned
	return region, nil
}

// Close frees the stock, with all that was taken from it. It is then empty.
func (s *Stock) Close() {
	if s != nil && s.region != nil {
		s.region.Close()
		*s = Stock{}
	}
}
