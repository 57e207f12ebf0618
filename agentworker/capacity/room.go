// Package capacity bounds the turns that a worker runs at once, and keeps the
// fleet's queue of those that found no room.
package capacity

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

const (
	// queueIndex lists the turns that found no room, in the whole fleet. It only
	// speeds things up: a queued session also falls due by itself.
	queueIndex = "queue"
	// queueWindow is how much of the queue anyone looks at.
	queueWindow = 1000
	pullEvery   = 250 * time.Millisecond
	// Each turn that a person already has in the queue puts their next one back
	// by this much, and each that their channel has by half of it.
	queuePenalty = 10 * time.Second
	// passOverFor is how long a worker leaves a queued turn to the one that holds its workspace.
	passOverFor = 5 * time.Second
)

// Ticket is a session's claim to room, in the name of whoever started its turn.
type Ticket struct{ Session, Person string }

// String is its name in the queue, and in a question to another worker.
func (t Ticket) String() string { return t.Session + " " + t.Person }

func parseTicket(name string) (t Ticket) {
	t.Session, t.Person, _ = strings.Cut(name, " ")
	return t
}

func (t Ticket) owner() owner { return owner{t.Person, wire.ChannelOf(t.Session)} }

// Room is what one worker has, and its view of the fleet's queue.
type Room struct {
	records storage.Records
	// A background command may run for a day, and must not keep out the turn that would use it or stop it.
	turns, commands *slots
	sawQueue        atomic.Bool
	passedOver      sync.Map // until when, by queued session
}

// NewRoom has space for size turns, and as many background commands.
func NewRoom(records storage.Records, size int) *Room {
	return &Room{records: records, turns: newSlots(size), commands: newSlots(size)}
}

// TakeTurn gives the function that frees the slot, or nil if there is none for the ticket.
func (r *Room) TakeTurn(t Ticket) (free func()) { return take(r.turns, t) }

// TakeCommand is TakeTurn for a background command.
func (r *Room) TakeCommand(t Ticket) (free func()) { return take(r.commands, t) }

func take(s *slots, t Ticket) (free func()) {
	o := t.owner()
	if !s.take(o) {
		return nil
	}
	return func() { s.give(o) }
}

// Running counts the turns that have a slot.
func (r *Room) Running() int { return r.turns.inUse() }

// Fits reports whether the turn whose ticket has that name would get a slot now.
func (r *Room) Fits(ticket string) bool {
	return len(r.turns.choose([]owner{parseTicket(ticket).owner()})) == 1
}

// mirror turns times round, since an index lists its newest first.
func mirror(t time.Time) time.Time { return time.UnixMilli(1<<43 - t.UnixMilli()) }

// Join puts a turn in the queue, or with its earlier rank keeps it there, and gives its place.
func (r *Room) Join(ctx context.Context, t Ticket, was *session.Queued) (queued session.Queued, err error) {
	line, err := r.records.List(ctx, queueIndex, 0, queueWindow)
	if err != nil {
		return queued, err
	}
	if queued.Place = 1; was != nil {
		queued.Rank = was.Rank
	} else {
		queued.Rank = rank(line, t.owner())
	}
	name := t.String()
	for _, member := range line {
		if member.Name != name && !mirror(member.At).After(queued.Rank) {
			queued.Place++
		}
	}
	return queued, r.records.Index(ctx, queueIndex, storage.Member{Name: name, At: mirror(queued.Rank)})
}

// Leave takes a turn out of the queue.
func (r *Room) Leave(ctx context.Context, t Ticket) error {
	return r.records.Unindex(ctx, queueIndex, t.String())
}

// PassOver leaves a queued turn to other workers for a while.
func (r *Room) PassOver(t Ticket) { r.passedOver.Store(t.Session, time.Now().Add(passOverFor)) }

// rank is when a new turn counts as having joined the line.
func rank(line []storage.Member, o owner) time.Time {
	at := time.Now().Truncate(time.Millisecond)
	for _, member := range line {
		if other := parseTicket(member.Name).owner(); other.person == o.person {
			at = at.Add(queuePenalty)
		} else if other.channel == o.channel {
			at = at.Add(queuePenalty / 2)
		}
	}
	return at
}

// Pull starts queued sessions whenever there is room for them, until ctx ends.
func (r *Room) Pull(ctx context.Context, start func(session string)) {
	ticker := time.NewTicker(pullEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-r.turns.freed:
			if !r.sawQueue.Load() { // the usual case, which must cost a turn nothing
				continue
			}
		}
		if r.turns.inUse() < r.turns.size {
			r.pullOnce(ctx, start)
		}
	}
}

func (r *Room) pullOnce(ctx context.Context, start func(session string)) {
	line, _ := r.records.List(ctx, queueIndex, 0, queueWindow) // the sweeper reports a store that is away
	r.sawQueue.Store(len(line) > 0)
	for id, until := range r.passedOver.Range {
		if time.Now().After(until.(time.Time)) {
			r.passedOver.Delete(id)
		}
	}
	var tickets []Ticket
	var owners []owner
	for _, member := range line {
		t := parseTicket(member.Name)
		if _, passed := r.passedOver.Load(t.Session); !passed {
			tickets, owners = append(tickets, t), append(owners, t.owner())
		}
	}
	for _, i := range r.turns.choose(owners) {
		// If it finds no room after all, it joins again with the same rank.
		if r.Leave(ctx, tickets[i]) == nil {
			start(tickets[i].Session)
		}
	}
}

// QueueDepth counts the turns in the whole fleet that wait for room.
func QueueDepth(ctx context.Context, records storage.Records) (depth int, err error) {
	for {
		page, err := records.List(ctx, queueIndex, depth, 10*queueWindow)
		if depth += len(page); err != nil || len(page) < 10*queueWindow {
			return depth, err
		}
	}
}
