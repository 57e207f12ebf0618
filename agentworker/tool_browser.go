package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/browser"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/extension"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

func (r *run) browsers() *browser.Service {
	worker, thread := r.Worker, r.state.Thread // a browser outlives the run
	return &browser.Service{
		Options: r.Browser, Residents: r.residents, Sandbox: r.Sandbox, Store: r.Store, Bus: r.Bus,
		Withdrawn: func(ctx context.Context) (string, error) {
			switch stock, err := worker.stockIn(ctx, thread); {
			case err != nil:
				return "", err
			case extension.SwitchedOff(stock.Set, extension.Browser):
				return "an admin switched the extension browser off", nil
			case extension.Find(stock.Set, extension.Browser) != nil:
				return "the team's own extension browser replaced it", nil
			}
			return "", nil
		},
	}
}

func (r *run) hasBrowser(known *catalog.Set) bool {
	return r.state.Browser.On && known != nil && bundledOn(known, extension.Browser)
}

// withBrowserAgent leaves alone an agent of that name that a team has brought.
func (r *run) withBrowserAgent(known *catalog.Set) *catalog.Set {
	if !r.hasBrowser(known) {
		return known
	} else if _, err := known.Find(browser.Agent().Name); err == nil {
		return known
	}
	return known.With(catalog.Found{Agents: []catalog.Entry{{Agent: browser.Agent()}}})
}

type browserTools struct{ *run }

func (b browserTools) specs() []model.Tool {
	if !b.hasBrowser(b.known) {
		return nil
	}
	return browser.Specs()
}

func (b browserTools) parse(call session.Call) (tools.Call, error) {
	if !strings.HasPrefix(call.Name, browser.Prefix) || b.known != nil && !bundledOn(b.known, extension.Browser) {
		return nil, nil
	}
	caller, barred := b.browserCaller()
	parsed, err := b.browsers().Parse(call.Name, call.Input, caller)
	switch {
	case parsed == nil:
		return nil, err
	case barred != nil:
		return nil, barred
	case call.Name == browser.SignInTool:
		return signIn{b.run, caller}, nil
	}
	return browserCall{parsed}, nil
}

// browserCaller holds nothing of the run, since pages go on asking its Judge.
func (r *run) browserCaller() (browser.Caller, error) {
	on, person := r.state.Browser, r.solePerson().ID
	caller := browser.Caller{
		Thread: r.state.Thread, Root: session.Root(r.hold.Session), Workspace: r.workspaceID(), Person: person,
		Attach: on.Attach, Quiet: r.isPrivate(),
	}
	if !on.On {
		return caller, browser.ErrOff
	} else if on.Attach != "" && person != on.By.ID {
		return caller, fmt.Errorf("this browser is %s's own, and a turn that anybody else started or steered cannot use it", on.By.Name)
	}
	policy, _, err := r.policy(r.state.Thread)
	mode, agents := r.mode(), r.limitingAgents()
	caller.Judge = func(url string) gate.Verdict {
		call := gate.Call{Tool: browser.NavigateTool, Input: browser.NavigationTo(url)}
		if slices.ContainsFunc(agents, func(a *catalog.Agent) bool { return a.Refuses(call, gate.Workspace{}) != nil }) {
			return gate.Deny
		}
		return policy.Decide(mode, call, gate.Workspace{}).Verdict
	}
	return caller, err
}

// solePerson is zero unless one person, who can be told things in private, is all that started and steered the turn.
func (r *run) solePerson() (none session.Requester) {
	t := r.state.Turn
	if t == nil || len(t.Requesters) != 1 || r.state.Triggered || t.First.Request.Trigger != nil {
		return none
	} else if one := t.Requesters[0]; one.Platform() == wire.Slack || one.Platform() == wire.Discord || one.ID == wire.Operator {
		return one
	}
	return none
}

type browserCall struct{ *browser.Call }

// followUp asks the person to sign in, where a call has come to a sign-in page.
func (r *run) followUp(p *pending) {
	if call, ok := p.tool.(browserCall); ok && call.MetSignIn() && r.solePerson().ID != "" {
		r.addAside(browser.SignInTool, []byte("{}"), p.purpose("a sign-in page"))
	}
}

// showsForm is true of a call whose card would be outdated by the calls before it.
func showsForm(tool tools.Call) bool {
	call, ok := tool.(browserCall)
	return ok && call.Sends()
}

// stopBrowser closes the pages, whose scripts would otherwise go on after a stop.
func (r *run) stopBrowser(by wire.Person) {
	if !r.state.Browser.On {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := r.browsers().Halt(ctx, session.Root(r.hold.Session), by.Name+" stopped the work", false); err != nil {
		r.Log.Warn("a stop did not reach the thread's browser", "session", r.hold.Session, "error", err)
	}
}
