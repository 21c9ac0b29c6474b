package feature

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/loader/tier"
)

// AddTo enters the tables in a request, without their reads.
func (o Options) AddTo(request *tier.Request) {
	request.TableTier = o.Memory
	for _, stored := range o.Tables {
		t := tier.Table{RowBytes: strideOf(stored.FormatFor(o.Type), o.Devices[0])}
		for _, chunk := range stored.Chunks {
			if chunk.Sparse == nil {
				t.Rows += chunk.Shape[0]
			}
		}
		request.Tables = append(request.Tables, t)
	}
}

// place gives every table its tier, and returns a line that says which and why.
func (s *Store) place(plan *tier.Plan) string {
	for i, t := range s.tables {
		t.tier, t.inGPU = plan.Tables[i].Memory, plan.Tables[i].InGPU
		if t.isSparse() {
			t.tier, t.inGPU = tier.Host, 0
		}
	}
	if s.onHost() {
		s.mapWhatFits(plan.Cache)
	}
	return "features: " + strings.Join(slices.Concat(s.describe(), s.describeSparse(), plan.TableNotes), "; ")
}

// mapWhatFits lets the host read tables on disk through their maps, and one of a single chunk in place, if
// the page cache can hold them all: otherwise page faults would hold the threads of the arithmetic.
func (s *Store) mapWhatFits(cache int) {
	for _, t := range s.dense() {
		cache -= t.bytes()
	}
	for _, t := range s.tables {
		scattered := slices.ContainsFunc(t.source.Chunks, func(chunk array.Array) bool { return !chunk.Contiguous() })
		t.cached = cache >= 0 && t.tier == tier.Disk && t.source.StoredAs(t.Format) && !scattered && t.source.Draw == nil
		mapped := device.HostBuffer(t.source.Chunks[0].Data)
		if t.cached && len(t.source.Chunks) == 1 && int(uintptr(mapped.Ptr))%t.Type.Size() == 0 {
			t.onHost = t.view(mapped, t.source.Rows)
		}
	}
}

// share returns how many of a table's rows are in a tier, and what to call them.
func (t *table) share(memory tier.Memory) (rows int, name string, present bool) {
	if t.tier == tier.GPU || t.inGPU == 0 {
		return t.source.Rows, t.source.Name, t.tier == memory
	}
	percent := min(max(100*t.inGPU/t.source.Rows, 1), 99)
	if memory == tier.GPU {
		return t.inGPU, fmt.Sprintf("%d%% of %s", percent, t.source.Name), true
	}
	return t.source.Rows - t.inGPU, fmt.Sprintf("%d%% of %s", 100-percent, t.source.Name), t.tier == memory
}

// describe returns a phrase for each tier in use.
func (s *Store) describe() []string {
	var phrases []string
	for memory := tier.GPU; memory <= tier.Disk; memory++ {
		var names, types []string
		bytes, isAll := 0, true
		for _, t := range s.dense() {
			rows, name, present := t.share(memory)
			isAll = isAll && present && rows == t.source.Rows
			if present {
				names, types, bytes = append(names, name), append(types, t.Type.String()), bytes+rows*t.stride
			}
		}
		if len(names) == 0 {
			continue
		}
		slices.Sort(types)
		phrase := fmt.Sprintf("%s of %s %s", tier.Size(bytes), strings.Join(slices.Compact(types), " and "), memory.Place())
		if memory == tier.GPU && len(s.devices) > 1 {
			phrase += fmt.Sprintf(", sharded over %d GPUs", len(s.devices))
		}
		if memory == tier.Disk && s.tables[0].source.Draw != nil {
			phrase = strings.Replace(phrase, memory.Place(), "not stored, but generated again for every batch", 1)
		}
		if !isAll {
			phrase += " (" + strings.Join(names, ", ") + ")"
		}
		phrases = append(phrases, phrase)
	}
	return phrases
}
