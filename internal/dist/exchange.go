package dist

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rgat/rgat/internal/device"
)

// Exchange is one queue's way to the graph and features of other machines. It asks the ranks that have
// its own index on their machines, and answers theirs, so its traffic stays on one rail of the network.
// Every rank of a rail must use its exchanges for the same things in the same order, from one goroutine at a time.
type Exchange struct {
	rail    Communicator
	owners  Owners
	router  device.Router
	threads int
	device  device.Device
	queue   device.Queue
	// The arenas hold what is in transit, from one question to the next.
	local, pinned *device.Arena
	receive, send []device.Buffer
	copies        []device.ListCopy
	owned         []device.Owned
	asked         device.Asked
	waited        time.Duration
}

// NewExchange returns an exchange whose work is ordered on a queue.
func NewExchange(rail Communicator, owners Owners, d device.Device, queue device.Queue, threads int) *Exchange {
	x := &Exchange{
		rail: rail, owners: owners, router: queue.Capabilities().Router, threads: threads, device: d, queue: queue,
		local: device.NewArena(d, queue, device.Local), pinned: device.NewArena(d, queue, device.Pinned),
	}
	if x.router == nil {
		x.router = &hostRouter{queue: queue, owners: owners.ByType, threads: threads}
	}
	return x
}

// Close frees the exchange's memory, before its queue is closed.
func (x *Exchange) Close() {
	_ = x.queue.Sync() // its error is sticky, and the loader's to report
	x.local.Close()
	x.pinned.Close()
}

// Least returns the least count of any rank of the rail.
func (x *Exchange) Least(count int) (int, error) {
	if err := x.begin(); err != nil {
		return 0, err
	}
	one := func(int) int { return 1 }
	counts, err := x.move(one, one, func(_ int, into []int32) { into[0] = int32(count) })
	for _, ofMachine := range counts {
		for _, theirs := range ofMachine {
			count = min(count, int(theirs))
		}
	}
	return count, err
}

// Swap implements device.Rail.
func (x *Exchange) Swap(receive, send []device.Buffer) error {
	defer x.waitedSince(time.Now())
	return x.rail.AllToAll(x.queue, receive, send)
}

// sync waits for the queue, whose collectives may wait for the other ranks.
func (x *Exchange) sync() error {
	defer x.waitedSince(time.Now())
	return x.queue.Sync()
}

func (x *Exchange) waitedSince(began time.Time) { x.waited += time.Since(began) }

// Waited returns the time since the last call that depended on the other ranks. A nil exchange has none.
func (x *Exchange) Waited() (waited time.Duration) {
	if x != nil {
		waited, x.waited = x.waited, 0
	}
	return waited
}

var errNotOurs = errors.New("another node asked for rows that this node does not own: their parts come from different partitionings; " +
	"copy all parts from one run of rgat partition")

// Ask implements device.Rail, in two collectives: of the lists' lengths, and of their ids. Only the lengths reach the host.
func (x *Exchange) Ask(lists []device.Ints, notes []int32) (*device.Asked, error) {
	x.local.Reset()
	x.pinned.Reset() // every use of it has been waited for
	a, ids := &x.asked, 0
	a.Machines, a.Places, x.owned = x.rail.Size(), a.Places[:0], x.owned[:0]
	for l, list := range lists {
		a.Places, ids = append(a.Places, x.local.Ints(list.Len)), ids+list.Len
		x.addOwned(l, list, a.Places[l])
	}
	if ids > math.MaxInt32 {
		return nil, fmt.Errorf("one exchange would ask for %d nodes; lower --seeds_per_call or the batch size", ids)
	}
	starts, sorted := x.local.Ints(a.Machines*len(lists)+1), x.local.Ints(ids)
	x.router.Route(x.owned, starts, sorted)
	if err := x.swapLengths(starts, notes); err != nil {
		return nil, err
	}
	a.IDs, a.Rows = x.local.Ints(a.Received.Total()), x.local.Ints(a.Received.Total())
	x.receive, x.send = a.Received.AppendShares(x.receive[:0], a.IDs), a.Sent.AppendShares(x.send[:0], sorted)
	if err := x.Swap(x.receive, x.send); err != nil {
		return nil, err
	}
	return a, x.findAskedRows()
}

