package plan

import (
	"sync"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/loader/sample"
)

// Sampler counts real batches on the host. Mean degrees can be far off, as a node that an edge leads to is often a hub.
type Sampler struct {
	Sampling device.Sampling
	// Edges are the whole graph's.
	Edges []graph.CSC
	// Seeds are the lists to draw from. The first that holds a whole batch is used, or else any node of the target type.
	Seeds   [][]int32
	Threads int

	mutex   sync.Mutex
	counted map[int][]Batch
}

// Batches returns the counts of one batch, or of a few if they are small and so vary more. The same size gives the same counts.
// It returns none if sampling fails, which the run will meet and explain by itself.
func (s *Sampler) Batches(size int) []Batch {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.counted == nil {
		s.counted = map[int][]Batch{}
	}
	if _, known := s.counted[size]; !known {
		s.counted[size] = s.count(size)
	}
	return s.counted[size]
}

func (s *Sampler) count(size int) (batches []Batch) {
	const enoughSeeds, mostBatches = 512, 4
	host := cpu.New(1)
	queue, err := host.NewQueue()
	if err != nil {
		return nil
	}
	sampler := sample.New(host, queue, s.Sampling, sample.Local{Edges: s.Edges, Threads: s.Threads}, s.Threads)
	defer sampler.Close()
	for n := range min(max(enoughSeeds/size, 1), mostBatches) {
		key := philox.New(0, philox.Sample, n, 0)
		sampled, err := sampler.OnHost(s.draw(size, key), key)
		if err != nil {
			return nil
		}
		batches = append(batches, CountsOf(sampled))
	}
	return batches
}

func (s *Sampler) draw(size int, key philox.Key) []int32 {
	count, seedAt := s.Sampling.Schema.Types[s.Sampling.Target].Count, func(i int) int32 { return int32(i) }
	for _, list := range s.Seeds {
		if len(list) >= size {
			count, seedAt = len(list), func(i int) int32 { return list[i] }
			break
		}
	}
	seeds := make([]int32, size)
	for i := range seeds {
		seeds[i] = seedAt(key.Permute(i%count, count))
	}
	return seeds
}
