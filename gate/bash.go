package gate

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wilco/wilco/gate/shell"
)

// maxProven is the length, in characters, past which a command is neither
// proven to be read-only nor covered by a pattern that allows.
const maxProven = 10_000

type bashInput struct {
	Command         string   `json:"command"`
	Hosts           []string `json:"hosts"`
	RunInBackground bool     `json:"run_in_background"`
	DisableSandbox  bool     `json:"dangerouslyDisableSandbox"`
}

// bash judges a command, given the rules that cover the whole tool, if any.
func (j *judgement) bash(call Call, observe, allow *rule) {
	in, ok := decode[bashInput](j, call)
	if !ok {
		return
	}
	if strings.TrimSpace(in.Command) == "" {
		note(&j.denied, "%s needs a command", call.Tool)
		return
	}
	script := shell.Analyse(in.Command, j.tree)
	switch {
	case script.Incomplete:
		j.effect(script.Unknown, nil, nil, Auto)
		j.suspect(slices.Concat(j.deny.reads, j.deny.edits), slices.Concat(j.ask.reads, j.ask.edits), script.Unknown, always)
	case tooLong(in.Command):
		j.effect("the command is longer than 10,000 characters", observe, allow, Auto)
	}
	if script.Unknown != "" {
		j.suspect(j.deny.commands, j.ask.commands, script.Unknown, always)
	}
	j.restrict(j.deny.commands, j.ask.commands, show(in.Command), func(r *rule) bool {
		return r.command.compound && slices.ContainsFunc(script.Chains, r.command.match)
	})
	whole := func(r *rule) bool { return r.spellsOut(in.Command) }
	observe, allow = cmp.Or(observe, first(j.observe.commands, whole)), cmp.Or(allow, first(j.allow.commands, whole))
	for _, part := range script.Parts {
		j.part(part, observe, allow)
	}
	for _, access := range script.Redirects {
		j.redirect(access)
	}
	j.explicitHosts(in.Hosts, j.grantCredentials(in.Command, script))
	if in.DisableSandbox {
		j.effect("it asks to leave the sandbox", nil, nil, Auto)
		note(&j.asked, "The call asks to leave the sandbox")
	}
	j.unproven = j.unproven || in.RunInBackground || call.Tool == "Monitor"
	slices.Sort(j.decision.Scripts)
	slices.Sort(j.decision.Hosts)
	j.decision.Scripts, j.decision.Hosts = slices.Compact(j.decision.Scripts), slices.Compact(j.decision.Hosts)
	j.decision.Unmatched = call.Tool == "Bash" && len(in.Hosts) == 0 && !tooLong(in.Command) && j.onlyModeAsks(script)
}

func tooLong(command string) bool { return utf8.RuneCountInString(command) > maxProven }

// spellsOut reports whether the rule is a whole chain, and so covers its parts.
func (r *rule) spellsOut(command string) bool {
	return r.command.compound && r.command.exact() && r.command.match(strings.TrimSpace(command))
}

// onlyModeAsks reports whether the command asks, and touches on nothing that a
// rule or a person must decide.
func (j *judgement) onlyModeAsks(script *shell.Script) bool {
	d := j.decision
	if j.open == "" || j.asked != "" || j.strays || script.Unknown != "" || len(d.Hosts)+len(d.Secrets) > 0 || d.Hint != "" {
		return false
	}
	pathRules := slices.Concat(j.deny.reads, j.deny.edits, j.ask.reads, j.ask.edits)
	guarded := func(name string) bool {
		names, inside := j.tree.Resolve(name)
		return !inside || strings.Contains(name, shell.Hole) || slices.ContainsFunc(names, protected) || first(pathRules, j.matchesAny(names)) != nil
	}
	return !slices.ContainsFunc(script.Parts, func(part *shell.Part) bool {
		return len(part.URLs) > 0 || slices.ContainsFunc(part.Mentions, guarded)
	})
}

func always(*rule) bool { return true }

