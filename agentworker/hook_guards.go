package agentworker

import (
	"fmt"
	"slices"

	"github.com/wilco/wilco/agentworker/extension"
	"github.com/wilco/wilco/agentworker/session"
)

// noteGuards keeps on record the guards that this turn has had, for its children.
// A child keeps them for good. Only an admin's switch lifts one.
func (r *run) noteGuards() {
	var guards []string
	if t := r.state.Turn; r.isChild() || t != nil && t.Steps+t.Told > 0 || r.known == nil {
		guards = slices.DeleteFunc(slices.Clone(r.state.Extensions.Guards), func(name string) bool {
			return r.known != nil && extension.SwitchedOff(r.known, name)
		})
	}
	for _, e := range r.extensions() {
		if extension.Guards(e) {
			guards = append(guards, e.Name)
		}
	}
	slices.Sort(guards)
	if guards = slices.Compact(guards); !slices.Equal(guards, r.state.Extensions.Guards) {
		r.record(session.Event{Guarded: new(append([]string{}, guards...))}) // nil would be stored as no event at all
	}
}

// lostGuard says why a child may not go on, if it lacks a guard that its parent had.
func (r *run) lostGuard() string {
	if r.state.Child == nil || r.state.Command() != nil {
		return ""
	}
	for _, name := range r.state.Extensions.Guards {
		if why := extension.Lost(r.known, name); why != "" {
			return fmt.Sprintf("It cannot work without the extension %s, which guarded its parent, and %s. Mend that and reload, or have an admin switch it off.", name, why)
		}
	}
	return ""
}

// failUnguarded drops the unread messages too, or each would begin another turn.
func (r *run) failUnguarded(why string) {
	for _, heard := range r.state.Messages() {
		if heard.News != "" {
			r.shelve(asRead(heard))
		}
		unread := session.Occasion{Moment: session.Prompt, Request: heard.Request.ID}
		r.record(session.Event{Said: &session.Said{Occasion: unread, Watcher: "guards", Say: session.Say{Halt: why}}})
	}
	r.fail(why)
}
