package load

import (
	"github.com/rgat/rgat/internal/loader/tier"
)

// FeaturesOnDisk names the node types whose rows this machine reads through the page cache, and adds up their size.
func (d *Data) FeaturesOnDisk() (types []string, bytes int) {
	for t, table := range d.tables {
		if d.Features.Memory(t) != tier.Disk {
			continue
		}
		types = append(types, table.Name)
		for _, chunk := range table.Chunks {
			bytes += chunk.Shape[0] * d.Features.Format(t).RowBytes()
		}
	}
	return types, bytes
}
