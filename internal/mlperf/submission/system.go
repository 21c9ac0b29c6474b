package submission

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/machine"
)

// System is a system description, in the fields of MLCommons' submission rules.
type System map[string]string

// Setup is what a series knows of its system beyond the machine's inventory.
type Setup struct {
	Layout
	Version string
	Nodes   int
	// GPUs are the ones that node 0 uses.
	GPUs []machine.GPU
}

// unknowable are the fields that only the submitter can fill.
var unknowable = []string{
	"host_processor_frequency", "host_processor_caches", "host_processor_interconnect", "host_storage_type",
	"host_storage_capacity", "host_networking_topology", "host_memory_configuration", "accelerator_frequency",
	"accelerator_on-chip_memories", "accelerator_memory_configuration", "accelerator_interconnect_topology",
	"system_type_detail", "cooling", "hw_notes", "sw_notes",
}

var counts = []string{
	"number_of_nodes", "host_processors_per_node", "host_processor_core_count", "host_processor_vcpu_count", "accelerators_per_node",
}

// statuses maps the description's words for availability to the log's.
var statuses = map[string]string{
	"Available on-premise": "onprem", "Available cloud": "cloud", "Preview": "preview",
	"Research, Development, or Internal (RDI)": "research",
}

// NewSystem describes node 0's machine.
func NewSystem(m machine.Inventory, setup Setup) System {
	sockets := max(m.Sockets, 1)
	s := System{
		"submitter": setup.Org, "division": "", "status": "Available on-premise", "system_name": setup.System, "system_type": "datacenter",
		"number_of_nodes":           strconv.Itoa(setup.Nodes),
		"host_processors_per_node":  strconv.Itoa(sockets),
		"host_processor_model_name": m.CPU,
		"host_processor_core_count": strconv.Itoa(cmp.Or(m.Cores, runtime.NumCPU()) / sockets),
		"host_processor_vcpu_count": strconv.Itoa(cmp.Or(m.Threads, runtime.NumCPU()) / sockets),
		"host_memory_capacity":      humanize.IBytes(uint64(m.Memory)),
		"host_networking":           describePorts(m.InfiniBand),
		"host_network_card_count":   countCards(m.InfiniBand),
		"accelerators_per_node":     strconv.Itoa(len(setup.GPUs)),
		"accelerator_model_name":    "N/A", "accelerator_host_interconnect": "N/A",
		"accelerator_memory_capacity": "N/A", "accelerator_interconnect": "N/A",
		"framework":            "rgat " + setup.Version,
		"other_software_stack": runtime.Version(),
		"operating_system":     strings.Trim(m.System+", "+m.Kernel, ", "),
	}
	for _, field := range unknowable {
		s[field] = ""
	}
	if len(setup.GPUs) > 0 {
		gpu := setup.GPUs[0]
		s["accelerator_model_name"], s["accelerator_host_interconnect"] = gpu.Name, gpu.PCIe
		if gpu.Memory == 0 { // NVML does not show it, so these are left to the submitter
			s["accelerator_memory_capacity"], s["accelerator_interconnect"] = "", ""
			return s
		}
		s["accelerator_memory_capacity"] = humanize.IBytes(uint64(gpu.Memory))
		s["other_software_stack"] += fmt.Sprintf(", NVIDIA driver %s (CUDA %s)", m.Driver, m.CUDA)
		s["accelerator_interconnect"] = "PCIe"
		if slices.Contains(gpu.Links, "NVLink") {
			s["accelerator_interconnect"] = "NVLink"
		}
	}
	return s
}

// countCards is blank without RDMA devices, as other cards cannot be told from virtual ones.
func countCards(ports []machine.Port) string {
	cards := map[string]bool{}
	for _, port := range ports {
		cards[port.Device] = true
	}
	if len(cards) == 0 {
		return ""
	}
	return strconv.Itoa(len(cards))
}

func describePorts(ports []machine.Port) string {
	active := map[string]int{}
	for _, port := range ports {
		if port.Active {
			active[port.Layer+" "+port.Rate]++
		}
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(active)) {
		kinds = append(kinds, fmt.Sprintf("%dx %s", active[kind], kind))
	}
	return strings.Join(kinds, ", ")
}

// maxDescriptionBytes is far above any description of a system or a series.
const maxDescriptionBytes = 1 << 20

// ReadSystem reads the fields that a submitter gives, as YAML or JSON.
func ReadSystem(path string) (System, error) {
	text, err := atomicfile.ReadSmall(path, maxDescriptionBytes)
	if err != nil {
		return nil, fmt.Errorf("--system: %w", err)
	}
	given, err := parseSystem(text)
	if err != nil {
		return nil, fmt.Errorf("--system %s: %w", path, err)
	}
	return given, nil
}

func parseSystem(text []byte) (System, error) {
	var given System
	if err := yaml.Unmarshal(text, &given); err != nil {
		return nil, fmt.Errorf("each field must have one line of text: %w", err)
	}
	fields := slices.Sorted(maps.Keys(NewSystem(machine.Inventory{}, Setup{})))
	for _, field := range slices.Sorted(maps.Keys(given)) {
		value := given[field]
		count, err := strconv.Atoi(value)
		switch {
		case !slices.Contains(fields, field):
			return nil, fmt.Errorf("there is no field %q; the fields are %s", field, strings.Join(fields, ", "))
		case slices.Contains(counts, field) && (err != nil || count < 0):
			return nil, fmt.Errorf("%s is %q, but must be a whole number", field, value)
		case field == "status" && statuses[value] == "":
			return nil, fmt.Errorf("status is %q, but must be one of %q", value, slices.Sorted(maps.Keys(statuses)))
		}
	}
	return given, nil
}

// Fill takes the submitter's fields over the detected ones. Those that flags decide must agree with them.
func (s System) Fill(given System) error {
	for _, same := range []struct{ field, flag string }{{"submitter", "--submission_org"}, {"number_of_nodes", "--num_nodes"}} {
		if value, set := given[same.field]; set && value != s[same.field] {
			return fmt.Errorf("--system gives %s as %q, but %s is %q; change one", same.field, value, same.flag, s[same.field])
		}
	}
	maps.Copy(s, given)
	return nil
}

// Status is the system's availability in the words of the log.
func (s System) Status() string { return statuses[s["status"]] }

// Blank lists the fields that the submitter has still to fill.
func (s System) Blank() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(field string) bool {
		return s[field] != "" || field == "division" || field == "system_type_detail" || strings.HasSuffix(field, "_notes") ||
			strings.HasPrefix(field, "accelerator_") && s["accelerators_per_node"] == "0"
	})
}
