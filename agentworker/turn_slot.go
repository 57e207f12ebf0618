package agentworker

import (
	"context"
	"errors"
	"time"

	"github.com/wilco/wilco/agentworker/capacity"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/workspace"
)

// commandRecheck is how often a background command looks for room.
const commandRecheck = 2 * time.Second

func (r *run) ticket() capacity.Ticket {
	return capacity.Ticket{Session: r.hold.Session, Person: r.state.Turn.First.Request.From.ID}
}

// getSlot lets the turn work here, or else parks it: for the worker that has
// its workspace, or in the queue. Reading the inbox never takes a slot, so a
// stop or a vote acts at once however busy the fleet is.
func (r *run) getSlot(ctx context.Context) error {
	t, ticket := r.state.Turn, r.ticket()
	if t.Queued == nil && r.lastDiskHasRoom(ctx, ticket) {
		r.handTo, r.notBefore = r.state.Disk, time.Now().Add(time.Second)
		return nil
	}
	if elsewhere, err := r.queuesElsewhere(ctx); err != nil {
		return err
	} else if elsewhere {
		r.room.PassOver(ticket)
		return r.joinQueue(ctx)
	}
	if r.state.Command() == nil {
		if r.freeSlot = r.room.TakeTurn(ticket); r.freeSlot == nil {
			return r.joinQueue(ctx)
		}
	} else if r.freeSlot = r.room.TakeCommand(ticket); r.freeSlot == nil {
		r.notBefore = time.Now().Add(commandRecheck)
		return nil
	}
	if t.Queued == nil {
		return nil
	}
	r.record(session.Event{Queued: &session.Queued{}})
	return r.room.Leave(ctx, ticket)
}

// lastDiskHasRoom is true if the session left its workspace with another worker, which could take it now.
func (r *run) lastDiskHasRoom(ctx context.Context, ticket capacity.Ticket) bool {
	disk := r.state.Disk
	return disk != "" && disk != r.Disk && !r.Workspaces.Holds(r.workspaceID()) && r.Bus.HasRoom(ctx, disk, ticket.String())
}

// queuesElsewhere is true of a queued turn whose next call needs a workspace that
// another worker holds. Room here would only send it back there, to the end of the line.
func (r *run) queuesElsewhere(ctx context.Context) (bool, error) {
	t := r.state.Turn
	if t.Queued == nil || t.Next() < 0 || !r.room.Fits(r.ticket().String()) {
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

func (r *run) joinQueue(ctx context.Context) error {
	was := r.state.Turn.Queued
	queued, err := r.room.Join(ctx, r.ticket(), was)
	if err != nil {
		return err
	}
	if was == nil || was.Place != queued.Place {
		r.record(session.Event{Queued: &queued})
	}
	// Far back in a long queue, the place need not be fresh.
	r.notBefore = time.Now().Add(min(2*time.Second+time.Duration(queued.Place)*200*time.Millisecond, 2*time.Minute))
	return nil
}

func (r *run) giveSlotBack() {
	if r.freeSlot != nil {
		r.freeSlot()
		r.freeSlot = nil
	}
}
