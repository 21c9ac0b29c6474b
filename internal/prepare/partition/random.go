package partition

import (
	"context"
	"io"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/base/undo"
)

// shuffleBlock is part of what a seed means; never change it.
const shuffleBlock = 1 << 18

// DefaultSeed is the reference's.
const DefaultSeed = 42

func randomKey(seed int64, nodeType int) philox.Key {
	return philox.New(seed, philox.Partition, 0, 0).Sub(0, nodeType)
}

// shuffleOwners assigns one block of ids to the parts in turn, and shuffles it, so that the parts
// differ by at most one node. It looks at nothing but the number of nodes.
func shuffleOwners(memory []byte, block, parts int, key philox.Key) {
	owners, random := ownersIn(memory, parts), key.Stream(uint32(block))
	for i := range owners.Len() {
		j := int(random.Below(uint64(i + 1)))
		owners.set(i, owners.Owner(int32(j)))
		owners.set(j, (block*shuffleBlock+i)%parts)
	}
}

func writeRandomOwners(ctx context.Context, out io.WriterAt, nodes, parts int, key philox.Key, threads int) error {
	size := ownerSize(parts)
	memory := make([][]byte, threads)
	return parallel.Try(ctx, threads, (nodes+shuffleBlock-1)/shuffleBlock, func(worker, block int) error {
		if memory[worker] == nil {
			memory[worker] = make([]byte, min(nodes, shuffleBlock)*size)
		}
		first := block * shuffleBlock
		bytes := memory[worker][:min(shuffleBlock, nodes-first)*size]
		shuffleOwners(bytes, block, parts, key)
		_, err := out.WriteAt(bytes, int64(first*size))
		return err
	})
}

// RandomBook makes one part's book of a random partitioning with the default seed, in memory that opened frees.
func RandomBook(ctx context.Context, schema graph.Schema, nodeType, index, parts, threads int, opened *undo.Stack) (*Book, error) {
	nodes, size := schema.Types[nodeType].Count, ownerSize(parts)
	memory, err := hostmem.Alloc(nodes * size)
	if err != nil {
		return nil, err
	}
	opened.Add(func() { hostmem.Free(memory) })
	err = parallel.Try(ctx, threads, (nodes+shuffleBlock-1)/shuffleBlock, func(_, block int) error {
		first := block * shuffleBlock
		shuffleOwners(memory[first*size:min(first+shuffleBlock, nodes)*size], block, parts, randomKey(DefaultSeed, nodeType))
		return nil
	})
	if err != nil {
		return nil, err
	}
	book, err := newBook(ownersIn(memory, parts), index, parts, threads)
	if err == nil {
		opened.Add(book.close)
	}
	return book, err
}
