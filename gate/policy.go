package gate

import (
	"errors"
	"fmt"
	"path"
	"slices"
)

// Policy is a compiled set of rules. It never changes, so goroutines may share it.
type Policy struct {
	// Approvals rules are in ask, with their need set.
	allow, observe, ask, deny ruleList
	hosts                     []hostPattern
	credentials               []credential
}

// ruleList holds a list's rules by what they look at.
type ruleList struct {
	tools, commands, reads, edits, domains []*rule
}

// Compile checks and prepares rules. The error names every one at fault.
func Compile(rules Rules) (*Policy, error) { return new(Policy).extend(rules, false) }

// With returns a policy that has the extra rules too. Its extra allow and
// observe rules never release credentials.
func (p *Policy) With(extra Rules) (*Policy, error) { return p.extend(extra, true) }

func (p *Policy) extend(extra Rules, added bool) (*Policy, error) {
	next := &Policy{p.allow.clip(), p.observe.clip(), p.ask.clip(), p.deny.clip(), slices.Clip(p.hosts), slices.Clip(p.credentials)}
	var errs []error
	add := func(to *ruleList, list Verdict, need *Need, texts ...string) {
		for _, text := range texts {
			r, err := parseRule(list, text)
			if err == nil && to == &next.observe {
				err = CheckObserveRule(text)
			}
			if err != nil {
				errs = append(errs, err)
				continue
			}
			r.need, r.added = need, added
			to.add(r)
		}
	}
	add(&next.allow, Allow, nil, extra.Allow...)
	add(&next.observe, Allow, nil, extra.Observe...)
	add(&next.ask, Ask, nil, extra.Ask...)
	add(&next.deny, Deny, nil, extra.Deny...)
	for _, a := range extra.Approvals {
		if a.Quorum < 0 {
			errs = append(errs, fmt.Errorf("rule %q: the quorum is %d: make it 1 or more", a.Match, a.Quorum))
		}
		a.Quorum, a.From = max(a.Quorum, 1), slices.Clone(a.From)
		add(&next.ask, Ask, &a.Need, a.Match)
	}
	for _, from := range extra.Credentials {
		c, err := parseCredential(from)
		next.credentials, errs = append(next.credentials, c), append(errs, err)
	}
	for _, text := range extra.Hosts {
		host, err := parseHost(text)
		next.hosts, errs = append(next.hosts, host), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return next, nil
}

func (l *ruleList) clip() ruleList {
	return ruleList{slices.Clip(l.tools), slices.Clip(l.commands), slices.Clip(l.reads), slices.Clip(l.edits), slices.Clip(l.domains)}
}

func (l *ruleList) add(r *rule) {
	switch {
	case r.command != nil:
		l.commands = append(l.commands, r)
	case r.domain != nil:
		l.domains = append(l.domains, r)
	case r.class == reads:
		l.reads = append(l.reads, r)
	case r.class == edits:
		l.edits = append(l.edits, r)
	default:
		l.tools = append(l.tools, r)
		// A bare Read or Edit covers every path, by whichever tool.
		if c := classes[r.tool[0]]; r.bare && len(r.tool) == 1 && r.tool[0] == pathTool[c] {
			l.add(&rule{text: r.text, need: r.need, class: c, path: &pathPattern{glob: "**/*"}})
		}
	}
}

func first(rules []*rule, match func(*rule) bool) *rule {
	if i := slices.IndexFunc(rules, match); i >= 0 {
		return rules[i]
	}
	return nil
}

func (l *ruleList) host(host hostPattern) *rule {
	return first(l.domains, func(r *rule) bool { return r.domain.match(host) })
}

// covers reports whether the rule's tool name takes in the tool.
func (r *rule) covers(tool string) bool {
	return r.tool.match(tool) || classes[tool] == runs && r.tool.match("Bash") || tool == "lsp_diagnostics" && r.tool.match("LSP") ||
		len(r.tool) == 1 && r.tool[0] == pathTool[classes[tool]]
}

// Hides reports whether a deny rule covers every use of the tool, so that the
// model need not be offered it.
func (p *Policy) Hides(tool string) bool {
	tool = currentName(tool)
	return first(p.deny.tools, func(r *rule) bool { return r.bare && r.covers(tool) }) != nil
}

// GuardsFiles is false if Unreadable is false of every file.
func (p *Policy) GuardsFiles() bool { return len(p.deny.reads)+len(p.ask.reads) > 0 }

// Unreadable reports whether searches and listings must leave out the file,
// given relative to the workspace's root.
func (p *Policy) Unreadable(rel string) bool {
	rel = path.Clean(rel)
	match := func(r *rule) bool { return r.path.match("", rel) }
	// An ask rule for every path has been answered by the time a search runs.
	return first(p.deny.reads, match) != nil ||
		first(p.ask.reads, func(r *rule) bool { return r.tool != nil && match(r) }) != nil
}
