package dispatcher

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
)

const (
	alertsPrefix = "alerts:"
	// openedFor outlasts the yearly schedule's gap between firings.
	openedFor = 400 * 24 * time.Hour
)

// LookUp asks a platform who someone is now, for a request that they did not just
// make. It gives no ID for one who is gone. With fresh, no right comes from a cache.
type LookUp func(ctx context.Context, id, team string, fresh bool) (wire.Person, error)

// AlertGroup names the session that gathers one webhook's related alerts.
func AlertGroup(req wire.Request, group string) string {
	return alertsPrefix + req.From.ID + ":" + req.Thread.ChannelKey() + ":" + group
}

// IsAlertGroup tells such a session from a conversation.
func IsAlertGroup(session string) bool { return strings.HasPrefix(session, alertsPrefix) }

// admitTriggered takes a webhook's delivery to its group, and a request whose
// thread has been opened to that thread.
func (d *Dispatcher) admitTriggered(ctx context.Context, req wire.Request, role gate.Role) error {
	input := Input{Request: &req, Role: role}
	if alert := req.Trigger.Alert; alert != nil && req.Thread.ID == "" {
		return d.enqueue(ctx, AlertGroup(req, alert.Group), req.ID, input)
	}
	if role == gate.Nobody { // lost while the thread was being opened
		notice := wire.Notice{Problem: true, Text: "This did not run, because " + req.From.Name + " may no longer use Wilco."}
		input = Input{Relay: &wire.Post{Thread: req.Thread, Notice: &notice}}
	} else if req.Trigger.Alert == nil {
		if err := d.noteThread(ctx, firingsOf(req), req); err != nil {
			return err
		}
	}
	if err := d.enqueue(ctx, req.Thread.Session(), req.ID, input); err != nil {
		return err
	}
	return unlessBeaten(writeRecord(ctx, d.Store, openedKey(req.ID), 0, req.Thread, openedFor))
}

func (d *Dispatcher) auditChange(ctx context.Context, req wire.Request) error {
	return d.Trail.Append(ctx, audit.Record{
		At: req.At, Kind: audit.Policy, Actor: req.From.ID, ActorName: req.From.Name, Outcome: string(req.Command.Name), Detail: req.Command.Args,
	})
}

func (d *Dispatcher) auditRefusedAlert(ctx context.Context, req wire.Request) error {
	record := audit.Record{
		At: req.At, Kind: audit.RefusedAlert, Channel: req.Thread.ChannelKey(), Actor: req.From.ID, ActorName: req.From.Name,
		Outcome: strings.TrimPrefix(string(req.Command.Name), "alert-"), Detail: req.Command.Args,
	}
	if req.Thread.ID != "" {
		record.Session = req.Thread.Session()
	}
	return d.Trail.Append(ctx, record)
}

func openedKey(request string) string { return "opened:" + request }

// Opener starts threads for requests that have a Trigger.
type Opener struct {
	Store storage.Store
	Bus   *Bus
}

func openingOf(request string) string { return "opening:" + request }

// Open has a bot start a thread and make the request there, once for each request id.
func (o Opener) Open(ctx context.Context, req wire.Request) error {
	return Enqueue(ctx, o.Store, o.Bus, openingOf(req.ID), req.ID, Input{Relay: &wire.Post{Thread: req.Thread, Open: &req}})
}

// Opened gives the thread of a request that was given to Open. If it has no ID
// and none is pending, the platform has refused it for good.
func (o Opener) Opened(ctx context.Context, request string) (thread wire.Thread, pending bool, err error) {
	if thread, _, err = ReadRecord[wire.Thread](ctx, o.Store, openedKey(request)); err != nil || thread.ID != "" {
		return thread, false, err
	}
	// In the order in which the request travels, so that it cannot slip past.
	if opening, err := o.Store.Thread(ctx, openingOf(request)); err != nil || opening.Busy {
		return thread, true, err
	}
	for waiting, err := range o.Bus.Waiting(ctx) {
		if err != nil || bytes.Contains(waiting.Data, []byte(request)) {
			return thread, true, err
		}
	}
	thread, _, err = ReadRecord[wire.Thread](ctx, o.Store, openedKey(request))
	return thread, false, err
}

func deafKey(thread wire.Thread) string { return "deaf:" + thread.Session() }

// MarkDeaf records that a thread has refused a digest of alerts.
func MarkDeaf(ctx context.Context, records storage.Records, thread wire.Thread) error {
	return unlessBeaten(writeRecord(ctx, records, deafKey(thread), 0, true, openedFor))
}

// IsDeaf reports whether MarkDeaf has been given a thread.
func IsDeaf(ctx context.Context, records storage.Records, thread wire.Thread) (bool, error) {
	deaf, _, err := ReadRecord[bool](ctx, records, deafKey(thread))
	return deaf, err
}
