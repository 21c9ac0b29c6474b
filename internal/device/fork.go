package device

// Forker is a Synchronous queue whose operations are often too short for all its threads. It runs several sequences of them side by side.
type Forker interface {
	// Threads says how much work is worth holding at once. It is 1 where a fork would not pay.
	Threads() int
	// Fork calls work for each branch, on any goroutine, and returns when all have ended. A branch gives work only to
	// its own queue. None reads or writes what another writes, but for so many sums, to which they add in turns.
	Fork(branches, sums int, work func(branch int, q Branch))
}

// Branch is the queue of one call in a Fork. It cannot fork again.
type Branch interface {
	Queue
	// TakeTurn holds the products and attention operations that write to a sum's memory until so many turns at it have ended.
	// Those must all be of earlier branches.
	TakeTurn(sum, turn int, memory Buffer)
	// EndTurn follows the branch's last addition to that sum.
	EndTurn(sum int)
}
