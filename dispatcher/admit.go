package dispatcher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// admit decides where a request goes. It is safe to repeat, because an inbox
// remembers the id of everything that it was ever given.
func (d *Dispatcher) admit(ctx context.Context, req wire.Request) error {
	if req.From.Standing == wire.Bot {
		return nil
	}
	session := req.Thread.Session()
	if req.Press != nil {
		routed, _, err := ReadRecord[string](ctx, d.Store, routeKey(req.Press.Target))
		if err != nil {
			return err
		}
		session = cmp.Or(routed, session)
	}
	if req.Ambient || req.Press != nil {
		if joined, err := d.Store.Exists(ctx, session); err != nil {
			return err
		} else if !joined && req.Ambient {
			return nil
		} else if !joined {
			return d.refuse(ctx, req, "I have no record of this thread, so that button does nothing. Ask again in a new message.")
		}
	}
	if is(req, wire.Claim) {
		return d.claim(ctx, req)
	}
	people, err := d.Directory.People(ctx)
	if err != nil {
		return err
	}
	role := RoleOf(people, req.From)
	switch {
	case req.Trigger != nil:
		return d.admitTriggered(ctx, req, role)
	case is(req, wire.TokenChanged, wire.PluginChanged):
		return d.auditChange(ctx, req)
	case is(req, wire.AlertDelayed, wire.AlertDropped):
		return d.auditRefusedAlert(ctx, req)
	case req.Press != nil && role != gate.Nobody && (req.Press.Action == wire.RunPlan || req.Press.Action == wire.EditPlan): // which start a turn
		if err := d.noteThread(ctx, threadsOf(req), req); err != nil {
			return err
		}
	case req.Press != nil:
		// The session judges every press, so that refusals are on its record.
	case role == gate.Nobody && req.Ambient:
		return nil
	case is(req, wire.Help) && (role == gate.Nobody || req.Thread.ID == ""):
		return d.help(ctx, req)
	case role == gate.Nobody:
		return d.refuse(ctx, req, noRights(people, req.From))
	case is(req, wire.Console):
		return d.invite(ctx, req)
	case req.ReplyTo == wire.ViaConsole: // looking at a thread does not make it one's latest
	case is(req, wire.Pause, wire.Resume):
		return d.setPause(ctx, req, role)
	case req.Thread.ID == "":
		return d.admitOutsideThread(ctx, req, role)
	case req.Thread.Platform != wire.Web: // which has no requests outside a thread
		if cancelled, err := d.enterThread(ctx, req); err != nil {
			return err
		} else if cancelled {
			notice := wire.Post{Thread: req.Thread, At: time.Now(), Notice: &wire.Notice{Text: req.From.Name + " stopped this before it started."}}
			return d.enqueue(ctx, session, req.ID, Input{Relay: &notice})
		}
	}
	return d.enqueue(ctx, session, req.ID, Input{Request: &req, Role: role})
}

// deskOf is the session for what is said to one person outside any thread of
// Wilco's. Keeping that apart means a refusal never makes Wilco join a thread.
func deskOf(p wire.Person) string { return "desk:" + p.ID }

func is(req wire.Request, names ...wire.CommandName) bool {
	return req.Command != nil && slices.Contains(names, req.Command.Name)
}

func noRights(people gate.People, p wire.Person) string {
	if people.Empty() {
		return "Nobody may use Wilco here yet. Whoever runs the server can type /wilco claim CODE, with the code that it printed at start-up."
	}
	return fmt.Sprintf("You may not use Wilco here. Ask an admin to add %q under people: in wilco.yaml.", p.ID)
}

func (d *Dispatcher) help(ctx context.Context, req wire.Request) (err error) {
	help := wire.Private{Help: true}
	if d.CommandsOff != nil {
		if help.Off, err = d.CommandsOff(ctx, d.Store); err != nil {
			return err
		}
	}
	return d.tell(ctx, req, help)
}

func (d *Dispatcher) invite(ctx context.Context, req wire.Request) error {
	if req.Thread.Platform == wire.Web {
		return d.tell(ctx, req, wire.Private{Text: "The operator opens the console from the web chat's side bar. Everyone else types /wilco console in Slack or Discord."})
	}
	return d.tell(ctx, req, wire.Private{Invite: true, Text: "A link to the console works once, within 10 minutes. Share it with nobody: it signs in as you."})
}

func (d *Dispatcher) refuse(ctx context.Context, req wire.Request, text string) error {
	return d.tell(ctx, req, wire.Private{Text: text, Problem: true})
}

func (d *Dispatcher) tell(ctx context.Context, req wire.Request, private wire.Private) error {
	return d.relay(ctx, req, wire.Post{Private: private.Answering(req)})
}

func (d *Dispatcher) relay(ctx context.Context, req wire.Request, post wire.Post) error {
	post.Thread, post.At = req.Thread, time.Now()
	session := deskOf(req.From)
	if req.Thread.Platform == wire.Web { // which shows only the thread's own log
		session = req.Thread.Session()
	}
	return d.enqueue(ctx, session, req.ID, Input{Relay: &post})
}

func (d *Dispatcher) enqueue(ctx context.Context, session, key string, input Input) error {
	return Enqueue(ctx, d.Store, d.Bus, session, key, input)
}
