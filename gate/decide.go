package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"github.com/wilco/wilco/gate/tree"
)

// Workspace is the folder that a call runs in.
type Workspace struct {
	Root string // absolute
	FS   fs.FS  // the files under Root; nil when there are none
}

// judgement gathers what is found about one call. Each string is the first reason
// of its kind, and the fields are in order of precedence.
type judgement struct {
	*Policy
	mode Mode
	tree tree.Tree

	denied  string // in every mode
	changes string // denied in plan
	asked   string // in every mode
	open    string // nothing allows it, and the mode asks
	allowed string

	unproven bool // the call is not proven to be read-only
	observed bool // an observe rule covers some of it
	strays   bool // it may use a path outside the workspace
	walks    int
	needs    []*Need
	decision Decision
}

func (p *Policy) newJudgement(mode Mode, ws Workspace) *judgement {
	return &judgement{Policy: p, mode: mode, tree: tree.Tree{Root: path.Clean(cmp.Or(ws.Root, "/workspace")), FS: ws.FS}}
}

// Decide says whether the call may run.
func (p *Policy) Decide(mode Mode, call Call, ws Workspace) Decision {
	j := p.newJudgement(mode, ws)
	j.call(call)
	d := j.decision
	switch {
	case !slices.Contains(modes, mode):
		return Decision{Verdict: Deny, Reason: fmt.Sprintf("The mode %q is unknown; set plan, manual, code-only or auto.", mode)}
	case j.denied != "":
		return Decision{Verdict: Deny, Reason: j.denied + "."}
	case j.changes != "" && mode == Plan:
		return Decision{Verdict: Deny, Reason: "Plan mode only reads the workspace, and " + j.changes + "."}
	case j.asked != "":
		d.Verdict, d.Reason = Ask, j.asked+"."
	case j.open != "":
		d.Verdict, d.Reason = Ask, "No rule allows this in "+string(mode)+" mode, and "+j.open+"."
	default:
		d.Verdict, d.Reason = Allow, cmp.Or(j.allowed, "It only reads the workspace")+"."
	}
	d.ReadOnly = !j.unproven
	for _, need := range j.needs {
		own := *need
		own.From = slices.Clone(need.From)
		d.Needs = append(d.Needs, own)
	}
	return d
}

// note keeps the first reason of a kind.
func note(reason *string, format string, args ...any) {
	if *reason == "" {
		*reason = fmt.Sprintf(format, args...)
	}
}

// show quotes the model's text for a reason: short, on one line, and with
// invisible characters escaped.
func show(text string) string {
	if runes := []rune(text); len(runes) > 80 {
		text = string(runes[:80]) + "…"
	}
	return strconv.Quote(text)
}

// restrict applies the deny and ask rules that match.
func (j *judgement) restrict(deny, ask []*rule, what string, match func(*rule) bool) {
	if r := first(deny, match); r != nil {
		note(&j.denied, "The rule %s denies %s", r.text, what)
	}
	for _, r := range ask {
		if match(r) {
			note(&j.asked, "The rule %s requires approval for %s", r.text, what)
			j.require(r)
		}
	}
}

// suspect asks on behalf of the deny and ask rules that might match.
func (j *judgement) suspect(deny, ask []*rule, why string, match func(*rule) bool) {
	for _, rules := range [][]*rule{deny, ask} {
		for _, r := range rules {
			if (j.asked == "" || r.need != nil) && match(r) {
				note(&j.asked, "The rule %s may apply, because %s", r.text, why)
				j.require(r)
			}
		}
	}
}

func (j *judgement) require(r *rule) {
	if r.need != nil && !slices.Contains(j.needs, r.need) {
		j.needs = append(j.needs, r.need)
	}
}

// effect settles something that is not proven to only read, given the observe
// and allow rules that cover it, if any, and the strictest mode that frees it.
func (j *judgement) effect(why string, observe, allow *rule, freeFrom Mode) {
	j.unproven = true
	if observe != nil {
		j.observed = true
		note(&j.allowed, "The observe rule %s allows it", observe.text)
		return
	}
	note(&j.changes, "%s", why)
	switch {
	case allow != nil:
		note(&j.allowed, "The rule %s allows it", allow.text)
	case freeFrom.Looser(j.mode):
		note(&j.open, "%s", why)
	default:
		j.allowed = "No rule restricts it, and " + string(j.mode) + " mode allows it"
	}
}

// decode reads a call's input as its tool will.
func decode[T any](j *judgement, call Call) (input T, ok bool) {
	if len(call.Input) == 0 {
		return input, true
	}
	if err := json.Unmarshal(call.Input, &input); err != nil {
		note(&j.denied, "The input does not fit the tool's schema (%v)", err)
		return input, false
	}
	return input, true
}

func (j *judgement) call(call Call) {
	call.Tool = currentName(call.Tool)
	subjects := j.subjects(call)
	match := func(r *rule) bool {
		return (r.covers(call.Tool) || classes[call.Tool] == fetch && r.covers("WebFetch")) && (r.bare ||
			r.subject != nil && slices.ContainsFunc(subjects, r.subject.match) ||
			r.param != "" && slices.ContainsFunc(scalars(call.Input, r.param), r.value.match))
	}
	j.restrict(j.deny.tools, j.ask.tools, "this use of "+show(call.Tool), match)
	observe, allow := first(j.observe.tools, match), first(j.allow.tools, match)
	if call.Tool == "CronCreate" {
		note(&j.asked, "A schedule acts later, when nobody may be watching, so it always asks")
	}
	class := classes[call.Tool]
	if call.Indirect && class == other {
		class = starts
	}
	switch class {
	case runs:
		j.bash(call, observe, allow)
	case reads, edits:
		for _, name := range j.filePaths(call) {
			j.file(call, name, allow)
		}
	case debugs:
		j.debug(call, allow)
	case fetch:
		j.fetch(call, observe, allow)
	case pushes:
		if j.effect("it pushes to GitHub", nil, allow, Auto); allow == nil {
			note(&j.asked, "A pull request asks in every mode, unless an allow rule names the tool")
		}
	case inert:
		j.allowed = call.Tool + " changes nothing"
	case looks:
		j.unproven, j.allowed = true, call.Tool+" only changes what the browser shows"
	case keeps:
		j.unproven, j.allowed = true, "The thread is shown every change to the notes"
		note(&j.changes, "a note outlives the thread")
	case starts:
		j.unproven, j.allowed = true, "Whatever "+call.Tool+" starts is checked in its turn"
	default:
		j.effect(show(call.Tool)+" reaches beyond the workspace", observe, allow, Auto)
	}
}
