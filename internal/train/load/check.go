package load

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/train/job"
)

// check refuses data that cannot be trained on, or that differs from another machine's.
func (d *Data) check(ctx context.Context, form string) error {
	s := d.job.Settings()
	if !d.TargetHasNeighbours() && !s.SelfConnection {
		return fmt.Errorf("no relation leads to %s, so the model could learn nothing about it; check --target_type and --add_reverse",
			d.TargetType().Name)
	}
	if err := d.completeTask(); err != nil || d.job.Machines() == 1 {
		return err
	}
	d.job.Log.Infof("Node %d of %d, with %s: %s.", d.job.Machine(), d.job.Machines(), form, d.describeShare())
	if err := d.job.Agree(ctx, "to open the data", slices.Concat(d.identity, d.facts())...); err != nil {
		return err
	}
	return d.compareDigests(ctx)
}

// compareDigests is no comparison of facts, since a machine may lack some files, or the whole checksum of a large one.
func (d *Data) compareDigests(ctx context.Context) error {
	all, err := job.FromEveryMachine(ctx, d.job, "to identify its files", d.Digests)
	if err != nil {
		return err
	}
	// Each file is held to the first machine that has it, and to the first that knows its whole checksum.
	type known struct {
		machine int
		file    manifest.File
	}
	references := map[string][]known{}
	for machine, digests := range all {
		for _, file := range digests {
			earlier := references[file.Name]
			for _, other := range earlier {
				if !file.SameContent(other.file) {
					return fmt.Errorf("the nodes have different data: %s on node %d is not the file on node %d; give all the same copy",
						file.Name, machine, other.machine)
				}
			}
			if len(earlier) == 0 || earlier[len(earlier)-1].file.Whole == "" && file.Whole != "" {
				references[file.Name] = append(earlier, known{machine, file})
			}
		}
	}
	return nil
}

func (d *Data) describeShare() string {
	var own, all int
	for t, table := range d.tables {
		for _, chunk := range table.Chunks {
			own += chunk.Shape[0]
		}
		all += d.Schema.Types[t].Count
	}
	return fmt.Sprintf("it holds %d of the %d feature rows", own, all)
}

// facts describe what every machine must see alike.
func (d *Data) facts() []peers.Fact {
	facts := []peers.Fact{peers.NewFact("the number of classes", d.Classes), peers.NewFact("the list of relations", d.Schema.Relations)}
	for _, t := range d.Schema.Types {
		facts = append(facts, peers.NewFact("the node type "+t.Name, fmt.Sprintf("%d rows of %d", t.Count, t.Width)))
	}
	threads := d.job.Settings().Threads
	for i, seeds := range [][]int32{d.Train, d.Validation, d.Test} {
		name := []string{"the training set", "the validation set", "the test set"}[i]
		facts = append(facts, peers.NewFact(name, fmt.Sprintf("%d seeds, checksum %s", len(seeds), checksum(hostmem.As[byte](seeds), threads))))
	}
	return append(facts, peers.NewFact("the checksum of the labels", checksum(d.Labels.Data, threads)))
}

// checksum covers every byte, and does not depend on the number of threads.
func checksum(data []byte, threads int) string {
	const blockBytes = 4 << 20
	sums := make([]uint32, (len(data)+blockBytes-1)/blockBytes)
	parallel.Ranges(parallel.Threads(threads), len(sums), 1, func(_, from, to int) {
		for block := from; block < to; block++ {
			sums[block] = crc32.ChecksumIEEE(data[block*blockBytes : min(len(data), (block+1)*blockBytes)])
		}
	})
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(hostmem.As[byte](sums)))
}

// spotSum is a checksum of some of a list's values, evenly spread, so it reads few pages of a mapped file.
func spotSum(length int, value func(i int) int32) string {
	const most = 1024
	spots := make([]int32, min(length, most))
	for i := range spots {
		spots[i] = value(i * length / len(spots))
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(hostmem.As[byte](spots)))
}
