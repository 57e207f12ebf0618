package agentworker

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/extension"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
)

// asideless bounds the handlers that cannot wait, where no context reaches.
const asideless = 30 * time.Second

// runHandler takes a handler as far as it can go, and records what it did on the
// way. If the step has a Call, that is now an aside, after which this is called again.
func (r *run) runHandler(ctx context.Context, e *catalog.Extension, handler int, event json.RawMessage, purpose session.Purpose) (extension.Step, error) {
	in := r.handlerInput(e, purpose.For)
	in.Handler, in.Event = handler, event
	step, err := r.extensionPool.Run(ctx, *e, in)
	if err == nil && step.Reload {
		err = r.reloadFor(ctx, e, purpose.For)
	}
	if err != nil {
		return step, err
	}
	handled := session.Handled{Extension: e.Name, Writes: step.Writes}
	if step.Call != nil {
		handled.Wait = &session.HandlerWait{For: purpose.For, Key: step.Key, At: in.Now}
	}
	if handled.Wait != nil || handled.Writes != nil {
		r.record(session.Event{Handled: &handled})
	}
	for _, notice := range step.Notices {
		r.post(wire.Post{Notice: &wire.Notice{Text: e.Name + ": " + notice.Text, Problem: notice.Problem}})
	}
	if call := step.Call; call != nil {
		r.addAside(call.Tool, call.Input, purpose)
		index := len(r.state.Turn.Calls) - 1
		if tool, err := r.parse(r.state.Turn.Calls[index]); err == nil && !isAction(tool) {
			r.refuseCall(index, fmt.Sprintf("An extension cannot call %s, which acts on the conversation.", call.Tool))
		}
	}
	return step, nil
}

func (r *run) handlerInput(e *catalog.Extension, owner string) extension.Input {
	t := r.state.Turn
	from := t.First.Request.From
	in := extension.Input{State: r.state.Extensions.Values[e.Name], Now: time.Now(), Context: extension.Context{
		Thread: session.Root(r.hold.Session), Channel: r.state.Thread.ChannelKey(), Mode: string(r.mode()), Subagent: r.isChild(),
		User: extension.User{ID: from.ID, Name: from.Name, Role: t.First.Role.String()},
	}}
	if r.state.Agent != nil {
		in.Context.Agent = r.state.Agent.Name
	}
	began := in.Now
	for i, aside := range t.Asides(owner) {
		handler := t.Handlers[owner]
		in.State, began = handler.Values, handler.Waits[0].At
		in.Past = append(in.Past, extension.Past{
			Key: handler.Waits[i].Key, At: handler.Waits[i].At,
			Text: aside.Result.Text, IsError: aside.Result.IsError, Ran: !aside.NotRun && !aside.Unseen,
		})
	}
	in.Seed = fmt.Sprint(r.hold.Session, owner, began.UnixNano())
	return in
}

func (r *run) reloadFor(ctx context.Context, e *catalog.Extension, owner string) error {
	t := r.state.Turn
	id := fmt.Sprint(t.ID, " ", t.Steps, " ", owner, " ", len(t.Calls))
	granted, err := extension.ClaimReload(ctx, r.Store, id)
	if granted {
		return r.requestReload(ctx, wire.Request{ID: id, Thread: r.state.Thread, From: wire.Person{ID: "extension:" + e.Name, Name: "the extension " + e.Name}})
	} else if err == nil && t.First.Call != nil { // a hook might ask at every step
		r.notifyOfProblem("I did not reload, because extensions may do that only once a minute. An admin can type /wilco reload.")
	}
	return err
}

func failedAt(e *catalog.Extension, failure *extension.Failure) string {
	return fmt.Sprintf("The extension %s failed: %s", e.Name, strings.TrimSuffix(failure.Text, ".")+".")
}

// extensionHook is a watcher.
type extensionHook struct {
	run       *run
	extension *catalog.Extension
	catalog.ExtensionHook
}

func (r *run) extensionHooks(wanted func(point string) bool) (hooks []extensionHook) {
	for i, e := range r.extensions() {
		for _, hook := range e.Gives.Hooks {
			if wanted(hook.Point) {
				hooks = append(hooks, extensionHook{r, &r.extensions()[i], hook})
			}
		}
	}
	return hooks
}

var hookMoments = map[string]session.Moment{
	extension.BeforeRun: session.Prompt, extension.BeforeRequest: session.BeforeRequest, extension.AfterReply: session.AfterReply,
	extension.BeforeTool: session.BeforeTool, extension.ToolError: session.AfterTool, extension.AfterTool: session.AfterTool,
	extension.AfterRun: session.Stop,
}

func (r *run) extensionWatchers() (watchers []watcher) {
	for _, hook := range r.extensionHooks(func(point string) bool { return hookMoments[point] != "" }) {
		watchers = append(watchers, hook)
	}
	return watchers
}

func (h extensionHook) name() string {
	return fmt.Sprint("extension ", h.extension.Name, " ", h.Handler)
}

// watches leaves out commands, or a guard could block the one that lifts it.
func (h extensionHook) watches(m moment) bool {
	return m.Moment == hookMoments[h.Point] && m.call.Name != extension.CommandTool && extension.Covers(h.ExtensionHook, m.call.Name) &&
		(h.Point != extension.ToolError || m.call.Ran.IsError)
}

