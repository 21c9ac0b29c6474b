package doctor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/dist"
	"github.com/rgat/rgat/internal/dist/nccl"
	"github.com/rgat/rgat/internal/dist/peers"
)

// ncclPatience is ample for NCCL to find the links of eight GPUs.
const ncclPatience = time.Minute

// checkNCCL sums and exchanges values over all the GPUs. A single GPU trains without NCCL, so it may lack it.
func checkNCCL(ctx context.Context, count int, patience time.Duration, out io.Writer) []Check {
	version, err := nccl.Load()
	if err != nil && count == 1 {
		return nil
	}
	if err != nil {
		return []Check{newCheck("NCCL", "loading", err)}
	}
	fmt.Fprintf(out, "\nChecking NCCL %s on %d GPUs\n", version, count)
	job, began := peers.Alone(patience), time.Now()
	// The job's own timeout has the better message, so it comes first. It cannot end a call that is stuck.
	err = awaitAtMost(ctx, patience+patience/8, func() error { return job.Leave(runCollectives(ctx, job, count)) })
	if err != nil {
		err = fmt.Errorf("%w; run this again with NCCL_DEBUG=INFO", err)
	}
	check := newCheck("NCCL", "collectives", err)
	check.Seconds = time.Since(began).Seconds()
	check.write(out)
	return []Check{check}
}

func runCollectives(ctx context.Context, job peers.Group, count int) (err error) {
	gpus := make([]device.Device, count)
	for i := range gpus {
		gpus[i], err = cuda.Open(i, "fp32")
		if err != nil {
			return err
		}
		defer gpus[i].Close()
	}
	world := dist.NewWorld(job)
	defer world.Close()
	connect := world.Connect
	if count == 1 {
		connect = world.Rails // which uses the library even for one rank
	}
	ranks, err := connect(ctx, gpus)
	if err != nil {
		return err
	}
	var running errgroup.Group
	for i, rank := range ranks {
		running.Go(func() error {
			err := checkRank(gpus[i], rank)
			if err != nil {
				job.Fail(err)
			}
			return err
		})
	}
	return running.Wait()
}

// checkRank starts with a piece for each rank, exchanges the pieces, and sums what has arrived.
func checkRank(gpu device.Device, rank dist.Communicator) error {
	piece := min(1<<16, 1<<22/rank.Size())
	q, err := gpu.NewQueue()
	if err != nil {
		return err
	}
	defer q.Close()
	arena := device.NewArena(gpu, q, device.Local)
	defer arena.Close()

	// Small whole numbers keep the sums of thousands of ranks exact.
	pattern := func(i, sender int) int { return (i + 37*sender) % 953 }
	size, addressees := rank.Size(), 0
	for peer := range size {
		addressees += peer % 64
	}
	values, want := make([]float32, size*piece), make([]float32, size*piece)
	leaving, arrived := arena.Alloc(4*len(values)), arena.Alloc(4*len(values))
	var send, receive []device.Buffer
	for peer := range size {
		from, to := 4*peer*piece, 4*(peer+1)*piece
		send, receive = append(send, leaving.Slice(from, to)), append(receive, arrived.Slice(from, to))
		for i := range piece {
			values[peer*piece+i] = float32(pattern(i, rank.Rank()) + peer%64)
			want[peer*piece+i] = float32(size*pattern(i, peer) + addressees)
		}
	}
	q.Fail(device.Upload(gpu, q, leaving, values))
	q.Fail(rank.AllToAll(q, receive, send))
	q.Fail(rank.AllReduce(q, arrived))
	if err := device.Download(gpu, q, values, arrived); err != nil || slices.Equal(values, want) {
		return err
	}
	return fmt.Errorf("%s has received wrong values", gpu.Info().Name)
}
