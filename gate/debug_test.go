package gate

import (
	"slices"
	"testing"
)

func TestDebuggerIsGatedAsItsCommand(t *testing.T) {
	launch := &Debugging{Does: Resumes, Command: "go test ./db", Adapter: "dlv dap"}
	launchWithCode := &Debugging{Does: Injects, Command: "go test ./db", Adapter: "dlv dap"}
	step, inject, look, control := &Debugging{Does: Resumes}, &Debugging{Does: Injects}, &Debugging{Does: Looks}, &Debugging{Does: Controls}
	tests, all := []string{"Bash(go test *)"}, []string{"Bash"}
	for name, c := range map[string]struct {
		call  *Debugging
		mode  Mode
		rules Rules
		want  Verdict
	}{
		"a launch asks":                 {launch, CodeOnly, Rules{}, Ask},
		"allowed as its command":        {launch, Manual, Rules{Allow: tests}, Allow},
		"allowing dap frees no command": {launch, Manual, Rules{Allow: []string{"dap"}}, Ask},
		"denied as its command":         {launch, Auto, Rules{Allow: []string{"dap"}, Deny: tests}, Deny},
		"denied with all of Bash":       {launch, Auto, Rules{Deny: all}, Deny},
		"denied as its adapter":         {launch, Auto, Rules{Deny: []string{"Bash(dlv *)"}}, Deny},
		"asked for as its adapter":      {launch, Auto, Rules{Ask: []string{"Bash(dlv *)"}}, Ask},
		"asked for by name":             {launch, Auto, Rules{Ask: []string{"dap"}}, Ask},
		"other rules leave it":          {launch, Auto, Rules{Deny: []string{"Bash(kubectl *)"}}, Allow},
		"not observed in plan mode":     {launch, Plan, Rules{Observe: tests}, Deny},
		"conditions that may run code":  {launchWithCode, Manual, Rules{Allow: tests}, Ask},
		"a step":                        {step, Manual, Rules{}, Allow},
		"a step in plan mode":           {step, Plan, Rules{}, Deny},
		"a look in plan mode":           {look, Plan, Rules{}, Allow},
		"a stop in plan mode":           {control, Plan, Rules{}, Allow},
		"code asks":                     {inject, Manual, Rules{Allow: tests}, Ask},
		"code that is allowed":          {inject, Manual, Rules{Allow: []string{"dap"}}, Allow},
		"code may be what is denied":    {inject, Auto, Rules{Allow: []string{"dap"}, Deny: []string{"Bash(kubectl *)"}}, Ask},
		"code where Bash asks":          {inject, Auto, Rules{Ask: all}, Ask},
		"code in plan mode":             {inject, Plan, Rules{Observe: []string{"dap"}}, Deny},
		"nothing known":                 {nil, Manual, Rules{}, Ask},
	} {
		p, err := Compile(c.rules)
		if err != nil {
			t.Fatal(name, err)
		}
		d := p.Decide(c.mode, Call{Tool: "dap", Debugging: c.call}, Workspace{})
		if d.Verdict != c.want || d.ReadOnly != (c.call == look) || d.Unmatched {
			t.Errorf("%s: got %+v, want %s", name, d, c.want)
		}
	}

	p, err := Compile(Rules{
		Approvals:   []ApprovalRule{{Match: tests[0], Need: Need{Quorum: 2}}},
		Credentials: []CredentialRule{{Match: tests[0], Secrets: []string{"TOKEN"}, Hosts: []string{"example.com"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, call := range []*Debugging{launch, inject} {
		if d := p.Decide(Auto, Call{Tool: "dap", Debugging: call}, Workspace{}); len(d.Needs) != 1 || d.Secrets != nil || d.Hosts != nil {
			t.Errorf("%+v got %+v, want the quorum and no credentials", call, d)
		}
	}
	if got := NarrowRules(Call{Tool: "dap", Debugging: launch}, Workspace{}); !slices.Equal(got, tests) {
		t.Errorf("a launch offers %q", got)
	}
}

func TestDiagnosticsAreReads(t *testing.T) {
	call := Call{Tool: "lsp_diagnostics", Input: []byte(`{"files":["a.go","b.go"]}`)}
	for rule, want := range map[string]Verdict{"Bash": Allow, "Read(c.go)": Allow, "Read(b.go)": Deny, "Read": Deny, "LSP": Deny} {
		p, err := Compile(Rules{Deny: []string{rule}})
		if err != nil {
			t.Fatal(err)
		}
		if d := p.Decide(Plan, call, Workspace{}); d.Verdict != want {
			t.Errorf("with %s denied: %+v", rule, d)
		}
	}
}
