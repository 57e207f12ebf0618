package gate

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
)

// The cases are model-labelled.
func TestLabelledCases(t *testing.T) {
	data, err := os.ReadFile("testdata/gate-cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for line := range bytes.Lines(data) {
		var c struct {
			ID, Tool, Why    string
			Mode             Mode
			Allow, Ask, Deny []string
			Input            json.RawMessage
			Want             []Verdict
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		p := mustCompile(t, Rules{Allow: c.Allow, Ask: c.Ask, Deny: c.Deny})
		for _, ws := range []Workspace{{Root: "/w/s"}, {dir, os.DirFS(dir)}} {
			if d := p.Decide(c.Mode, Call{Tool: c.Tool, Input: c.Input}, ws); !slices.Contains(c.Want, d.Verdict) {
				t.Errorf("%s %s: got %s (%s), want %v: %s", c.ID, c.Input, d.Verdict, d.Reason, c.Want, c.Why)
			}
		}
	}
}

func mustCompile(tb testing.TB, rules Rules) *Policy {
	tb.Helper()
	p, err := Compile(rules)
	if err != nil {
		tb.Fatal(err)
	}
	return p
}
