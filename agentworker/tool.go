package agentworker

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

const (
	bashTool     = "Bash"
	questionTool = "AskUserQuestion"
)

// A toolset has tools that not every session has, or that need more than a tools.Env.
// Either method may find r.known nil, outside a turn's work.
type toolset interface {
	// specs are fixed for an epoch, and compared with those in logs: a schema is compact JSON.
	specs() []model.Tool
	// parse gives nil, with no error, for a call that is not to one of its tools.
	// It has no effect, as it is called often.
	parse(call session.Call) (tools.Call, error)
}

// A driver is a call that has no effect of its own. It is advanced again after
// each aside that it adds, and after a crash, until it finishes the call.
type driver interface {
	tools.Call
	advance(ctx context.Context, p *pending) error
}

// A compound call is more to the gate than its name and input.
type compound interface {
	// gatedAs gives at least one call. The strictest decision on any of them holds.
	gatedAs(plain gate.Call) ([]gate.Call, error)
}

// These are found by type assertion, so a changed signature would go unnoticed.
var (
	_ = []driver{delegation{}, signIn{}, (*extensionCall)(nil), (*skillLoad)(nil)}
	_ = []compound{delegation{}, debugCall{}, (*extensionCall)(nil), (*skillLoad)(nil)}
)

// An ungated call is decided by something other than modes, rules and agents' tools.
type ungated interface {
	decideInstead(p *pending)
}

func (r *run) toolsets() []toolset {
	return []toolset{
		hookTools{r},
		extensionTools{r},
		agentTools{r},
		skillTools{r},
		codeTools{r},
		mcpTools{r},
		browserTools{r},
	}
}

func (r *run) addedSpecs() (specs []model.Tool) {
	for _, set := range r.toolsets() {
		specs = append(specs, set.specs()...)
	}
	return specs
}

func (r *run) parse(call session.Call) (tools.Call, error) {
	if call.Malformed != "" {
		return nil, fmt.Errorf("the arguments were not a JSON object (%s); send the call again", call.Malformed)
	}
	for _, set := range r.toolsets() {
		if tool, err := set.parse(call); err != nil {
			return nil, err
		} else if tool != nil {
			return tool, nil
		}
	}
	return tools.Parse(call.Name, call.Input)
}

// addAside has a call made before anything else, and is not used again until that has its result.
func (r *run) addAside(tool string, input json.RawMessage, purpose session.Purpose) {
	call := model.Call{ID: fmt.Sprint("aside-", len(r.state.Turn.Calls)), Name: tool, Input: input}
	r.record(session.Event{Aside: &session.Aside{Call: call, Purpose: purpose}})
}

// purpose is that of the asides which a driver adds for the call.
func (p *pending) purpose(by string) session.Purpose {
	return session.Purpose{For: ownerOfCall(p.index), By: by, ByWatcher: p.call.ByWatcher}
}

func ownerOfCall(index int) string { return fmt.Sprint("call ", index) }
