package agentworker

import (
	"cmp"
	"context"
	"errors"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/skill"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

// toolEnv gives a call what its decision grants, and nothing else. What it
// returns is used off the run's goroutine, so it reads no state.
func (r *run) toolEnv(p *pending) *tools.Env {
	b, decision, mode := r.bench, p.decision, r.mode()
	policy, where, policyErr := r.policy(r.state.Thread)
	agents := r.limitingAgents()
	barred := catalog.Unreadable(agents...)
	folders, programs := r.skillFolders(), skill.Programs(r.known)
	return &tools.Env{
		Dir: cmp.Or(r.skillFolderOf(p), b.Dir), Session: session.Root(r.hold.Session), Blobs: r.Bus, Redact: r.Redact, Web: r.Web,
		Unreadable: func(rel string) bool { return policyErr != nil || policy.Unreadable(rel) || barred(rel) },
		MayFetch: func(url string) error {
			if policyErr != nil {
				return policyErr
			}
			call := gate.Call{Tool: "WebFetch", Input: tools.InputOf("url", url)}
			for _, agent := range agents {
				if err := agent.Refuses(call, where); err != nil {
					return err
				}
			}
			if d := policy.Decide(mode, call, where); d.Verdict != gate.Allow {
				return errors.New(d.Reason)
			}
			return nil
		},
		Shell: func(ctx context.Context, command sandbox.Command) (sandbox.Exit, error) {
			command = r.confine(command, decision, b.policy)
			if command.Read = folders; !command.Fresh {
				command.Path = programs
			}
			box, err := r.boxFor(ctx, &command)
			if err != nil {
				return sandbox.Exit{}, tools.NotStartedError{Err: err}
			}
			exit, err := box.Run(ctx, command)
			if err != nil && ctx.Err() == nil && !errors.Is(err, sandbox.ErrLost) {
				err = tools.NotStartedError{Err: err}
			}
			return exit, err
		},
	}
}

func (w *Worker) confine(command sandbox.Command, decision gate.Decision, policy *gate.Policy) sandbox.Command {
	command.ReadOnly, command.Fresh = decision.ReadOnly, len(decision.Grants()) > 0
	command.AllowHost = func(host string, port int) bool { return policy.Reaches(decision, host, port) }
	command.Env, command.Files = map[string]string{}, map[string]string{}
	for _, name := range decision.Secrets {
		if secret := w.Secrets[name]; secret.AsFile {
			command.Files[name] = secret.Value
		} else {
			command.Env[name] = secret.Value
		}
	}
	return command
}
