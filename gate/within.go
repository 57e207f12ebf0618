package gate

import (
	"slices"
	"strings"

	"github.com/wilco/wilco/gate/shell"
)

// Within reports whether patterns, written like allow rules, take in the whole
// of a call. Unlike Decide, it lets nothing pass for merely reading.
func Within(patterns []string, call Call, ws Workspace) bool {
	p, err := Compile(Rules{Allow: patterns})
	if err != nil {
		return false
	}
	j := p.newJudgement(Manual, ws)
	switch class := classes[call.Tool]; class {
	case runs:
		in, ok := decode[bashInput](j, call)
		return ok && j.commandWithin(in.Command)
	case reads, edits:
		if class == reads && strings.HasPrefix(j.filePath(call), savedOutput) {
			return true
		}
		rules := slices.Concat(p.allow.reads, p.allow.edits)
		return !slices.ContainsFunc(j.filePaths(call), func(path string) bool {
			names, inside := j.fileNames(path)
			return !inside || slices.ContainsFunc(names, func(name string) bool { return first(rules, j.matchesAny([]string{name})) == nil })
		})
	case fetch:
		host, scheme, ok := j.fetchHost(call)
		return ok && p.allow.host(host.on(scheme)) != nil
	}
	subjects := j.subjects(call)
	return first(p.allow.tools, func(r *rule) bool { return r.subject != nil && slices.ContainsFunc(subjects, r.subject.match) }) != nil
}

func (j *judgement) commandWithin(command string) bool {
	if first(j.allow.commands, func(r *rule) bool { return r.spellsOut(command) }) != nil {
		return true
	}
	script := shell.Analyse(command, j.tree)
	unlisted := func(part *shell.Part) bool {
		return first(j.allow.commands, func(r *rule) bool { return r.allows(part) }) == nil
	}
	writes := func(a shell.Access) bool { return a.Kind > shell.Read }
	return !script.Incomplete && !tooLong(command) && !slices.ContainsFunc(script.Parts, unlisted) && !slices.ContainsFunc(script.Redirects, writes)
}

// MayMatch reports whether patterns, written like deny rules, cover any of a
// call, or cannot be shown not to.
func MayMatch(patterns []string, call Call, ws Workspace) bool {
	var rules Rules // only an approvals rule leaves a trace of having matched
	for _, pattern := range patterns {
		rules.Approvals = append(rules.Approvals, ApprovalRule{Match: pattern})
	}
	p, err := Compile(rules)
	if err != nil {
		return true
	}
	j := p.newJudgement(Auto, ws)
	j.call(call)
	return len(j.needs) > 0
}