func (j *judgement) part(part *shell.Part, observe, allow *rule) {
	j.restrictPart(part)
	why := j.partEffect(part)
	for _, name := range part.Scripts {
		if rel, inside := j.tree.Real(name); inside && rel != "." && !strings.Contains(name, shell.Hole) {
			j.decision.Scripts = append(j.decision.Scripts, rel)
		}
	}
	if why == "" {
		return
	}
	match := func(r *rule) bool { return r.allows(part) }
	observe, allow = cmp.Or(observe, first(j.observe.commands, match)), cmp.Or(allow, first(j.allow.commands, match))
	j.effect(show(part.Text)+" "+why, observe, allow, Auto)
	// A host is granted only by a person who sees it on a card.
	granted := observe == nil && allow == nil && j.mode != Auto
	for _, address := range part.URLs {
		address, _, _ = strings.Cut(strings.Replace(address, shell.Hole, "*"+shell.Hole, 1), shell.Hole)
		if host, scheme, ok := urlHost(address); ok && granted && j.deny.host(host.on(scheme)) == nil {
			j.reach(host, scheme)
		}
	}
}

// partEffect applies the file rules, and says why the part is not proven to
// only read the workspace, if it is not.
func (j *judgement) partEffect(part *shell.Part) string {
	why := part.Effect
	for _, access := range part.Files {
		outside := j.access(access)
		why, j.strays = cmp.Or(why, outside), j.strays || outside != ""
	}
	return why
}

func (r *rule) allows(part *shell.Part) bool {
	c := r.command
	exactOnly := part.ExactOnly || r.added && namesAProgram(part)
	return (c.exact() || !exactOnly) && slices.ContainsFunc(part.Forms, func(form shell.Form) bool {
		return (form.Skip == 0 || len(c.full[0]) > form.Skip) && c.match(form.Text)
	})
}

func (j *judgement) restrictPart(part *shell.Part) {
	if len(j.deny.commands)+len(j.ask.commands) == 0 {
		return
	}
	runs, what := slices.Compact(part.Runs), show(part.Text)
	j.restrict(j.deny.commands, j.ask.commands, what, func(r *rule) bool { return slices.ContainsFunc(runs, r.command.match) })
	j.suspect(j.deny.commands, j.ask.commands, what+" has its options in another order", func(r *rule) bool {
		return slices.ContainsFunc(part.Commands, r.command.matchesReordered)
	})
	var guesses []wildcard
	for i, text := range slices.Concat(part.MayRun, runs) {
		if strings.Contains(text, shell.Hole) || i < len(part.MayRun) {
			guesses = append(guesses, strings.Split(text, shell.Hole))
		}
		if shorter, ok := strings.CutSuffix(text, " "+shell.Hole); ok { // the last word may vanish
			guesses = append(guesses, strings.Split(shorter, shell.Hole))
		}
	}
	if len(guesses) > 0 {
		j.suspect(j.deny.commands, j.ask.commands, "what "+what+" runs is not fully known", func(r *rule) bool {
			return !r.command.compound && slices.ContainsFunc(guesses, r.command.overlaps) ||
				slices.ContainsFunc(part.MayRun, r.command.match)
		})
	}
}

// reach adds a host to the decision unless the policy always allows it.
func (j *judgement) reach(host hostPattern, scheme string) bool {
	if j.AllowsHost(host.name, host.on(scheme).port) {
		return false
	}
	j.decision.Hosts = append(j.decision.Hosts, host.String())
	return true
}

// explicitHosts judges the hosts that a call asks for by name, given those that
// come with its credentials.
func (j *judgement) explicitHosts(names []string, granted []hostPattern) {
	for _, name := range names {
		host, err := parseHost(name)
		if err != nil || strings.Contains(host.name, "*") {
			note(&j.denied, "%s is not a host; give hosts as example.com or example.com:8443", show(name))
			continue
		}
		j.restrict(j.deny.domains, j.ask.domains, "reaching "+host.String(), func(r *rule) bool {
			return r.domain.match(hostPattern{host.name, cmp.Or(host.port, r.domain.port)})
		})
		if slices.ContainsFunc(granted, func(g hostPattern) bool { return g.match(hostPattern{host.name, cmp.Or(host.port, g.port)}) }) {
			continue
		}
		if j.reach(host, "https") {
			if !j.observed {
				note(&j.changes, "it asks to reach %s", host)
			}
			j.unproven = true
			note(&j.asked, "The command asks to reach %s, which is not among the allowed hosts", host)
		}
	}
}
