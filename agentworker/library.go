package agentworker

import (
	"context"
	"time"

	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
)

// switchExtension turns an extension on or off in every thread, from its next
// step. The caller checks the name and the sender's role. It fails only if a
// server is away.
func (r *run) switchExtension(ctx context.Context, req wire.Request, name string, on bool) error {
	outcome := "extension-off"
	if on {
		outcome = "extension-on"
	}
	return r.changeLibrary(ctx, req, outcome, name, func(record *library.Record) { record.Switch(name, on) })
}

// requestReload has every worker read its folders again, once for by.ID. It uses
// only the ID, From and Thread of by, and the caller checks the role.
func (r *run) requestReload(ctx context.Context, by wire.Request) error {
	return r.changeLibrary(ctx, by, "reload", "", func(record *library.Record) { record.Generation++ })
}

func (r *run) changeLibrary(ctx context.Context, req wire.Request, outcome, detail string, edit func(*library.Record)) error {
	r.knowsCatalog = false
	audited := false
	return library.Change(ctx, r.Store, req.ID+" "+outcome+" "+detail, func(record *library.Record) error {
		if edit(record); audited {
			return nil
		}
		audited = true
		return r.auditAtOnce(ctx, req, outcome, detail)
	})
}

// auditAtOnce is for a change that is not in the session's log.
func (r *run) auditAtOnce(ctx context.Context, req wire.Request, outcome, detail string) error {
	return r.Trail.Append(ctx, audit.Record{
		At: time.Now(), Kind: audit.Policy, Session: r.hold.Session, Channel: req.Thread.ChannelKey(),
		Actor: req.From.ID, ActorName: req.From.Name, Outcome: outcome, Detail: detail,
	})
}
