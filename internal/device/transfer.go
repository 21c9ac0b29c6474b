package device

import "github.com/rgat/rgat/internal/base/hostmem"

const stagingBytes = 16 << 20

// Upload copies any host memory to the device and waits for it. It allocates, so it is not for a steady step.
func Upload[T hostmem.Number](d Device, q Queue, dst Buffer, src []T) error {
	bytes := hostmem.As[byte](src)
	return staged(d, len(bytes), func(staging Buffer, at int) error {
		copy(staging.Bytes(), bytes[at:])
		q.Transfer(dst.Slice(at, at+staging.Size), staging)
		return q.Sync()
	})
}

// Download is the reverse of Upload.
func Download[T hostmem.Number](d Device, q Queue, dst []T, src Buffer) error {
	bytes := hostmem.As[byte](dst)
	return staged(d, len(bytes), func(staging Buffer, at int) error {
		q.Transfer(staging, src.Slice(at, at+staging.Size))
		err := q.Sync()
		copy(bytes[at:], staging.Bytes())
		return err
	})
}

// Mirror returns the content of a Local or Pinned buffer in the arena's kind of memory, once the arena's queue has
// done its work. Where the two kinds are the same, that is the buffer itself.
func (a *Arena) Mirror(src Buffer) Buffer {
	if a.device.Info().SharesHostMemory {
		return src
	}
	dst := a.Alloc(src.Size)
	a.queue.Transfer(dst, src)
	return dst
}

// MirrorHost is Mirror for any host memory, which must outlive the result. Like Upload, it is not for a steady step.
func (a *Arena) MirrorHost(src []byte) (Buffer, error) {
	if a.device.Info().SharesHostMemory {
		return HostBuffer(src), nil
	}
	dst := a.Alloc(len(src))
	return dst, Upload(a.device, a.queue, dst, src)
}

// Staging returns where the host writes what is then transferred to a Local buffer: memory of this Pinned arena, or
// the target itself if the host can write there. A transfer of a buffer to itself costs nothing.
func (a *Arena) Staging(target Buffer) Buffer {
	if a.device.Info().SharesHostMemory {
		return target
	}
	return a.Alloc(target.Size)
}

// AvailableToEach is the free Local memory that each of a machine's ranks can count on.
func AvailableToEach(d Device, ranks int) (int, error) {
	free, err := d.Available()
	if d.Info().SharesHostMemory {
		free /= ranks
	}
	return free, err
}

func staged(d Device, bytes int, move func(staging Buffer, at int) error) error {
	if bytes == 0 {
		return nil
	}
	staging, err := d.Alloc(Pinned, min(bytes, stagingBytes))
	if err != nil {
		return err
	}
	defer d.Free(staging)
	for at := 0; at < bytes; at += staging.Size {
		if err := move(staging.Slice(0, min(staging.Size, bytes-at)), at); err != nil {
			return err
		}
	}
	return nil
}
