package partition

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/atomicfile"
)

// Line joins the processes of a team. All make the same calls in the same order; the purpose says what one is waited for.
type Line interface {
	Gather(ctx context.Context, purpose string, value []byte) ([][]byte, error)
	Broadcast(ctx context.Context, purpose string, value []byte) ([]byte, error)
}

// Team is one process's place among those that partition a graph together. Each reads the same data set,
// and writes the parts whose numbers equal its own, modulo the number of processes.
type Team struct {
	Line
	Process, Processes int
}

// alone is the line of a team of one.
type alone struct{}

func (alone) Gather(_ context.Context, _ string, value []byte) ([][]byte, error) {
	return [][]byte{value}, nil
}

func (alone) Broadcast(_ context.Context, _ string, value []byte) ([]byte, error) { return value, nil }

func fromEach[T any](ctx context.Context, team *Team, purpose string, own T) ([]T, error) {
	encoded, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	received, err := team.Gather(ctx, purpose, encoded)
	values := make([]T, len(received))
	for i := 0; i < len(received) && err == nil; i++ {
		err = json.Unmarshal(received[i], &values[i])
	}
	return values, err
}

func (t *Team) sum(ctx context.Context, purpose string, own int) (total int, err error) {
	all, err := fromEach(ctx, t, purpose, own)
	for _, count := range all {
		total += count
	}
	return total, err
}

// collect gives the first process the bytes of all, one's after another's.
func (t *Team) collect(ctx context.Context, purpose string, own []byte) ([]byte, error) {
	pieceBytes := min(1<<21, 1<<26/t.Processes)
	all := make([][]byte, t.Processes)
	for more := true; more; {
		piece := own[:min(pieceBytes, len(own))]
		own, more = own[len(piece):], false
		pieces, err := t.Gather(ctx, purpose, piece)
		if err != nil {
			return nil, err
		}
		for process, piece := range pieces {
			more = more || len(piece) == pieceBytes
			if t.Process == 0 {
				all[process] = append(all[process], piece...)
			}
		}
	}
	return slices.Concat(all...), nil
}

func (t *Team) wait(ctx context.Context, purpose string) error {
	_, err := t.Gather(ctx, purpose, nil)
	return err
}

// agree fails on every process unless all have the same value of something.
func (t *Team) agree(ctx context.Context, purpose, what string, own any) error {
	values, err := fromEach(ctx, t, purpose, fmt.Sprintf("%+v", own))
	if other := slices.IndexFunc(values, func(value string) bool { return value != values[0] }); err == nil && other > 0 {
		return fmt.Errorf("node %d has other %s than node 0; every node needs the same flags and an equal copy of the data set",
			other, what)
	}
	return err
}

func (t *Team) ownParts(parts int) (own []int) {
	for part := t.Process; part < parts; part += t.Processes {
		own = append(own, part)
	}
	return own
}

// findKeeper returns the first of the processes that write into the same folder as this one. That one
// alone locks it, writes the common files and publishes. Paths cannot tell which share a folder, as hosts
// may mount the same one under other names or their own under the same; so each leaves a mark and looks for the others'.
func (t *Team) findKeeper(ctx context.Context, folder string) (int, error) {
	if t.Processes == 1 {
		return 0, nil
	}
	mark := ".process-" + rand.Text()
	if err := atomicfile.WriteFile(filepath.Join(folder, mark), nil); err != nil {
		return 0, fmt.Errorf("--dst_path: %w", err)
	}
	defer os.Remove(filepath.Join(folder, mark))
	marks, err := fromEach(ctx, t, "to open its folder", mark)
	if err != nil {
		return 0, err
	}
	keeper := slices.IndexFunc(marks, func(other string) bool { return other == mark || atomicfile.Exists(filepath.Join(folder, other)) })
	return keeper, t.wait(ctx, "to find who shares its folder")
}
