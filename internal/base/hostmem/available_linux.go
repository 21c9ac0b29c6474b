package hostmem

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/rgat/rgat/internal/base/numa"
)

// Probe measures the room now. The page cache counts as free, since the kernel gives it up on demand.
func Probe() Room { return probe("/") }

func probe(root string) Room {
	room := Room{unlimited, unlimited}
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return room
	}
	if info, err := proc.Meminfo(); err == nil && info.MemAvailableBytes != nil {
		_, inGPUs := numa.MemoryWithoutCPUs(filepath.Join(root, "sys"))
		room.Resident = max(0, int(*info.MemAvailableBytes)-inGPUs)
	}
	if self, err := proc.Self(); err == nil {
		room.Resident = min(room.Resident, cgroupRoom(root, self))
		room.Private = rlimitRoom(self)
	}
	room.Private = min(room.Private, room.Resident)
	return room
}

func rlimitRoom(self procfs.Proc) int {
	limits, err := self.Limits()
	if err != nil {
		return unlimited
	}
	status, err := self.NewStatus()
	if err != nil {
		return unlimited
	}
	return min(left(limits.AddressSpace, status.VmSize), left(limits.DataSize, status.VmData))
}

func left(limit, used uint64) int { return int(min(limit-min(limit, used), unlimited)) }

// cgroupFiles names what one version of the memory controller publishes.
type cgroupFiles struct {
	limits []string
	usage  string
	// cache are the keys of memory.stat whose pages can be reclaimed.
	cache []string
}

var (
	cgroupV1 = cgroupFiles{[]string{"memory.limit_in_bytes"}, "memory.usage_in_bytes", []string{"total_active_file", "total_inactive_file"}}
	cgroupV2 = cgroupFiles{[]string{"memory.max", "memory.high"}, "memory.current", []string{"active_file", "inactive_file"}}
)

// cgroupRoom is the least room in the process's group and those above it: Slurm and Kubernetes set
// the limit on a parent.
func cgroupRoom(root string, self procfs.Proc) int {
	groups, _ := self.Cgroups() // without either list there is no limit to be found
	mounts, _ := self.MountInfo()
	room := unlimited
	for _, mount := range mounts {
		for _, group := range groups {
			files, controlled := memoryController(mount, group)
			within, err := filepath.Rel(mount.Root, group.Path)
			if !controlled || err != nil || !filepath.IsLocal(within) {
				continue
			}
			top := filepath.Join(root, mount.MountPoint)
			for folder := filepath.Join(top, within); len(folder) >= len(top); folder = filepath.Dir(folder) {
				room = min(room, files.room(folder))
			}
		}
	}
	return room
}

func memoryController(mount *procfs.MountInfo, group procfs.Cgroup) (cgroupFiles, bool) {
	if mount.FSType == "cgroup2" {
		return cgroupV2, group.HierarchyID == 0
	}
	_, mounted := mount.SuperOptions["memory"]
	return cgroupV1, mount.FSType == "cgroup" && mounted && slices.Contains(group.Controllers, "memory")
}

func (c cgroupFiles) room(folder string) int {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(folder, name)) // a missing file holds no number, as "max" does not
		return strings.TrimSpace(string(text))
	}
	used, _ := strconv.ParseUint(read(c.usage), 10, 64)
	for line := range strings.Lines(read("memory.stat")) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); slices.Contains(c.cache, key) {
			cached, _ := strconv.ParseUint(value, 10, 64)
			used -= min(used, cached)
		}
	}
	room := unlimited
	for _, name := range c.limits {
		if limit, err := strconv.ParseUint(read(name), 10, 64); err == nil {
			room = min(room, left(limit, used))
		}
	}
	return room
}
