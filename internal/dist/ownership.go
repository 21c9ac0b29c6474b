package dist

import (
	"fmt"
	"iter"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
)

// Ownership maps the ids of one node type to the machines that hold them. It is Dealt, or a Book.
type Ownership interface {
	Owner(id int32) int
	// Row is the place of an id in this machine's table, or -1 if another owns it.
	Row(id int32) int32
}

// Book is the ownership of a partition.
type Book interface {
	Ownership
	// Tables are as device.Ownership describes them.
	Tables() (owners []byte, ownerBytes int, groups []uint64)
}

// Dealt is the ownership of a data set without partitions: blocks of ids go to the machines in turn. So each
// serves its share of any run of ids that is much in demand, as the seeds at the start of IGBH's papers are.
type Dealt struct {
	ids                      int
	machine, machines, block uint32
}

const (
	// With leastTurns, no machine has a sixteenth more than its share of any quarter of the ids, give or take a block.
	leastTurns = 64
	// largestBlock is long enough to be read at a disk's full speed.
	largestBlock = 1 << 16
)

// Deal returns one machine's view of so many ids.
func Deal(ids, machine, machines int) Dealt {
	block := min(ids/(machines*leastTurns), largestBlock)
	if machines == 1 {
		block = ids
	}
	return Dealt{ids: ids, machine: uint32(machine), machines: uint32(machines), block: uint32(max(1, block))}
}

func (d Dealt) Owner(id int32) int { return int(uint32(id) / d.block % d.machines) }

func (d Dealt) Row(id int32) int32 {
	block := uint32(id) / d.block
	if block%d.machines != d.machine {
		return -1
	}
	return int32(block/d.machines*d.block + uint32(id)%d.block)
}

// ID is the node in one of this machine's rows.
func (d Dealt) ID(row int) int {
	block := int(d.block)
	return (row/block*int(d.machines)+int(d.machine))*block + row%block
}

// Blocks yields the ranges of this machine's ids, in the order of its rows.
func (d Dealt) Blocks() iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for row := 0; d.ID(row) < d.ids; row += int(d.block) {
			if !yield(d.ID(row), min(d.ID(row)+int(d.block), d.ids)) {
				return
			}
		}
	}
}

// Owners is the ownership of every node type, for the host and for the GPUs that route.
type Owners struct {
	ByType   []Ownership
	onDevice map[device.Device][]device.Ownership
}

// NewOwners copies any books to each device with memory of its own, where they stay until opened is run.
func NewOwners(byType []Ownership, machines int, devices []device.Device, opened *undo.Stack) (Owners, error) {
	o := Owners{ByType: byType, onDevice: map[device.Device][]device.Ownership{}}
	for _, d := range devices {
		if d.Info().SharesHostMemory {
			continue
		}
		for _, ownership := range byType {
			onDevice, err := upload(ownership, d, opened)
			if err != nil {
				return o, fmt.Errorf("the list of each node's partition: %w", err)
			}
			onDevice.Machines = machines
			o.onDevice[d] = append(o.onDevice[d], onDevice)
		}
	}
	return o, nil
}

func upload(ownership Ownership, d device.Device, opened *undo.Stack) (o device.Ownership, err error) {
	if dealt, ok := ownership.(Dealt); ok {
		return device.Ownership{Machine: int(dealt.machine), Block: int(dealt.block)}, nil
	}
	q, err := d.NewQueue()
	if err != nil {
		return o, err
	}
	defer q.Close()
	copyOf := func(table []byte) device.Buffer {
		buffer, err := d.Alloc(device.Local, len(table))
		if err == nil {
			opened.Add(func() { d.Free(buffer) })
			err = device.Upload(d, q, buffer, table)
		}
		q.Fail(err)
		return buffer
	}
	owners, ownerBytes, groups := ownership.(Book).Tables()
	return device.Ownership{Owners: copyOf(owners), OwnerBytes: ownerBytes, Groups: copyOf(hostmem.As[byte](groups))}, q.Sync()
}
