package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/gate/shell"
)

// credential is a compiled CredentialRule.
type credential struct {
	*rule
	secrets []string
	hosts   []hostPattern
}

// CheckCredentialRule says what is wrong with the Match of a CredentialRule.
func CheckCredentialRule(match string) error {
	_, err := parseCredential(CredentialRule{Match: match})
	return err
}

func parseCredential(from CredentialRule) (credential, error) {
	r, err := parseRule(Allow, from.Match)
	switch {
	case err != nil:
		return credential{}, err
	case r.command == nil || r.tool[0] != "Bash":
		err = errors.New("credentials go to one program's commands: write a rule such as Bash(kubectl get *)")
	case r.command.compound:
		err = errors.New("it must be one command, with no pipe, list or redirect")
	default:
		err = shell.CheckHolder(strings.Fields(strings.Join(r.command.full, "*")))
	}
	c := credential{rule: r, secrets: slices.Clone(from.Secrets)}
	for _, text := range from.Hosts {
		host, hostErr := parseHost(text)
		c.hosts, err = append(c.hosts, host), errors.Join(err, hostErr)
	}
	if err != nil {
		return credential{}, fmt.Errorf("rule %q: %w", from.Match, err)
	}
	return c, nil
}

// holds reports whether the step is the rule's own program, with no wrapper,
// and uses no variable but those that the rule spells out.
func (c credential) holds(step shell.Step) bool {
	if step.Trusted > 0 {
		return step.Trusted <= len(c.command.full[0]) && c.command.match(step.Text)
	}
	return c.command.match(step.Forms[0].Text) || c.command.match(step.Forms[1].Text)
}

// grantCredentials gives a command the secrets and hosts that every one of its
// steps, filters aside, is entitled to. It returns the hosts.
func (j *judgement) grantCredentials(command string, script *shell.Script) []hostPattern {
	wanted := slices.DeleteFunc(slices.Clone(j.credentials), func(c credential) bool {
		return !slices.ContainsFunc(script.Parts, func(part *shell.Part) bool {
			return c.allows(part) || slices.ContainsFunc(part.Runs, c.command.match) || slices.ContainsFunc(part.MayRun, c.command.match)
		})
	})
	if len(wanted) == 0 {
		return nil
	}
	var secrets []string
	var hosts []hostPattern
	var holders []*shell.Part
	for _, step := range j.plainSteps(command, script) {
		var own credential
		for _, c := range wanted {
			if c.holds(step) {
				own.rule, own.secrets, own.hosts = c.rule, append(own.secrets, c.secrets...), append(own.hosts, c.hosts...)
			}
		}
		if own.rule == nil && step.Filter {
			continue
		}
		if holders = append(holders, step.Part); len(holders) == 1 {
			secrets, hosts = own.secrets, own.hosts
		}
		secrets, hosts = common(secrets, own.secrets), common(hosts, own.hosts)
	}
	if i := slices.IndexFunc(wanted, func(c credential) bool {
		return len(common(c.secrets, secrets)) < len(c.secrets) || len(common(c.hosts, hosts)) < len(c.hosts)
	}); i >= 0 {
		j.decision.Hint = "This command does not get the credentials of " + wanted[i].text + ". To get them, run it by itself, spelt as that rule " +
			"spells it, with no variable, substitution, wrapper, cd or other command; it may be piped into filters such as grep, head or jq."
	}
	if len(secrets)+len(hosts) == 0 {
		return nil
	}
	j.decision.Secrets = slices.Compact(slices.Sorted(slices.Values(secrets)))
	for _, host := range hosts {
		if j.deny.host(host) == nil {
			j.decision.Hosts = append(j.decision.Hosts, host.String())
		}
	}
	for _, part := range holders {
		j.authorise(part, command)
	}
	return hosts
}

// plainSteps gives nil unless the command is plain and the shell opens no file
// outside the workspace for it.
func (j *judgement) plainSteps(command string, script *shell.Script) []shell.Step {
	for _, a := range script.Redirects {
		if _, inside := j.tree.Resolve(a.Path); !inside || a.Glob || strings.Contains(a.Path, shell.Hole) {
			return nil
		}
	}
	return shell.Plain(command, script)
}

func common[T comparable](a, b []T) []T {
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return !slices.Contains(b, item) })
}

// authorise asks unless the configuration itself lets the part run: neither a
// mode nor a thread's grant hands out credentials.
func (j *judgement) authorise(part *shell.Part, command string) {
	covering := func(list ruleList) *rule {
		return cmp.Or(
			first(list.tools, func(r *rule) bool { return !r.added && r.bare && r.covers("Bash") }),
			first(list.commands, func(r *rule) bool {
				return !r.added && !tooLong(command) && (r.allows(part) || r.spellsOut(command))
			}))
	}
	observe, allow := covering(j.observe), covering(j.allow)
	why := show(part.Text) + " is given credentials"
	j.effect(why, observe, allow, Auto)
	if observe == nil && allow == nil {
		note(&j.asked, "%s, and no configured rule allows it", why)
	}
}

// Reaches reports whether a call that runs under the decision may connect to
// the host. The hosts of credentials may be patterns.
func (p *Policy) Reaches(d Decision, host string, port int) bool {
	patterns := slices.Clip(p.hosts)
	for _, text := range d.Hosts {
		if pattern, err := parseHost(text); err == nil {
			patterns = append(patterns, pattern)
		}
	}
	return p.admits(patterns, host, port)
}
