package agentworker

import (
	"context"
	"fmt"
	"slices"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

func (r *run) setTrust(ctx context.Context, req wire.Request, role gate.Role) error {
	settings, on := r.Settings(req.Thread), req.Command.Name == wire.Trust
	switch {
	case role < gate.Admin:
		r.whisper(req, "Only an admin may trust a repository, or stop trusting one.")
		return nil
	case settings.Repository == "":
		r.whisper(req, "This channel has no repository. Set workspace: in wilco.yaml.")
		return nil
	case req.Command.Args != "":
		r.whisper(req, "Nothing changed. Type /wilco trust or /wilco untrust by itself; each is about this channel's repository.")
		return nil
	}
	r.knowsCatalog = false
	now, err := r.shelf.SetTrust(ctx, settings.Repository, req.ID, on, func() error {
		return r.auditAtOnce(ctx, req, string(req.Command.Name), settings.Repository)
	})
	switch {
	case err != nil:
		return err
	case !now.On:
		r.answer(req, "This channel's repository is not trusted now. Its agents, skills, hooks, servers, extensions and allow rules are off in every thread; its deny and ask rules still apply.")
		return nil
	}
	if err := r.lookAtRepository(ctx, req); err != nil {
		return err
	}
	stock, err := r.stockIn(ctx, req.Thread)
	if err != nil {
		return err
	}
	lines := []string{req.From.Name + " trusted this channel's repository, wherever it is used, and so whoever can commit to it. Undo that with /wilco untrust."}
	return r.answerWithListing(ctx, req, append(lines, stock.Missing...), func(most int) string { return library.Describe(stock.Offered, stock.Allow, most) })
}

// checkTrust finds which of the repository's allow rules hold for the next
// decision: those that it has now and also had when the workspace was made.
func (r *run) checkTrust(ctx context.Context, thread wire.Thread) error {
	r.vouched = nil
	if r.Settings(thread).Repository == "" {
		return nil
	}
	stock, err := r.stockIn(ctx, thread)
	if err != nil || len(stock.Allow) == 0 {
		return err
	}
	r.vouched = stock.Allow
	ws, made := r.Workspaces.Peek(r.workspaceID())
	if !made {
		return nil
	}
	if r.baseAllows == nil || r.bench == nil {
		r.baseAllows = map[string]bool{}
		if base, err := ws.Base(); err == nil {
			for _, rule := range library.AllowRules(base) {
				r.baseAllows[rule] = true
			}
		}
	}
	r.vouched = slices.DeleteFunc(slices.Clone(r.vouched), func(rule string) bool { return !r.baseAllows[rule] })
	return nil
}

// lostTrust refuses to start a turn under an agent whose repository is no longer
// trusted. Going on without the agent would lift its limits unasked.
func (r *run) lostTrust(ctx context.Context, req wire.Request) (lost bool, err error) {
	agent := r.state.Agent
	if agent == nil || agent.Source != catalog.Repository || r.state.Turn != nil {
		return false, nil
	}
	trust, err := r.shelf.TrustIn(ctx, r.Settings(req.Thread).Repository)
	if lost = !trust.On && err == nil; lost {
		r.whisper(req, fmt.Sprintf("This thread's agent, %s, came from a repository that is no longer trusted. Type /wilco agent off or pick another, then send that again.", agent.Name))
	}
	return lost, err
}

// trustHint is for someone who may be missing the repository's agents.
func (r *run) trustHint(thread wire.Thread, agents []*catalog.Agent) string {
	if r.Settings(thread).Repository == "" || slices.ContainsFunc(agents, func(a *catalog.Agent) bool { return a.Source == catalog.Repository }) {
		return ""
	}
	return " The repository's own agents count once they are committed and an admin has typed /wilco trust."
}
