package tier

import (
	"fmt"
	"math"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
)

// Room is the memory that tables may take, in bytes.
type Room struct {
	// GPU is what the fullest device has, beside what is Kept on it for the Steps' estimated need and for surprises.
	// The host's own devices have none.
	GPU, Kept, Steps int
	// Host can be allocated, and Cache can hold the pages of mapped files. They are the same memory.
	Host, Cache int
	// KeptOnHost is for the steps of the CPU, or the libraries of the GPUs.
	KeptOnHost int
}

// forLibraries is what the driver, cuBLAS, NCCL and staging take for each GPU once they are used: on it, and on the host.
// On a very small GPU they get an eighth, or at least cuBLAS's workspace and the arenas' first chunks.
const forLibraries, leastForLibraries = 1 << 30, 64 << 20

// ForLibraries is what they get of a GPU's free memory.
func ForLibraries(free int) int { return min(forLibraries, max(free/8, leastForLibraries)) }

// RoomOnGPU divides a GPU's free memory. It keeps a fifth at least, as hubs can make a batch far larger than its estimate.
func RoomOnGPU(free, steps int) Room {
	kept := min(free, max(steps+ForLibraries(free), free/5))
	return Room{GPU: free - kept, Kept: kept, Steps: steps}
}

// NewRequest describes the devices, as yet with nothing to place and no room. It lets each read the others' memory.
func NewRequest(devices []device.Device) Request {
	if devices[0].Info().SharesHostMemory {
		return Request{}
	}
	return Request{GPUs: len(devices), Unconnected: connect(devices)}
}

func connect(devices []device.Device) error {
	if len(devices) > device.MaxShards {
		return fmt.Errorf("at most %d GPUs can share a table", device.MaxShards)
	}
	for _, d := range devices {
		for _, peer := range devices {
			if d == peer {
				continue
			}
			if err := d.Info().Attached.Reach(peer); err != nil {
				return fmt.Errorf("the GPUs cannot read each other's memory (%w)", err)
			}
		}
	}
	return nil
}

// Free is a machine's free memory, in bytes.
type Free struct {
	// GPU is that of the fullest device.
	GPU  int
	Host hostmem.Room
}

// Probe returns the memory that is free now.
func Probe(devices []device.Device) (Free, error) {
	free := Free{GPU: math.MaxInt, Host: hostmem.Probe()}
	for _, d := range devices {
		available, err := d.Available()
		if err != nil {
			return Free{}, err
		}
		free.GPU = min(free.GPU, available)
	}
	return free, nil
}

// Room returns what is left for tables beside steps that need so many bytes for each rank.
func (f Free) Room(onGPUs bool, ranks, steps int) (room Room) {
	room.KeptOnHost = steps * ranks
	if onGPUs {
		room = RoomOnGPU(f.GPU, steps)
		room.KeptOnHost = forLibraries * ranks
	}
	room.Host, room.Cache = max(f.Host.Private-room.KeptOnHost, 0), max(f.Host.Resident-room.KeptOnHost, 0)
	return room
}

// Measure returns the room that there is now, for tables alone.
func Measure(devices []device.Device) (Room, error) {
	free, err := Probe(devices)
	return free.Room(!devices[0].Info().SharesHostMemory, len(devices), 0), err
}