func (x *Exchange) addOwned(list int, ids, found device.Ints) {
	owned := device.Owned{IDs: ids, Found: found}
	if onDevice := x.owners.onDevice[x.device]; onDevice != nil {
		owned.Ownership = &onDevice[list%len(onDevice)]
	}
	x.owned = append(x.owned, owned)
}

// swapLengths sends each machine the starts of its lists, and the notes, and waits for those of the others.
func (x *Exchange) swapLengths(starts device.Ints, notes []int32) error {
	a := &x.asked
	lists := len(a.Places)
	each := lists + 1 + len(notes)
	staged, err := x.hostInts(len(notes))
	if err != nil {
		return err
	}
	copy(staged.Values(), notes)
	theirs, ownNotes := x.local.Ints(a.Machines*each), x.onDevice(staged)
	x.receive, x.send, x.copies = x.receive[:0], x.send[:0], x.copies[:0]
	for m := range a.Machines {
		message := starts.Slice(m*lists, (m+1)*lists+1)
		if len(notes) > 0 {
			joined := x.local.Ints(each)
			x.copies = append(x.copies,
				device.ListCopy{To: joined.Slice(0, lists+1), From: message}, device.ListCopy{To: joined.Slice(lists+1, each), From: ownNotes})
			message = joined
		}
		x.receive, x.send = append(x.receive, theirs.Slice(m*each, (m+1)*each).Buffer()), append(x.send, message.Buffer())
	}
	device.CopyLists(x.queue, x.copies)
	if err := x.Swap(x.receive, x.send); err != nil {
		return err
	}
	starts, theirs = x.toHost(starts), x.toHost(theirs)
	if err := x.sync(); err != nil {
		return err
	}
	sent, received := starts.Values(), theirs.Values()
	a.Sent.Lay(a.Machines, lists, func(m, l int) int { return int(sent[m*lists+l+1] - sent[m*lists+l]) })
	a.Received.Lay(a.Machines, lists, func(m, l int) int { return int(received[m*each+l+1] - received[m*each+l]) })
	a.Notes = a.Notes[:0]
	for m := range a.Machines {
		a.Notes = append(a.Notes, received[m*each+lists+1:][:len(notes)])
	}
	return nil
}

// findAskedRows waits, so that no row is read for an id that this machine lacks.
func (x *Exchange) findAskedRows() error {
	a := &x.asked
	foreign, err := x.hostInts(1)
	if err != nil {
		return err
	}
	foreign.Values()[0] = 0
	x.owned = x.owned[:0]
	for m := range a.Machines {
		for l := range a.Places {
			x.addOwned(l, a.IDs.Slice(a.Received.Span(m, l)), a.Rows.Slice(a.Received.Span(m, l)))
		}
	}
	x.router.FindRows(x.owned, foreign)
	if err := x.sync(); err != nil {
		return err
	}
	if foreign.Values()[0] != 0 {
		return errNotOurs
	}
	return nil
}

// begin waits for the last exchange, and takes back its memory.
func (x *Exchange) begin() error {
	x.local.Reset()
	x.pinned.Reset()
	return x.sync()
}

// hostInts returns a list that the host may write and the queue may transfer.
func (x *Exchange) hostInts(n int) (device.Ints, error) {
	list := x.pinned.Ints(n)
	if list.Ptr == nil {
		return list, x.queue.Sync()
	}
	return list, nil
}

// onDevice returns a list from hostInts in the device's memory.
func (x *Exchange) onDevice(list device.Ints) device.Ints {
	return x.local.Mirror(list.Buffer()).Ints()
}

// toHost returns a device's list where the host can read it, once the queue has done its work.
func (x *Exchange) toHost(list device.Ints) device.Ints { return x.pinned.Mirror(list.Buffer()).Ints() }
