package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/lazyre"
)

// scope is a Scope, checked and laid over the one above it.
type scope struct {
	agentworker.Settings
	path  string
	rules gate.Rules
}

func (c *Config) readScope(path string, written Scope, above scope) (s scope, err error) {
	s = above
	s.path = path
	if written.Model != "" {
		ref, err := model.ParseRef(written.Model)
		if err != nil {
			return s, c.src.errorAt(path+"model", err)
		}
		s.Model = &ref
	}
	if written.Mode != "" {
		if s.Mode, err = gate.ParseMode(written.Mode); err != nil {
			return s, c.src.errorAt(path+"mode", err)
		}
	}
	if written.Workspace != nil {
		if s.Workspace, err = Source(strings.TrimSpace(*written.Workspace), c.dir); err != nil {
			return s, c.src.errorAt(path+"workspace", err)
		}
	}
	if written.MaxSteps != nil {
		if s.MaxSteps = *written.MaxSteps; s.MaxSteps < 1 {
			return s, c.src.errorAt(path+"max_steps", errors.New("this must be at least 1"))
		}
	}
	if written.ApprovalTimeout != "" {
		if s.ApprovalTimeout, err = duration(written.ApprovalTimeout); err != nil {
			return s, c.src.errorAt(path+"approval_timeout", err)
		}
	}
	if written.ApproversChannel != "" {
		if s.ApproversChannel, err = approversChannel(written.ApproversChannel); err != nil {
			return s, c.src.errorAt(path+"approvers_channel", err)
		}
	}
	if err := c.readPullRequests(written, &s); err != nil {
		return s, err
	}
	if err := c.readCode(written.CodeScope, &s); err != nil {
		return s, err
	}
	if err := c.readAgents(written.AgentScope, &s); err != nil {
		return s, err
	}
	if err := c.readBindings(written, &s); err != nil {
		return s, err
	}
	if s.rules, err = c.readRules(path, written, above.rules); err != nil {
		return s, err
	}
	s.Policy, err = gate.Compile(s.rules)
	return s, err
}

func duration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || d < time.Second {
		return 0, fmt.Errorf("%q is not a time of a second or more; write it like 30m or 72h", text)
	}
	return d, nil
}

func approversChannel(written string) (string, error) {
	key, err := ChannelKey(written)
	if err != nil || strings.HasPrefix(key, "web:") {
		return "", errors.New("name a channel by its id: slack:C… or discord:NUMBER")
	}
	return key, nil
}

// remote matches URLs, and git's short form user@host:path.
var remote = lazyre.New(`^[^/]+:`)

// Source checks a workspace as it was written, and resolves a folder from dir.
func Source(written, dir string) (source string, err error) {
	if source = written; written != "" && !remote.MatchString(written) {
		if source, err = absolute(written, dir); err != nil {
			return "", err
		}
	}
	return source, workspace.CheckSource(source)
}

func (c *Config) readRules(path string, written Scope, rules gate.Rules) (gate.Rules, error) {
	asRule := func(list gate.Verdict) func(string) error {
		return func(rule string) error { return gate.CheckRule(list, rule) }
	}
	for _, list := range []struct {
		key     string
		entries []string
		into    *[]string
		check   func(string) error
	}{
		{"permissions.allow", written.Permissions.Allow, &rules.Allow, asRule(gate.Allow)},
		{"permissions.observe", written.Permissions.Observe, &rules.Observe, gate.CheckObserveRule},
		{"permissions.ask", written.Permissions.Ask, &rules.Ask, asRule(gate.Ask)},
		{"permissions.deny", written.Permissions.Deny, &rules.Deny, asRule(gate.Deny)},
		{"hosts", written.Hosts, &rules.Hosts, gate.CheckHost},
	} {
		for i, entry := range list.entries {
			if err := list.check(entry); err != nil {
				return rules, c.src.errorAt(fmt.Sprintf("%s%s[%d]", path, list.key, i), err)
			}
		}
		*list.into = slices.Concat(*list.into, list.entries)
	}
	rules.Approvals = slices.Clone(rules.Approvals)
	for i, section := range written.Approvals {
		rule, err := c.readApproval(fmt.Sprintf("%sapprovals[%d]", path, i), section)
		if err != nil {
			return rules, err
		}
		rules.Approvals = append(rules.Approvals, rule)
	}
	rules.Credentials = slices.Clone(rules.Credentials)
	for i, section := range written.Credentials {
		rule, err := c.readCredential(fmt.Sprintf("%scredentials[%d]", path, i), section)
		if err != nil {
			return rules, err
		}
		rules.Credentials = append(rules.Credentials, rule)
	}
	return rules, nil
}

func (c *Config) readApproval(path string, section approvalSection) (rule gate.ApprovalRule, err error) {
	rule = gate.ApprovalRule{Match: section.Match, Need: gate.Need{Quorum: 1}}
	if section.Match == "" {
		return rule, c.src.errorAt(path, errors.New("say which calls this is for, as in match: Bash(kubectl delete *)"))
	}
	if err := gate.CheckRule(gate.Ask, section.Match); err != nil {
		return rule, c.src.errorAt(path+".match", err)
	}
	// Left empty, either would quietly ask less than was meant.
	for key, empty := range map[string]bool{".quorum": section.Quorum == nil, ".from": len(section.From) == 0} {
		if empty && c.src.lines[path+key] != 0 {
			return rule, c.src.errorAt(path+key, errors.New("this is empty; fill it in, or remove it for the default"))
		}
	}
	if section.Quorum != nil {
		if rule.Quorum = *section.Quorum; rule.Quorum < 1 {
			return rule, c.src.errorAt(path+".quorum", errors.New("this must be at least 1"))
		}
	}
	if section.Channel != "" {
		if rule.Channel, err = approversChannel(section.Channel); err != nil {
			return rule, c.src.errorAt(path+".channel", err)
		}
	}
	if section.Remind != "" {
		if rule.Remind, err = duration(section.Remind); err != nil {
			return rule, c.src.errorAt(path+".remind", err)
		}
	}
	rule.From, err = c.people(path+".from", section.From)
	return rule, err
}
