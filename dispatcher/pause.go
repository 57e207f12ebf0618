package dispatcher

import (
	"context"
	"slices"
	"time"

	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
)

const pauseKey = "pause"

// Pause is the switch that halts every side effect, in all threads.
type Pause struct {
	On bool        `json:"on"`
	By wire.Person `json:"by"`
	// Requests are the latest that moved the switch. One that is delivered
	// again must not undo a later one.
	Requests []string `json:"requests"`
}

const pauseMemory = 32

// ReadPause gives the switch as the store has it now.
func ReadPause(ctx context.Context, records storage.Records) (Pause, error) {
	pause, _, err := ReadRecord[Pause](ctx, records, pauseKey)
	return pause, err
}

func (d *Dispatcher) setPause(ctx context.Context, req wire.Request, role gate.Role) error {
	if role < gate.Admin {
		return d.refuse(ctx, req, "Only an admin may pause or resume Wilco. To end the work in one thread, use stop.")
	}
	pause, version, err := ReadRecord[Pause](ctx, d.Store, pauseKey)
	if err != nil {
		return err
	}
	if !slices.Contains(pause.Requests, req.ID) {
		if err := d.auditPolicy(ctx, req, string(req.Command.Name)); err != nil {
			return err
		}
		pause = Pause{On: is(req, wire.Pause), By: req.From, Requests: append(pause.Requests[max(0, len(pause.Requests)-pauseMemory):], req.ID)}
		if err := writeRecord(ctx, d.Store, pauseKey, version, pause, 0); err != nil {
			return err
		}
	}
	text := "Resumed. Calls that were waiting for it go ahead."
	if pause.On {
		text = "Paused, in every thread. Running commands are killed, and anything that could change something waits until an admin types /wilco resume. Reading and answering go on."
	}
	return d.tell(ctx, req, wire.Private{Text: text})
}

// auditPolicy records a change of policy. Call it before making the change.
func (d *Dispatcher) auditPolicy(ctx context.Context, req wire.Request, change string) error {
	return d.Trail.Append(ctx, audit.Record{
		At: time.Now(), Kind: audit.Policy, Channel: req.Thread.ChannelKey(),
		Actor: req.From.ID, ActorName: req.From.Name, Outcome: change,
	})
}
