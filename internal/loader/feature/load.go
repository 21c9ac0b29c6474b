package feature

import (
	"context"
	"fmt"
	"io"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/dataset/convert"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
)

// leastReaders keep a disk busy while others convert or upload, however few the cores.
const leastReaders = 16

func (s *Store) readers() int { return max(s.threads, leastReaders) }

// bar shows a reading of the chosen tables, and is nil if there are none.
func (s *Store) bar(title string, messages io.Writer, chosen func(*table) bool) *progress.Bar {
	total := 0
	for _, t := range s.tables {
		if chosen(t) {
			total += t.source.StoredBytes()
		}
	}
	if total == 0 {
		return nil
	}
	return progress.New(messages, title, int64(total), progress.Bytes).QuietIfBrief()
}

// chooseScales reads each table that is converted to Float8, and gives it the scale that compress-graph would.
func (s *Store) chooseScales(ctx context.Context, o Options, messages io.Writer) (err error) {
	unscaled := func(t *table) bool { return t.Scale == 0 }
	bar := s.bar("finding the range of the features", messages, unscaled)
	defer bar.Done()
	own := make([]convert.Magnitudes, len(s.tables))
	for i, t := range s.tables {
		if unscaled(t) {
			own[i], err = t.source.Measure(ctx, s.readers(), bar)
			if err != nil {
				return err
			}
		}
	}
	ofMachines := [][]convert.Magnitudes{own}
	if o.Share != nil {
		ofMachines, err = o.Share(own)
		if err != nil {
			return err
		}
	}
	for i, t := range s.tables {
		var whole convert.Magnitudes
		for _, ofMachine := range ofMachines {
			whole.Add(&ofMachine[i])
		}
		if unscaled(t) {
			t.Scale, err = whole.Scale()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// pass is the loading of whole tables, by many threads.
type pass struct {
	scratch []convert.Scratch
	bar     *progress.Bar
	stock   *tier.Stock
}

func (p *pass) end() {
	p.bar.Done()
	for i := range p.scratch {
		p.scratch[i].Release()
	}
}

// content is rows from to to-1 of a table.
func (p *pass) content(t *table, from, to int) tier.Content {
	// A piece stays within PieceBytes, as stored and as loaded, unless one row is larger.
	pieceRows := max(1, convert.PieceBytes/max(t.stride, t.source.StoredRowBytes()))
	return tier.Content{
		Bytes: (to - from) * t.stride, Piece: pieceRows * t.stride, Threads: len(p.scratch),
		Make: func(worker int, piece []byte, offset int) error {
			first, rows := from+offset/t.stride, len(piece)/t.stride
			defer p.bar.Add(int64(rows * t.source.StoredRowBytes()))
			return t.source.Read(piece, first, first+rows, t.checked(), &p.scratch[worker])
		},
	}
}

// load reads every table into its tier. With mayLower, one that cannot be pinned stays in plain host memory.
func (s *Store) load(ctx context.Context, stock *tier.Stock, mayLower bool, messages io.Writer) error {
	loaded := func(t *table) bool { return t.tier != tier.Disk && !t.isSparse() }
	p := &pass{make([]convert.Scratch, s.readers()), s.bar("loading features", messages, loaded), stock}
	defer p.end()
	for _, t := range s.dense() {
		if t.tier == tier.Pinned || t.tier == tier.Host {
			if err := s.loadRegion(ctx, p, t, mayLower); err != nil {
				return err
			}
		}
		if t.tier == tier.GPU || t.inGPU > 0 {
			if err := s.loadShards(ctx, p, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// loadRegion reads the rows that are not for the GPUs.
func (s *Store) loadRegion(ctx context.Context, p *pass, t *table, mayLower bool) (err error) {
	content := p.content(t, t.inGPU, t.source.Rows)
	t.region, err = p.stock.Take(s.devices, content.Bytes)
	if err != nil {
		return fmt.Errorf("the features of %s: %w; %s disk needs none", t.source.Name, err, tier.FeatureFlag)
	}
	t.onHost = t.view(device.HostBuffer(t.region.Bytes), t.source.Rows-t.inGPU)
	if t.tier == tier.Host {
		return content.Fill(ctx, t.region.Bytes)
	}
	var unpinned error
	err = t.region.FillAndPin(ctx, content, func(refusal error) error {
		if !mayLower {
			return fmt.Errorf("%w; %s host needs no pinning", refusal, tier.FeatureFlag)
		}
		unpinned = refusal
		return nil
	})
	if err != nil || unpinned == nil {
		return err
	}
	t.tier = tier.Host
	if t.inGPU > 0 { // only a GPU can gather from two tiers
		t.region.Close()
		t.region, t.onHost, t.inGPU = nil, device.Matrix{}, 0
		if t.bytes() > hostmem.Available() {
			t.tier = tier.Disk
		}
	}
	p.bar.Printf("features: those of %s stay %s: %v", t.source.Name, t.tier.Place(), unpinned)
	if t.region == nil && t.tier == tier.Host {
		return s.loadRegion(ctx, p, t, mayLower)
	}
	return nil
}

func (s *Store) loadShards(ctx context.Context, p *pass, t *table) error {
	each := tier.ShardLength(t.inGPU, len(s.devices))
	for i, d := range s.devices {
		from, to := min(i*each, t.inGPU), min((i+1)*each, t.inGPU)
		buffer, err := d.Alloc(device.Local, max(to-from, 1)*t.stride)
		if err != nil {
			return fmt.Errorf("the features of %s: %w", t.source.Name, err)
		}
		t.buffers, t.shards = append(t.buffers, buffer), append(t.shards, t.view(buffer, to-from))
	}
	return p.content(t, 0, t.inGPU).Shard(ctx, s.devices, t.buffers)
}
