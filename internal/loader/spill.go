package loader

import (
	"errors"
	"fmt"
	"os"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/sample"
)

// spill holds the lists of the buffered batches that do not stay on the device, packed: in a file if it has
// one, and otherwise in pinned memory.
type spill struct {
	loader *Loader
	pinned *device.Arena
	file   *atomicfile.InPlace
	size   int64
}

// spilled says where a batch's lists have gone.
type spilled struct {
	gone   bool
	pinned device.Buffer
	offset int64
}

func newSpill(l *Loader, folder string) (*spill, error) {
	s := &spill{loader: l, pinned: device.NewArena(l.Device, l.SamplerQueue, device.Pinned)}
	if folder == "" {
		return s, nil
	}
	file, err := os.CreateTemp(folder, "rgat-samples-")
	if err != nil {
		return nil, diskError(err)
	}
	// Without a name, the file goes with the process, however that ends.
	if err := os.Remove(file.Name()); err != nil {
		return nil, diskError(errors.Join(err, file.Close()))
	}
	s.file = &atomicfile.InPlace{File: file}
	return s, nil
}

func (s *spill) reset() {
	s.pinned.Reset()
	s.size = 0
}

// take moves batches off the device, whose memory the sampler's queue may then use again. They keep their counts.
func (s *spill) take(batches []device.Subgraph, places []spilled) error {
	for i := range batches {
		places[i].gone, places[i].pinned = true, s.loader.mover.Expose(&batches[i], &batches[i], s.pinned)
	}
	if s.file == nil {
		return nil
	}
	defer s.pinned.Reset()
	if err := s.loader.SamplerQueue.Sync(); err != nil {
		return err
	}
	for i := range batches {
		places[i].offset = s.size
		if err := s.write(&batches[i]); err != nil {
			return diskError(err)
		}
	}
	return nil
}

func (s *spill) write(batch *device.Subgraph) error {
	first := s.size
	for at, list := range sample.Packed(batch) {
		if _, err := s.file.WriteAt(list.Buffer().Bytes(), first+int64(at)); err != nil {
			return err
		}
	}
	s.size += int64(sample.Bytes(batch))
	_, err := s.file.WriteAt([]byte{0}, s.size) // so that a read of the last list's padding meets no end of file
	return err
}

// bringBack gives a batch the subgraph that take has put in a place.
func (s *spill) bringBack(b *Batch, held *device.Subgraph, place spilled) error {
	queue := s.loader.SamplerQueue
	target, packed := b.lists.Alloc(sample.Bytes(held)), place.pinned
	if s.file != nil {
		packed = b.listStaging.Staging(target)
		if packed.Ptr == nil {
			return queue.Sync()
		}
		if _, err := s.file.ReadAt(packed.Bytes(), place.offset); err != nil {
			return diskError(err)
		}
	}
	queue.Transfer(target, packed)
	sample.View(&b.Subgraph, held, target)
	return nil
}

func (s *spill) close() error {
	s.pinned.Close()
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

func diskError(err error) error {
	return fmt.Errorf("the sample buffer: %w\nChoose another --sample_buffer_dir, or lower --seeds_per_call", err)
}
