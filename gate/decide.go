package gate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/wilco/wilco/gate/tree"
)

// Workspace is the folder that a call runs in.
type Workspace struct {
	Root string // absolute
	FS   fs.FS  // the files under Root; nil when there are none
}

// judge gathers what is found about one call. Each string is the first reason
// of its kind, and the fields are in order of precedence.
type judge struct {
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

func (p *Policy) newJudge(mode Mode, ws Workspace) *judge {
	return &judge{Policy: p, mode: mode, tree: tree.Tree{Root: path.Clean(cmp.Or(ws.Root, "/workspace")), FS: ws.FS}}
}

// Decide says whether the call may run.
func (p *Policy) Decide(mode Mode, call Call, ws Workspace) Decision {
	j := p.newJudge(mode, ws)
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
func (j *judge) restrict(deny, ask []*rule, what string, match func(*rule) bool) {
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
func (j *judge) suspect(deny, ask []*rule, why string, match func(*rule) bool) {
	for _, rules := range [][]*rule{deny, ask} {
		for _, r := range rules {
			if (j.asked == "" || r.need != nil) && match(r) {
				note(&j.asked, "The rule %s may apply, because %s", r.text, why)
				j.require(r)
			}
		}
	}
}

func (j *judge) require(r *rule) {
	if r.need != nil && !slices.Contains(j.needs, r.need) {
		j.needs = append(j.needs, r.need)
	}
}

// effect settles something that is not proven to only read, given the observe
// and allow rules that cover it, if any, and the strictest mode that frees it.
func (j *judge) effect(why string, observe, allow *rule, freeFrom Mode) {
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
func decode[T any](j *judge, call Call) (input T, ok bool) {
	if len(call.Input) == 0 {
		return input, true
	}
	if err := json.Unmarshal(call.Input, &input); err != nil {
		note(&j.denied, "The input does not fit the tool's schema (%v)", err)
		return input, false
	}
	return input, true
}

func (j *judge) call(call Call) {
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

// subjects gives what Agent(...), Skill(...) and Workflow(...) rules look at.
func (j *judge) subjects(call Call) []string {
	switch call.Tool {
	case "Agent":
		in, _ := decode[struct {
			Type string `json:"subagent_type"`
		}](j, call)
		return spellings(cmp.Or(strings.TrimSpace(in.Type), "general-purpose"), "")
	case "Skill":
		in, _ := decode[struct{ Skill, Args string }](j, call)
		name := strings.TrimPrefix(strings.TrimSpace(in.Skill), "/")
		return append(spellings(name, ""), spellings(name, " "+in.Args)...)
	case "Workflow":
		in, _ := decode[struct{ Name string }](j, call)
		return spellings(in.Name, "")
	}
	return nil
}

// spellings lets a rule take plugin:name by that, by name alone, or as plugin:*,
// which is compiled like "plugin *".
func spellings(name, rest string) []string {
	all := []string{name + rest}
	if at := strings.LastIndex(name, ":"); at >= 0 {
		all = append(all, name[at+1:]+rest)
	}
	for at, c := range name {
		if c == ':' && len(all) < 32 { // deeper than any folder that is read
			all = append(all, name[:at]+" ")
		}
	}
	return all
}

// scalars gives every value that a tool might take for a top-level input, since
// a key may be repeated or differ in case.
func scalars(input json.RawMessage, name string) (values []string) {
	decoder := json.NewDecoder(bytes.NewReader(input))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var raw json.RawMessage
		token, err := decoder.Token()
		if err != nil || decoder.Decode(&raw) != nil {
			break
		}
		if key, _ := token.(string); !strings.EqualFold(key, name) || strings.ContainsRune("[{n", rune(raw[0])) {
			continue
		}
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		values = append(values, text)
	}
	return values
}

func (j *judge) fetchHost(call Call) (hostPattern, string, bool) {
	in, _ := decode[struct{ URL string }](j, call)
	host, scheme, ok := urlHost(in.URL)
	if !ok {
		note(&j.denied, "%s is not an http or https URL with a plain ASCII host", show(in.URL))
	}
	return host, scheme, ok
}

func (j *judge) fetch(call Call, observe, allow *rule) {
	host, scheme, ok := j.fetchHost(call)
	if !ok {
		return
	}
	target := host.on(scheme)
	j.restrict(j.deny.domains, j.ask.domains, "fetching from "+host.String(), func(r *rule) bool { return r.domain.match(target) })
	if j.AllowsHost(target.name, target.port) {
		allow = cmp.Or(allow, &rule{text: "that lists the host " + target.name})
	}
	j.effect("it fetches from "+host.String(), cmp.Or(observe, j.observe.host(target)), cmp.Or(allow, j.allow.host(target)), Auto)
}
