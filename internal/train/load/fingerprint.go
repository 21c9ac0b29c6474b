package load

import (
	"fmt"
	"hash/fnv"
	"math"
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/train/rundir"
)

// Describe returns what a run remembers of data that OpenLike has matched to an earlier run's, which may be nil.
func (d *Data) Describe(earlier *rundir.DataInfo) *rundir.DataInfo {
	s := d.job.Settings()
	info := &rundir.DataInfo{
		Relations: relationNames(d.Schema), AddReverse: s.AddReverse,
		Target: d.TargetType().Name, Classes: d.Classes, ClassNames: d.Headings.Classes, Digests: d.Digests, Encoders: d.Encoders,
		Train:      fingerprint(d.Train, d.Labels, d.Names, s.Threads),
		Validation: fingerprint(d.Validation, d.Labels, d.Names, s.Threads),
	}
	info.Units, info.Dated = d.units, d.IsDated
	if d.Labels.Kind != dataset.OneClass {
		info.Task = taskKinds[d.Labels.Kind]
	}
	if earlier != nil && earlier.Encoders != nil { // the model keeps the order of columns that it began with
		info.Encoders = earlier.Encoders
	}
	for t, nodeType := range d.Schema.Types {
		described := rundir.NodeType{
			Name: nodeType.Name, Count: nodeType.Count, Width: nodeType.Width, Precision: d.Features.Format(t).Type.String(),
			Columns: d.Headings.Features[nodeType.Name],
		}
		if earlier != nil && earlier.Types[t].Columns != nil {
			described.Columns = earlier.Types[t].Columns
		}
		info.Types = append(info.Types, described)
	}
	return info
}

func relationNames(schema graph.Schema) (names []string) {
	for r := range schema.Relations {
		names = append(names, schema.RelationName(r, "__"))
	}
	return names
}

// mostLabels bounds the random reads, which are on the benchmark's clock. Beyond it, an even share of the labels counts.
const mostLabels = 1 << 22

func fingerprint(seeds []int32, labels dataset.Labels, names naming.Names, threads int) rundir.Fingerprint {
	oneIn := uint64(len(seeds)/mostLabels + 1)
	term := func(node uint64, seed int32) uint64 {
		if node%oneIn != 0 {
			return node
		}
		return scramble(node + labelDigest(labels, seed))
	}
	var byNumber, byID atomic.Uint64
	parallel.Ranges(parallel.Threads(threads), len(seeds), 1<<16, func(_, from, to int) {
		var numbers, ids uint64
		for _, seed := range seeds[from:to] {
			numbers += term(scramble(uint64(seed)), seed)
			if names.HasIDs() {
				hash := fnv.New64a()
				hash.Write([]byte(names.Node(int(seed))))
				ids += term(scramble(hash.Sum64()), seed)
			}
		}
		byNumber.Add(numbers)
		byID.Add(ids)
	})
	f := rundir.Fingerprint{Count: len(seeds), ByNumber: fmt.Sprintf("%016x", byNumber.Load())}
	if names.HasIDs() {
		f.ByID = fmt.Sprintf("%016x", byID.Load())
	}
	return f
}

// labelDigest stands for a node's class, number or set of labels.
func labelDigest(labels dataset.Labels, node int32) uint64 {
	switch class := labels.Of(node); {
	case class < 0 || labels.Kind == dataset.OneClass:
		return uint64(class)
	case labels.Kind == dataset.Values:
		return math.Float64bits(labels.Value(node))
	}
	row, sum := make([]float32, labels.Shape[1]), uint64(0)
	labels.ReadFloat32(row, int(node))
	for label, value := range row {
		if value > 0 {
			sum += scramble(uint64(label))
		}
	}
	return sum
}

// scramble is SplitMix64's step, so that sums of different sets differ.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
