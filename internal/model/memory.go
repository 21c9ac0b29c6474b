package model

// Memory is the bytes that a model's passes work in, beside its parameters.
type Memory struct{ Activations, Terms int }

// Need returns the memory that would have served every pass so far.
func (m *Model) Need() Memory { return Memory{m.arena.Need(), m.termArena.Need()} }

// Reserve allocates the memory of later passes on a GPU. The results of the last pass are lost.
func (m *Model) Reserve(memory Memory) {
	m.arena.Reserve(memory.Activations)
	m.termArena.Reserve(memory.Terms)
}
