package agentworker

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// pending is a call, validated and gated as things stand now. Assessing a call
// changes nothing, and is done afresh before it runs, approved or not.
type pending struct {
	index int
	call  session.Call
	// refusal is the result of a call that is invalid or denied.
	refusal string

	tool     tools.Call
	title    string
	gated    []gate.Call // what the decision is about
	decision gate.Decision
	doubted  bool          // it asks for a reason that only a person can settle
	preview  tools.Preview // of a call that asks
	scripts  []wire.Script // likewise
	digest   string        // likewise
}

func (p *pending) approved() bool { return p.digest != "" && p.digest == p.call.Approved }

// asks reports whether a person has yet to approve the call as it is now.
func (p *pending) asks() bool {
	cleared := p.decision.Unmatched && !p.doubted && p.digest == p.call.Cleared
	return p.decision.Verdict == gate.Ask && !p.approved() && !cleared
}

func (r *run) assess(index int) *pending {
	p := &pending{index: index, call: r.state.Turn.Calls[index]}
	var err error
	if p.tool, err = r.parse(p.call); err == nil {
		p.title = p.tool.Title()
		err = r.decide(p, r.state.Thread)
	} else if schema := r.describeDeferred(p.call.Name); schema != "" {
		err = fmt.Errorf("%w\n\n%s", err, schema)
	}
	if err == nil && p.decision.Verdict == gate.Ask {
		err = r.prepareForCard(p)
	}
	if err != nil {
		p.refusal = err.Error()
	} else if p.decision.Verdict == gate.Deny {
		p.refusal = "Denied: " + p.decision.Reason
	}
	return p
}

// assessBehind gives the call after one, if they may be taken together, or else nil.
func (r *run) assessBehind(p *pending) *pending {
	own, index := r.state.Turn.OwnCalls(), p.index+1
	if index >= len(own) || own[index].Done() || own[index].Wait != nil || r.dueAt(session.BeforeTool, index) != nil {
		return nil
	}
	return r.assess(index)
}

func (r *run) decide(p *pending, thread wire.Thread) error {
	if p.call.Blocked != "" {
		p.decision = gate.Decision{Verdict: gate.Deny, Reason: p.call.Blocked}
		return nil
	}
	if tool, ok := p.tool.(ungated); ok {
		tool.decideInstead(p)
		return nil
	}
	policy, where, err := r.policy(thread)
	if err != nil {
		return err
	}
	if p.gated, err = gateCalls(p.call, p.tool); err != nil {
		return err
	}
	folder := r.skillFolderOf(p)
	if folder != "" {
		where = gate.Workspace{Root: folder, FS: os.DirFS(folder)}
	}
	for _, call := range p.gated {
		// A person may invoke a skill whatever the agent's tools. What it then does is within them.
		if err := r.outOfReach(call); err != nil && !r.typed(p.call) {
			p.decision = gate.Decision{Verdict: gate.Deny, Reason: sentence(err)}
			return nil
		}
		p.decision = stricter(p.decision, policy.Decide(r.modeIn(thread), call, where))
	}
	if folder != "" && p.call.Name != "Read" {
		p.decision.Hint = "[These paths are relative to " + folder + "]"
	}
	if p.decision.Verdict != gate.Deny {
		r.addDoubts(p)
	}
	return nil
}

// gateCalls is a call as rules see it. Its tool may be nil.
func gateCalls(call session.Call, tool tools.Call) ([]gate.Call, error) {
	if tool, ok := tool.(compound); ok {
		return tool.gatedAs(plainCall(call))
	}
	return []gate.Call{plainCall(call)}, nil
}

func plainCall(call session.Call) gate.Call { return gate.Call{Tool: call.Name, Input: call.Input} }

// stricter joins the decisions on the parts of one call.
func stricter(a, b gate.Decision) gate.Decision {
	switch {
	case a.Verdict == gate.Ask && b.Verdict == gate.Ask:
		for _, need := range b.Needs {
			if !slices.ContainsFunc(a.Needs, func(n gate.Need) bool { return reflect.DeepEqual(n, need) }) {
				a.Needs = append(a.Needs, need)
			}
		}
		return a
	case a.Verdict == gate.Deny, a.Verdict == gate.Ask && b.Verdict == gate.Allow:
		return a
	}
	return b
}

// policy is the configuration's, with the project's own rules once there is a
// workspace, and the thread's grants.
func (r *run) policy(thread wire.Thread) (policy *gate.Policy, where gate.Workspace, err error) {
	policy, where = r.Settings(thread).Policy, gate.Workspace{Root: "/workspace"}
	if r.bench != nil {
		policy, where = r.bench.policy, asSeen(r.bench.Workspace)
	} else if ws, ok := r.Workspaces.Peek(r.workspaceID()); ok {
		policy, err = withRepositoryRules(policy, ws)
		where = asSeen(ws)
	}
	extra := r.skillRules()
	extra.Allow, extra.Ask = append(extra.Allow, r.vouched...), r.pins.AskRules(r.workspaceID())
	if err != nil || len(r.state.Grants)+len(extra.Allow)+len(extra.Ask)+len(extra.Deny) == 0 {
		return policy, where, err
	}
	for _, grant := range r.state.Grants {
		extra.Allow = append(extra.Allow, grant.Rule)
	}
	policy, err = policy.With(extra)
	return policy, where, err
}

// addDoubts makes a call ask, in every mode, for what the gate cannot know.
func (r *run) addDoubts(p *pending) {
	var doubts []string
	if doubt := r.attachProposal(p); doubt != "" {
		doubts = append(doubts, doubt)
	}
	if p.call.Doubted != "" {
		doubts = append(doubts, p.call.Doubted)
	}
	if len(r.state.Unknown) > 0 && r.state.Unknown[callKey(p.call)] {
		doubts = append(doubts, "The same call was cut off earlier and may already have taken effect.")
	}
	if r.state.Wary && !p.decision.ReadOnly && isAction(p.tool) {
		doubts = append(doubts, mayHaveRun)
	}
	if tool, ok := p.tool.(tools.Sandboxed); ok && tool.StartsProcess() || p.call.Name == bashTool {
		doubts = append(doubts, r.Sandbox.Gaps()...)
	}
	if len(doubts) == 0 {
		return
	}
	if p.decision.Verdict == gate.Ask {
		doubts = append([]string{p.decision.Reason}, doubts...)
	}
	p.doubted, p.decision.Verdict, p.decision.Reason = true, gate.Ask, strings.Join(doubts, " ")
}

// allowedUnasked gates what starts outside any turn, where no card can be held.
func (r *run) allowedUnasked(p *pending, thread wire.Thread) error {
	switch err := r.decide(p, thread); {
	case err != nil:
		return err
	case p.decision.Verdict == gate.Deny:
		return errors.New("that is denied: " + p.decision.Reason)
	case p.decision.Verdict == gate.Ask:
		return errors.New(p.decision.Reason + " Ask me for it in words, and I will post a card")
	}
	return nil
}

// supposed is a call that is only put to the gate, and is in no turn.
func supposed(tool string, input json.RawMessage) *pending {
	return &pending{call: session.Call{Call: model.Call{Name: tool, Input: input}}}
}
