package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Health is a GPU's state at one moment. What the GPU does not report is zero.
type Health struct {
	// The ECC counts are those since the driver was loaded.
	CorrectedECC   uint64 `json:"ecc_corrected"`
	UncorrectedECC uint64 `json:"ecc_uncorrected"`
	// RemapPending says that a bad row of memory waits for a reset, and RemapFailed that it has no spare.
	RemapPending bool `json:"row_remap_pending"`
	RemapFailed  bool `json:"row_remap_failed"`
	// Throttling has the reasons for which the clocks are lowered, apart from idleness and settings.
	Throttling []string `json:"throttling"`
	Celsius    int      `json:"temperature_celsius"`
	// PCIeWidth is the lanes in use, and MaxPCIeWidth those that the GPU and its slot share.
	PCIeWidth    int `json:"pcie_width"`
	MaxPCIeWidth int `json:"pcie_max_width"`
	// NVLinks are those that are up, of MaxNVLinks.
	NVLinks    int `json:"nvlinks_active"`
	MaxNVLinks int `json:"nvlinks"`
}

// powerCap is the one kind of throttling that a healthy GPU shows under load.
const powerCap = "power cap"

func (h Health) String() string {
	parts := []string{
		fmt.Sprintf("ECC errors: %d corrected, %d uncorrected", h.CorrectedECC, h.UncorrectedECC),
		"throttling: " + cmp.Or(strings.Join(h.Throttling, ", "), "none"),
	}
	if h.Celsius > 0 {
		parts = append(parts, fmt.Sprintf("%d °C", h.Celsius))
	}
	if h.PCIeWidth > 0 {
		parts = append(parts, fmt.Sprintf("PCIe width: x%d of x%d", h.PCIeWidth, h.MaxPCIeWidth))
	}
	if h.MaxNVLinks > 0 {
		parts = append(parts, fmt.Sprintf("NVLinks up: %d of %d", h.NVLinks, h.MaxNVLinks))
	}
	return strings.Join(parts, "; ")
}

// Faults says what is wrong with one of the GPUs.
func (n NVIDIA) Faults(gpu GPU) (faults []string) {
	h := gpu.Health
	add := func(isFault bool, format string, args ...any) {
		if isFault {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	add(h.UncorrectedECC > 0, "it has had %d uncorrected ECC errors; reset it, and replace it if they return", h.UncorrectedECC)
	add(h.RemapPending, "a bad row of its memory is yet to be remapped; reset it")
	add(h.RemapFailed, "a bad row of its memory could not be remapped; replace it")
	for _, reason := range h.Throttling {
		add(reason != powerCap, "it is throttled by %s; check its cooling and power supply", reason)
	}
	add(h.PCIeWidth > 0 && h.PCIeWidth < h.MaxPCIeWidth, "its PCIe link has the width x%d, not x%d; reseat it", h.PCIeWidth, h.MaxPCIeWidth)
	// Cards without a bridge have all their links down, and some boards leave a few unwired. So a GPU is measured
	// against the median of its kind on this machine.
	var ofKind []int
	for _, other := range n.GPUs {
		if other.Name == gpu.Name {
			ofKind = append(ofKind, other.Health.NVLinks)
		}
	}
	if slices.Sort(ofKind); len(ofKind) > 0 {
		usual := ofKind[len(ofKind)/2]
		add(h.NVLinks < usual, "%d of its NVLinks are up, and %d on the other GPUs", h.NVLinks, usual)
	}
	return faults
}
