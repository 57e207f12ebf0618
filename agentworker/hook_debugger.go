package agentworker

import (
	"context"
	"strings"

	"github.com/wilco/wilco/agentworker/dap"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/gate"
)

// launchWatcher shows a watcher a debugger's launch as the Bash command that the
// gate takes it for, so that a guard on Bash is not got round.
type launchWatcher struct {
	watcher
	run *run
}

func (r *run) withLaunchWatchers(watchers []watcher) []watcher {
	if r.state.Agent.Lists(dap.Name) {
		for _, w := range watchers {
			watchers = append(watchers, launchWatcher{w, r})
		}
	}
	return watchers
}

// asBash gives the first Bash call that a call to dap amounts to, and nil with it if there is none.
func (r *run) asBash(call session.Call) (session.Call, *gate.Debugging) {
	if call.Name != dap.Name {
		return call, nil
	}
	tool, _ := r.parse(call) // an invalid call is refused
	debugs, ok := tool.(dap.Call)
	if !ok {
		return call, nil
	}
	d := debugs.Debugging()
	like := d.AsBash()
	if like == nil {
		return call, nil
	}
	call.Name, call.Input = like[0].Tool, like[0].Input
	return call, d
}

func (w launchWatcher) name() string { return w.watcher.name() + " on a launch" }

func (w launchWatcher) watches(m moment) bool {
	if m.Moment != session.BeforeTool {
		return false
	}
	var d *gate.Debugging
	m.call, d = w.run.asBash(m.call)
	return d != nil && w.watchesAny(m, d)
}

func (w launchWatcher) watchesAny(m moment, d *gate.Debugging) bool {
	for _, like := range d.AsBash() {
		if m.call.Input = like.Input; w.watcher.watches(m) {
			return true
		}
	}
	return false
}

func (w launchWatcher) consult(ctx context.Context, m moment, owner string) (say *session.Say, err error) {
	var d *gate.Debugging
	if m.call, d = w.run.asBash(m.call); d == nil { // its session has just ended
		return &session.Say{}, nil
	}
	if say = new(session.Say); d.Command != "" {
		if say, err = w.watcher.consult(ctx, m, owner); say == nil || err != nil {
			return nil, err
		}
	}
	if say.Input != nil {
		say.Input, say.Ask = nil, strings.TrimSpace(say.Ask+" A hook would change this command, which cannot be done under a debugger.")
	}
	if d.Does == gate.Injects {
		say.Ask = strings.TrimSpace(say.Ask + " A hook on Bash cannot check code that a debugger runs.")
	}
	return say, nil
}
