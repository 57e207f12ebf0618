package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wilco/wilco/dispatcher/wire"
)

func TestAgentKeysAreCheckedAtStartUp(t *testing.T) {
	for text, want := range map[string]string{
		"catalog: [nowhere]":        "line 1: catalog[0]",
		`catalog: [""]`:             "this is empty",
		"\nagent_order: [plan, x]":  `line 2: agent_order[1]: there is no agent named "x"`,
		"default_agent: wroker":     "the agents are debugger",
		`symbols: {"??": worker}`:   "one mark",
		`symbols: {">": worker}`:    "one mark",
		`symbols: {".": nobody}`:    "no agent named",
		"subagent_model: sonet":     "haiku, sonnet",
		"max_parallel_agents: 0":    "at least 1",
		"catalogue: [x]":            `did you mean "catalog"`,
		`symbols: {"?": Explorer}`:  "",
		"subagent_model: Opus:high": "",
	} {
		if _, err := load(t, text); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
	if c, err := load(t, "workspace: https://me:pw@example.com/a.git\ndefault_agent: theirs"); err != nil || len(c.Warnings) != 1 ||
		c.Settings(wire.Thread{}).Repository != "https://example.com/a.git" {
		t.Errorf("an agent that a repository might define gave %v", err)
	}
}

func TestCatalogsAreLaidOverEachOtherAndHomeIsReadOnlyIfListed(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for folder, prompt := range map[string]string{".claude/agents": "Mine.", "team": "Ours."} {
		if err := os.MkdirAll(filepath.Join(home, folder), 0o755); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(filepath.Join(home, folder, "w.md"), []byte("---\nname: worker\n---\n"+prompt), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	c, err := load(t, "channels:\n  slack:C01: {catalog: [~/.claude]}\n  slack:C02: {catalog: [~/.claude, ~/team]}")
	if err != nil {
		t.Fatal(err)
	}
	for channel, want := range map[string]string{"C00": "You make the change", "C01": "Mine.", "C02": "Ours."} {
		if worker, _ := c.Settings(wire.Thread{Platform: wire.Slack, Channel: channel}).Catalog.AtStart.Find("worker"); !strings.HasPrefix(worker.Prompt, want) {
			t.Errorf("%s has the worker %q", channel, worker.Prompt)
		}
	}
}
