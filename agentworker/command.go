package agentworker

import (
	"context"
	"errors"
	"strings"

	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
)

func (r *run) command(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	switch req.Command.Name {
	case wire.Run:
		if strings.TrimSpace(req.Command.Args) == "" {
			r.whisper(req, "Say what to run, as in: /wilco run ls -la")
			return nil
		}
		r.hear(heard)
	case wire.Stop:
		r.stop(req)
	case wire.Mode:
		return r.modeCommand(ctx, heard)
	case wire.Agent:
		return r.agentCommand(ctx, req)
	case wire.Model:
		r.setModel(req)
	case wire.Workflows:
		return r.workflowsCommand(ctx, heard)
	case wire.Sub:
		return r.subCommand(ctx, heard)
	case wire.PlanCommand:
		return r.planCommand(ctx, heard)
	case wire.Schedule:
		return r.scheduleCommand(ctx, heard)
	case wire.Diff, wire.Undo:
		return r.takeErrand(ctx, heard)
	case wire.Why:
		if err := r.checkTrust(ctx, req.Thread); err != nil {
			return err
		}
		r.whyCommand(req)
	case wire.Trust, wire.Untrust:
		return r.setTrust(ctx, req, heard.Role)
	case wire.Extensions:
		return r.extensionsCommand(ctx, heard)
	case wire.Catalog:
		return r.catalogCommand(ctx, req)
	case wire.Reload:
		return r.reloadCommand(ctx, req, heard.Role)
	case wire.Usage:
		return r.usageCommand(ctx, heard)
	case wire.Memory:
		return r.memoryCommand(ctx, heard)
	case wire.Browser:
		return r.browserCommand(ctx, heard)
	case wire.Grants:
		r.listGrants(req)
	case wire.Revoke:
		r.revoke(req)
	case wire.Compact:
		r.askToCompact(heard)
	case wire.Context:
		r.showContext(req)
	case wire.Status:
		r.answer(req, r.status(heard))
	default:
		off, err := library.CommandsOff(ctx, r.Store)
		if err != nil {
			return err
		}
		r.post(wire.Post{Thread: req.Thread, Private: wire.Private{Help: true, Off: off}.Answering(req)})
	}
	return nil
}

var errStale = errors.New("that was sent while I was away, so I have not started it; send it again if it is still wanted")

// isLate is true of a request that the situation may have overtaken, or that a
// restore may have brought back.
func (r *run) isLate(heard session.Heard) bool {
	return heard.Stale || heard.Request.At.Before(r.state.Restored)
}
