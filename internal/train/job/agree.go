package job

import (
	"bytes"
	"context"
	"encoding/gob"
	"maps"
	"slices"

	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/train/settings"
)

// FactsOf has one for each setting.
func FactsOf(values settings.Values) (facts []peers.Fact) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		facts = append(facts, peers.NewFact("--"+name, values[name]))
	}
	return facts
}

// Agree fails on every machine unless all have the same facts. The purpose says, in a message, what one is waited for.
func (j *Job) Agree(ctx context.Context, purpose string, facts ...peers.Fact) error {
	return j.Meeting.Agree(ctx, purpose, facts)
}

// FromFirstMachine gives every machine the result of a call that only the first one makes. Its error ends the job.
func FromFirstMachine[T any](ctx context.Context, j *Job, get func() (T, error)) (T, error) {
	return Broadcast(ctx, j.Meeting, get)
}

// Broadcast is FromFirstMachine before the job's devices are open.
func Broadcast[T any](ctx context.Context, m Meeting, get func() (T, error)) (value T, err error) {
	var encoded bytes.Buffer
	if m.Node == 0 {
		value, err = get()
		if err != nil || m.Nodes == 1 {
			return value, err
		}
		if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
			return value, err
		}
	}
	received, err := m.Broadcast(ctx, "to prepare the run", encoded.Bytes())
	if err == nil && m.Node != 0 {
		err = gob.NewDecoder(bytes.NewReader(received)).Decode(&value)
	}
	return value, err
}

// FromEveryMachine returns each machine's value, in order. The purpose is as for Agree.
func FromEveryMachine[T any](ctx context.Context, j *Job, purpose string, own T) ([]T, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(own); err != nil {
		return nil, err
	}
	received, err := j.Meeting.Gather(ctx, purpose, encoded.Bytes())
	values := make([]T, len(received))
	for i := 0; i < len(received) && err == nil; i++ {
		err = gob.NewDecoder(bytes.NewReader(received[i])).Decode(&values[i])
	}
	return values, err
}
