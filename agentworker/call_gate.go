package agentworker

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/scripts"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const (
	bashTool     = "Bash"
	questionTool = "AskUserQuestion"
)

// plan is a call, validated and gated as things stand now. Making one changes
// nothing, and it is made afresh before the call runs, approved or not.
type plan struct {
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

func (p *plan) approved() bool { return p.digest != "" && p.digest == p.call.Approved }

// asks reports whether a person has yet to approve the call as it is now.
func (p *plan) asks() bool {
	cleared := p.decision.Unmatched && !p.doubted && p.digest == p.call.Cleared
	return p.decision.Verdict == gate.Ask && !p.approved() && !cleared
}

func (r *run) plan(index int) *plan {
	p := &plan{index: index, call: r.state.Turn.Calls[index]}
	var err error
	if p.tool, err = r.parse(p.call); err == nil {
		p.title = p.tool.Title()
		err = r.decide(p, r.state.Thread)
	} else if schema := r.describeDeferred(p.call.Name); schema != "" {
		err = fmt.Errorf("%w\n\n%s", err, schema)
	}
	if err == nil && p.decision.Verdict == gate.Ask {
		err = r.describe(p)
	}
	if err != nil {
		p.refusal = err.Error()
	} else if p.decision.Verdict == gate.Deny {
		p.refusal = "Denied: " + p.decision.Reason
	}
	return p
}

// planBehind gives the call after one, if they may be taken together, or else nil.
func (r *run) planBehind(p *plan) *plan {
	own, index := r.state.Turn.OwnCalls(), p.index+1
	if index >= len(own) || own[index].Done() || own[index].Wait != nil || r.dueAt(session.BeforeTool, index) != nil {
		return nil
	}
	return r.plan(index)
}

// why tells an approver why the call asks, and who wants it if not the model.
func (p *plan) why() string {
	if p.call.By == "" {
		return p.decision.Reason
	}
	return "This comes from " + p.call.By + ". " + p.decision.Reason
}

func (r *run) decide(p *plan, thread wire.Thread) error {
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
func (r *run) addDoubts(p *plan) {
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

// callKey is the same for calls that have the same effect, however the model
// labels or times them.
func callKey(call session.Call) string {
	var input map[string]json.RawMessage
	_ = json.Unmarshal(call.Input, &input) // it was parsed before it ran
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", call.Name)
	if call.Name == bashTool {
		var bash struct{ Command string }
		_ = json.Unmarshal(call.Input, &bash)
		fmt.Fprintf(hash, "%q", strings.Fields(bash.Command))
	} else if call.Name != tools.PullRequestName { // a thread has only one
		_ = json.NewEncoder(hash).Encode(input) // sorts the keys
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// describe works out what a card would show, and a digest of all that an
// approval of it covers.
func (r *run) describe(p *plan) (err error) {
	p.preview = tools.Preview{Body: string(p.call.Input), Language: "json"}
	var folder string
	if action, ok := p.tool.(tools.Action); ok {
		if r.bench == nil {
			return errors.New("the workspace is not ready")
		}
		if p.preview, err = action.Preview(r.toolEnv(p)); err != nil {
			return err
		}
		folder = r.state.Workspace.Source + p.preview.Depends
	} else if call, ok := p.tool.(*extensionCall); ok {
		folder = call.extension.Digest // what the tool does is whatever its file says
	}
	upcoming, err := r.previewSchedule(p)
	if err != nil {
		return err
	}
	hash := sha256.New()
	covered := struct {
		Tool, Body string
		Input      json.RawMessage
		Grants     []string
		Needs      []gate.Need
		Folder     string
	}{p.call.Name, p.preview.Body, p.call.Input, grantsOf(p.decision), p.decision.Needs, folder}
	if err := json.NewEncoder(hash).Encode(covered); err != nil {
		return err
	}
	if names := p.decision.Scripts; len(names) > 0 {
		p.scripts = scripts.Show(hash, r.bench.Dir, names, r.bench.policy.Unreadable, r.Redact)
	}
	p.digest = hex.EncodeToString(hash.Sum(nil))
	p.preview.Body += upcoming
	return nil
}

// allowedUnasked gates what starts outside any turn, where no card can be held.
func (r *run) allowedUnasked(p *plan, thread wire.Thread) error {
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
func supposed(tool string, input json.RawMessage) *plan {
	return &plan{call: session.Call{Call: model.Call{Name: tool, Input: input}}}
}
