package hostmem

import (
	"maps"
	"os"
	"testing"
	"testing/fstest"
)

func TestProbeTakesTheTightestLimit(t *testing.T) {
	const (
		v2Mount = "46 36 0:42 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
		heading = "Limit                     Soft Limit           Hard Limit           Units\n"
	)
	machine := map[string]string{
		"proc/meminfo":  "MemTotal: 16 kB\nMemAvailable: 8 kB\n",
		"proc/7/status": "VmSize:\t3 kB\nVmData:\t1 kB\n",
		"proc/7/limits": heading + "Max data size             unlimited            unlimited            bytes\n" +
			"Max address space         unlimited            unlimited            bytes\n",
	}
	for name, c := range map[string]struct {
		files map[string]string
		want  Room
	}{
		"no limit": {map[string]string{
			"proc/7/cgroup": "0::/\n", "proc/7/mountinfo": v2Mount, "sys/fs/cgroup/memory.max": "max\n",
		}, Room{8192, 8192}},
		"version 2, on a parent, less its page cache": {map[string]string{
			"proc/7/cgroup": "0::/job/step\n", "proc/7/mountinfo": v2Mount,
			"sys/fs/cgroup/job/step/memory.max": "max\n",
			"sys/fs/cgroup/job/memory.max":      "5000\n",
			"sys/fs/cgroup/job/memory.current":  "4000\n",
			"sys/fs/cgroup/job/memory.stat":     "anon 1000\nactive_file 1000\ninactive_file 2000\n",
		}, Room{4000, 4000}},
		"version 1, in a container that mounts its own group": {map[string]string{
			"proc/7/cgroup":    "4:memory:/docker/a\n",
			"proc/7/mountinfo": "40 36 0:36 /docker/a /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",

			"sys/fs/cgroup/memory/memory.limit_in_bytes": "3000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "1000\n",
			"sys/fs/cgroup/memory/memory.stat":           "active_file 7\ntotal_active_file 500\n",
		}, Room{2500, 2500}},
		"a GPU's memory is a node without CPUs, as on Grace": {map[string]string{
			"sys/devices/system/node/node0/cpulist": "0-71\n",
			"sys/devices/system/node/node0/meminfo": "Node 0 MemTotal:       10 kB\nNode 0 MemFree:        3 kB\n",
			"sys/devices/system/node/node1/cpulist": "\n",
			"sys/devices/system/node/node1/meminfo": "Node 1 MemTotal:        6 kB\nNode 1 MemFree:        4 kB\n" +
				"Node 1 Active:         2 kB\nNode 1 Inactive(file):   1 kB\nNode 1 HugePages_Total:     0\n",
		}, Room{3072, 3072}},
		"a data limit leaves the page cache alone": {map[string]string{
			"proc/7/limits": heading + "Max data size             4096                 4096                 bytes\n" +
				"Max address space         unlimited            unlimited            bytes\n",
		}, Room{8192, 3072}},
	} {
		t.Run(name, func(t *testing.T) {
			texts := maps.Clone(machine)
			maps.Copy(texts, c.files)
			files := fstest.MapFS{"proc/self": {Mode: os.ModeSymlink, Data: []byte("7")}}
			for path, text := range texts {
				files[path] = &fstest.MapFile{Data: []byte(text)}
			}
			root := t.TempDir()
			if err := os.CopyFS(root, files); err != nil {
				t.Fatal(err)
			}
			if got := probe(root); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestAvailableFindsThisMachinesMemory(t *testing.T) {
	if got := Available(); got <= 0 || got == unlimited {
		t.Errorf("got %d", got)
	}
}
