package catalog

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func skillFrom(text string) (*Skill, string, error) {
	d, _ := Parse([]byte(text)) // plain Markdown will do
	s, remarks, err := parseSkill(d, "folder", false, Origin{})
	return s, strings.Join(remarks, "\n"), err
}

const cleanSkill = `---
name: Ship It
description: Ships
when_to_use: When asked.
argument-hint: [target, env]
arguments: target env
allowed-tools: read, Bash(git add:*) Task
disallowed-tools: [MultiEdit]
disable-model-invocation: Yes
context: fork
agent: worker
effort: high
hooks:
  PreToolUse:
    - matcher: &tool Bash
      hooks:
        - type: command
          command: true
          args: [1.10, *tool]
          timeout: 1.5
          once: true
---
Ship $target.`

func TestASkillAsPeopleSaveItGivesTheSame(t *testing.T) {
	want := &Skill{
		Name: "folder", Label: "Ship It", Description: "Ships When asked.", Body: "Ship $target.", ArgumentHint: "[target, env]", Arguments: []string{"target", "env"},
		Written: []string{"read", "Bash(git add:*)", "Task"}, Allowed: []string{"Read", "Bash(git add:*)", "Agent"}, Disallowed: []string{"Edit"},
		OnlyPeople: true, Fork: true, Background: true, Agent: "worker", Thinking: "high",
		Hooks: []Hook{{Event: "PreToolUse", Matcher: "Bash", Type: "command", Command: "true", Args: []string{"1.10", "Bash"}, Timeout: 1500 * time.Millisecond, Once: true}},
	}
	for _, text := range []string{cleanSkill, "\ufeff" + strings.ReplaceAll(cleanSkill, "\n", "\r\n"), strings.Replace(cleanSkill, "effort", "x: a: [b] [c]\neffort", 1)} {
		if got, remarks, err := skillFrom(text); err != nil || remarks != "" || !reflect.DeepEqual(got, want) {
			t.Errorf("%q\ngave %+v, %s, %v", text, got, remarks, err)
		}
	}
	if s, _, _ := skillFrom("# Title\nline\n\nMore."); s.Description != "Title\nline" {
		t.Errorf("the description is %q", s.Description)
	}
	if s, _, _ := skillFrom(strings.Repeat("é", 5000)); len([]rune(s.Description)) != maxDescription {
		t.Errorf("the description has %d bytes", len(s.Description))
	}
}

func TestAFaultInASkillNeverLoosensIt(t *testing.T) {
	s, remarks, err := skillFrom("---\nallowed-tools: *, Write(a), mcp__*, Grep, Bash(ls\ndisable-model-invocation: ture\nhooks:\n  pre: echo\n---\nGo")
	if err != nil || !slices.Equal(s.Allowed, []string{"Grep"}) || !s.OnlyPeople || strings.Count(remarks, "grants nothing") != 4 || !strings.Contains(remarks, `"pre" is not a hook event`) {
		t.Errorf("%+v, %s, %v", s, remarks, err)
	}
	bomb := "hooks:\n  PreToolUse: &a0 [x, x, x, x]"
	for i := range 30 {
		bomb += fmt.Sprintf("\n  k%d: &a%d [*a%[1]d, *a%[1]d, *a%[1]d]", i, i+1)
	}
	for keys, want := range map[string]string{
		"disallowed-tools: Bash(rm":                "closing parenthesis",
		"disallowed-tools: a/b":                    "write a tool's name",
		"disalowed-tools: Bash(rm":                 "closing parenthesis",
		"hooks:\n  PreToolUse:\n    - hooks: [{}]": "has no command",
		"hooks:\n  PreToolUs: []":                  "did you mean PreToolUse",
		"hooks:\n  PreToolUse: [a] [b]":            "valid YAML",
		bomb:                                       "may be guards",
	} {
		if s, _, err := skillFrom("---\n" + keys + "\n---\nGo"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %+v, %v", keys, s, err)
		}
	}
	dir := folderOf(t, map[string]string{"commands/ruled.md": "---\nText after a rule.", "commands/open.md": "---\ndisallowed-tools: Bash\nText"})
	mustHold(t, ReadPath(dir, "."), "command ruled", "open.md was skipped: its frontmatter never ends", "ruled.md: its frontmatter never ends")
}

func TestAnAgentsOwnParts(t *testing.T) {
	a := with(t, "runtime: Claude\nskills: [a, b]\ntools: Read, Write(docs/**)\nmcpServers:\n  - shared\n  - own: {command: serve, args: [8]}\nhooks: {Stop: [{hooks: [{command: x}]}]}")
	if a.Runtime != "claude" || len(a.Skills) != 2 || !slices.Equal(a.Tools, []string{"Read"}) || len(a.Servers) != 1 || a.Servers[0].Args[0] != "8" || a.Hooks[0].Command != "x" {
		t.Errorf("%+v", a)
	}
	if a := with(t, "runtime: pi\npermissionMode: ignore\nhooks:\n  pre: |\n    echo"); a.Runtime != "" || a.Mode != "" || a.Hooks != nil {
		t.Errorf("%+v", a)
	}
	if _, _, err := parseText("---\nname: a\nruntime: codex\n---\n"); err == nil || !strings.Contains(err.Error(), "use claude") {
		t.Errorf("an unknown runtime gave %v", err)
	}
	if a, _, err := parseText(named(`"SE: AI/ML & more"`)); err != nil || a.Name != "SE-AI-ML-more" {
		t.Errorf("%+v, %v", a, err)
	}
}

func FuzzParseSkill(f *testing.F) {
	f.Add(cleanSkill)
	f.Add("---\nhooks: &a {Stop: *a, <<: [b], ? c: !!x d}\nargument-hint: {a}\n---")
	f.Fuzz(func(t *testing.T, text string) {
		if s, _, err := skillFrom(text); err == nil && new(Set).With(Found{Skills: []*Skill{s}}).Skill(s.Name) != s {
			t.Fatalf("%q cannot be found", s.Name)
		}
	})
}
