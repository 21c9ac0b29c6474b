package load

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dist/peers"
)

// check refuses data that cannot be trained on, or that differs from another machine's.
func (d *Data) check(ctx context.Context, form string) error {
	s := d.job.Settings()
	if !d.TargetHasNeighbours() && !s.SelfConnection {
		return fmt.Errorf("no relation leads to %s, so the model could learn nothing about it; check --target_type and --add_reverse",
			d.TargetType().Name)
	}
	if d.job.Machines() == 1 {
		return nil
	}
	d.job.Log.Infof("Node %d of %d, with %s: %s.", d.job.Machine(), d.job.Machines(), form, d.describeShare())
	return d.job.Agree(ctx, "to open the data", slices.Concat(d.identity, d.facts())...)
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
	for i, seeds := range [][]int32{d.Train, d.Validation} {
		name := []string{"the training set", "the validation set"}[i]
		ids := spotSum(len(seeds), func(i int) int32 { return seeds[i] })
		labels := spotSum(len(seeds), func(i int) int32 { return d.Labels.Of(seeds[i]) })
		facts = append(facts, peers.NewFact(name, fmt.Sprintf("%d seeds, sum %s, labels' sum %s", len(seeds), ids, labels)))
	}
	return facts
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