func (h extensionHook) event(m moment) extension.Event {
	s := &h.run.state
	switch m.Moment {
	case session.Prompt:
		from := m.heard.Request.From
		return extension.Event{Text: &m.heard.Request.Text, From: &extension.User{ID: from.ID, Name: from.Name, Role: m.heard.Role.String()}}
	case session.BeforeRequest:
		return extension.Event{Step: s.Turn.Steps + 1}
	case session.BeforeTool:
		return extension.Event{Tool: m.call.Name, Input: m.call.Input}
	case session.AfterTool:
		return extension.Event{Tool: m.call.Name, Input: m.call.Input, Text: &m.call.Ran.Text, OK: new(!m.call.Ran.IsError)}
	}
	event := extension.Event{Step: s.Turn.Steps, Text: new(lastSaid(s.History, 1)), Tools: []string{}}
	for _, call := range s.Turn.OwnCalls() {
		event.Tools = append(event.Tools, call.Name)
	}
	return event
}

func (h extensionHook) call(ctx context.Context, event extension.Event, owner string) (extension.Step, error) {
	data, err := json.Marshal(event)
	if err != nil {
		return extension.Step{}, err
	}
	return h.run.runHandler(ctx, h.extension, h.Handler, data, session.Purpose{For: owner, By: "the extension " + h.extension.Name, ByWatcher: true})
}

func (h extensionHook) consult(ctx context.Context, m moment, owner string) (*session.Say, error) {
	step, err := h.call(ctx, h.event(m), owner)
	if err != nil || step.Call != nil {
		return nil, err
	} else if step.Failure != nil {
		return h.sayOfFailure(m, step.Failure), nil
	}
	say := &session.Say{Input: step.Value.Input}
	if ask := step.Value.Ask; ask != "" {
		say.Ask = fmt.Sprintf("The extension %s wants a person to decide: %s", h.extension.Name, prompt.Clip(ask, runNoteBytes))
	}
	if text := step.Value.Text; text != nil && m.Moment == session.AfterTool {
		if *text != m.call.Ran.Text {
			say.Output = new(prompt.Clip(*text, 2*maxOutcomeBytes))
		}
	} else if text != nil {
		say.Context = prompt.Clip(*text, maxOutcomeBytes)
	}
	return say, nil
}

// sayOfFailure lets nothing through that a guard has not seen.
func (h extensionHook) sayOfFailure(m moment, failure *extension.Failure) *session.Say {
	say, why := new(session.Say), fmt.Sprintf("The extension %s says: %s", h.extension.Name, failure.Text)
	if failure.Kind != extension.Thrown {
		why = failedAt(h.extension, failure)
		say.Notice = why
	}
	switch {
	case m.Moment == session.BeforeTool && failure.Kind == extension.Aborted:
		say.Ask, say.Notice = why+" So it has not checked this call.", ""
	case m.Moment == session.BeforeTool:
		say.Block = why
	case m.Moment == session.Prompt:
		say.Block, say.Notice = why, ""
	case m.Moment == session.AfterTool:
		say.Output = new("The call ran, and its result is left out. " + why)
	case failure.Kind != extension.Thrown:
	case m.Moment == session.Stop:
		say.Block = why
	default:
		say.Context = why
	}
	return say
}

// runAtOnce is for the hooks that cannot make calls. It reports a failure itself.
func (h extensionHook) runAtOnce(event extension.Event, consequence string) (_ extension.Value, ok bool) {
	ctx, cancel := context.WithTimeout(context.Background(), asideless)
	defer cancel()
	step, err := h.call(ctx, event, h.name())
	if err != nil {
		step.Failure = &extension.Failure{Text: err.Error()}
	}
	if step.Failure != nil {
		h.run.notifyOfProblem(failedAt(h.extension, step.Failure) + consequence)
	}
	return step.Value, step.Failure == nil
}

// filterTools comes before a prefix is fixed, and its outcome holds until the next.
func (r *run) filterTools() {
	hidden := r.filteredOut(func() []model.Tool {
		return slices.Concat(r.withExtensionTools(slices.Concat(r.specs, r.addedSpecs())), stubsOf(r.permittedServers()))
	})
	if !slices.Equal(hidden, r.state.Extensions.Hidden) {
		r.record(session.Event{Filtered: &hidden})
	}
}

// filteredOut names the tools that some filter takes away.
func (r *run) filteredOut(offered func() []model.Tool) []string {
	hidden := []string{} // nil would be stored as no event at all
	for _, hook := range r.extensionHooks(func(point string) bool { return point == extension.FilterTools }) {
		event := extension.Event{Tools: []string{}}
		for _, t := range offered() {
			event.Tools = append(event.Tools, t.Name)
		}
		value, ok := hook.runAtOnce(event, " It was to choose the model's tools, so this turn has none.")
		if !ok {
			value.Hide = event.Tools
		}
		hidden = append(hidden, value.Hide...)
	}
	return hidden
}

func (r *run) isFiltered(t model.Tool) bool {
	return slices.Contains(r.state.Extensions.Hidden, t.Name)
}

// closeExtensions runs the close handlers, whose effects are committed with the turn's end.
func (r *run) closeExtensions(phase wire.Phase) {
	if r.state.Command() != nil {
		return
	}
	if r.known == nil { // it was stopped while it waited
		ctx, cancel := context.WithTimeout(context.Background(), asideless)
		defer cancel()
		known, err := r.ownCatalog(ctx)
		if err != nil {
			r.Log.Warn("extensions were not told that a turn ended", "session", r.hold.Session, "error", err)
			return
		}
		r.known = known
	}
	for _, hook := range r.extensionHooks(func(point string) bool { return point == extension.Close }) {
		hook.runAtOnce(extension.Event{Outcome: string(phase)}, "")
	}
}
