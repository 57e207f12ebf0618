package agentworker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/dispatcher"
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
	// commandRecheck is how often a background command looks for room.
	commandRecheck = 2 * time.Second
	// Each turn that a person already has in the queue puts their next one back
	// by this much, and each that their channel has by half of it.
	queuePenalty = 10 * time.Second
	// passOverFor is how long a worker leaves a queued turn to the one that holds its workspace.
	passOverFor = 5 * time.Second
)

// mirror turns times round, since an index lists its newest first.
func mirror(t time.Time) time.Time { return time.UnixMilli(1<<43 - t.UnixMilli()) }

func queueName(session string, o owner) string { return session + " " + o.person }

func parseQueueName(name string) (session string, o owner) {
	session, o.person, _ = strings.Cut(name, " ")
	o.channel = wire.ChannelOf(session)
	return session, o
}

func (r *run) owner() owner {
	return owner{r.state.Turn.First.Request.From.ID, wire.ChannelOf(r.hold.Session)}
}

// getSlot lets the turn work here, or else parks it: for the worker that has
// its workspace, or in the queue. Reading the inbox never takes a slot, so a
// stop or a vote acts at once however busy the fleet is.
func (r *run) getSlot(ctx context.Context) error {
	t, o := r.state.Turn, r.owner()
	if disk := r.state.Disk; disk != "" && disk != r.Disk && t.Queued == nil && !r.Workspaces.Holds(r.workspaceID()) && r.Bus.HasRoom(ctx, disk, queueName(r.hold.Session, o)) {
		r.handTo, r.notBefore = disk, time.Now().Add(time.Second)
		return nil
	}
	if elsewhere, err := r.queuesElsewhere(ctx, o); err != nil {
		return err
	} else if elsewhere {
		r.passedOver.Store(r.hold.Session, time.Now().Add(passOverFor))
		return r.joinQueue(ctx, o)
	}
	if room := r.room(); !room.take(o) {
		if room == r.slots {
			return r.joinQueue(ctx, o)
		}
		r.notBefore = time.Now().Add(commandRecheck)
		return nil
	}
	r.slot = &o
	if t.Queued == nil {
		return nil
	}
	r.record(session.Event{Queued: &session.Queued{}})
	return r.Store.Unindex(ctx, queueIndex, queueName(r.hold.Session, o))
}

// queuesElsewhere is true of a queued turn whose next call needs a workspace that
// another worker holds. Room here would only send it back there, to the end of the line.
func (r *run) queuesElsewhere(ctx context.Context, o owner) (bool, error) {
	t := r.state.Turn
	if t.Queued == nil || t.Next() < 0 || !r.hasRoom(queueName(r.hold.Session, o)) {
		return false, nil
	}
	if tool, _ := r.parse(t.Calls[t.Next()]); !isAction(tool) && !r.needsCopy() {
		return false, nil
	}
	lease, err := r.Workspaces.Acquire(ctx, r.workspaceID())
	if errors.Is(err, workspace.ErrElsewhere) {
		return true, nil
	} else if err == nil {
		lease.Release()
	}
	return false, err
}

// room keeps background commands apart from turns. One may run for a day, and
// must not keep out the turn that would use it or stop it.
func (r *run) room() *slots {
	if r.state.Command() != nil {
		return r.commandSlots
	}
	return r.slots
}

func (r *run) giveSlotBack() {
	if r.slot != nil {
		r.room().give(*r.slot)
		r.slot = nil
	}
}

func (r *run) joinQueue(ctx context.Context, o owner) error {
	line, err := r.Store.List(ctx, queueIndex, 0, queueWindow)
	if err != nil {
		return err
	}
	name, was := queueName(r.hold.Session, o), r.state.Turn.Queued
	queued := session.Queued{Place: 1}
	if was != nil {
		queued.Rank = was.Rank
	} else {
		queued.Rank = rank(line, o)
	}
	for _, member := range line {
		if member.Name != name && !mirror(member.At).After(queued.Rank) {
			queued.Place++
		}
	}
	if was == nil || was.Place != queued.Place {
		r.record(session.Event{Queued: &queued})
	}
	// Far back in a long queue, the place need not be fresh.
	r.notBefore = time.Now().Add(min(2*time.Second+time.Duration(queued.Place)*200*time.Millisecond, 2*time.Minute))
	return r.Store.Index(ctx, queueIndex, storage.Member{Name: name, At: mirror(queued.Rank)})
}

// rank is when a new turn counts as having joined the line.
func rank(line []storage.Member, o owner) time.Time {
	at := time.Now().Truncate(time.Millisecond)
	for _, member := range line {
		if _, other := parseQueueName(member.Name); other.person == o.person {
			at = at.Add(queuePenalty)
		} else if other.channel == o.channel {
			at = at.Add(queuePenalty / 2)
		}
	}
	return at
}

// pullQueued starts queued turns whenever this worker has room for them.
func (w *Worker) pullQueued(ctx context.Context, runner *dispatcher.Runner) {
	ticker := time.NewTicker(pullEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-w.slots.freed:
			if !w.sawQueue.Load() { // the usual case, which must cost a turn nothing
				continue
			}
		}
		if w.slots.inUse() < w.slots.size {
			w.pullOnce(ctx, runner)
		}
	}
}

func (w *Worker) pullOnce(ctx context.Context, runner *dispatcher.Runner) {
	line, _ := w.Store.List(ctx, queueIndex, 0, queueWindow) // the sweeper reports a store that is away
	w.sawQueue.Store(len(line) > 0)
	for session, until := range w.passedOver.Range {
		if time.Now().After(until.(time.Time)) {
			w.passedOver.Delete(session)
		}
	}
	line = slices.DeleteFunc(line, func(member storage.Member) bool {
		session, _ := parseQueueName(member.Name)
		_, passed := w.passedOver.Load(session)
		return passed
	})
	sessions, owners := make([]string, len(line)), make([]owner, len(line))
	for i, member := range line {
		sessions[i], owners[i] = parseQueueName(member.Name)
	}
	for _, i := range w.slots.choose(owners) {
		// If it finds no room after all, it joins again with the same rank.
		if w.Store.Unindex(ctx, queueIndex, line[i].Name) == nil {
			runner.Start(sessions[i])
		}
	}
}

// hasRoom answers another worker that would hand a session over.
func (w *Worker) hasRoom(name string) bool {
	_, o := parseQueueName(name)
	return len(w.slots.choose([]owner{o})) == 1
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
