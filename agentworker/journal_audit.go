package agentworker

import (
	"context"
	"time"

	"github.com/wilco/wilco/agentworker/auditing"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
)

// auditEvent comes before an event is folded. Its records are committed with it,
// so nothing happens off the record.
func (r *run) auditEvent(e session.Event) {
	for _, record := range auditing.RecordsOf(&r.state, e) {
		if d := e.Decided; d != nil {
			if r.state.Mode != "" || d.Mode != r.settings().Mode {
				record.Outcome = audit.ThreadMode
			}
			if r.bench != nil {
				record.Workspace = r.bench.Dir
			}
		}
		r.audit(record)
	}
}

func (r *run) audit(record audit.Record) {
	record.At, record.Session, record.Channel = time.Now(), r.hold.Session, wire.ChannelOf(r.hold.Session)
	r.records = append(r.records, record)
}

// auditAtOnce is for a change that is not in the session's log.
func (r *run) auditAtOnce(ctx context.Context, req wire.Request, change, detail string) error {
	record := auditing.Policy(req.From, change, detail)
	record.Session, record.Channel = r.hold.Session, req.Thread.ChannelKey()
	return r.Trail.Append(ctx, record)
}
