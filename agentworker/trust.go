package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// trustMemory is how many of the requests that changed a trust are remembered.
const trustMemory = 32

// trust is the stored word on one repository.
type trust struct {
	Format int  `json:"format"`
	On     bool `json:"on"`
	// Requests are the latest that changed it. One that is read again after a
	// crash must not undo a later one.
	Requests []string `json:"requests"`
	Offering string   `json:"offering,omitempty"` // the digest of what was last read there
}

func trustKey(repository string) string { return "trust:" + repository }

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
	now, err := updateRecord(ctx, r.Store, trustKey(settings.Repository), func(t *trust) error {
		if slices.Contains(t.Requests, req.ID) {
			return nil
		}
		t.Format, t.On, t.Requests = repositoryFormat, on, append(t.Requests[max(0, len(t.Requests)-trustMemory):], req.ID)
		return r.auditAtOnce(ctx, req, string(req.Command.Name), settings.Repository)
	})
	switch {
	case err != nil:
		return err
	case !now.On:
		r.answer(req, "This channel's repository is not trusted now. Its agents and allow rules are off in every thread; its deny and ask rules still apply.")
		return nil
	}
	if err := r.lookAtRepository(ctx, req); err != nil {
		return err
	}
	offered, err := r.trustedOffering(ctx, settings)
	if err == nil {
		r.answer(req, req.From.Name+" trusted this channel's repository, wherever it is used, and so whoever can commit to it. Undo that with /wilco untrust."+offered.describe())
	}
	return err
}

func (o *offering) describe() string {
	if o == nil {
		return ""
	}
	var names, workflows []string
	for _, w := range o.Workflows {
		workflows = append(workflows, w.Name)
	}
	for _, entry := range o.Agents {
		names = append(names, entry.Agent.Name)
	}
	list := func(what string, items []string) string {
		if len(items) == 0 {
			return "\n" + what + ": none"
		}
		return fmt.Sprintf("\n%s (%d): %s", what, len(items), clipMiddle(strings.Join(strings.Fields(strings.Join(items, ", ")), " "), 6000))
	}
	return strings.Join(append([]string{list("Agents", names) + list("Workflows", workflows) + list("Allow rules", o.Allow)}, catalog.Digest(o.Notes, listNotes)...), "\n")
}

// checkTrust finds which of the repository's allow rules hold for the next
// decision: those that it has now and also had when the workspace was made.
func (r *run) checkTrust(ctx context.Context, thread wire.Thread) error {
	r.vouched = nil
	offered, err := r.trustedOffering(ctx, r.Settings(thread))
	if offered == nil || len(offered.Allow) == 0 {
		return err
	}
	r.vouched = offered.Allow
	ws, made := r.Workspaces.Peek(r.workspaceID())
	if !made {
		return nil
	}
	if r.baseAllows == nil || r.bench == nil {
		r.baseAllows = map[string]bool{}
		if base, err := ws.Base(); err == nil {
			for _, rule := range allowRules(base) {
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
	offered, err := r.trustedOffering(ctx, r.Settings(req.Thread))
	if lost = offered == nil && err == nil; lost {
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
