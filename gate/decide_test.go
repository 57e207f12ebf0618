package gate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTools(t *testing.T) {
	ws := newWorkspace(t)
	for _, c := range []struct {
		policy, tool, input string
		want                Verdict
	}{
		{"manual", "Read", `{"file_path":"` + ws.Root + `/README.md"}`, Allow},
		{"auto", "Read", `{"file_path":"` + ws.Root + `2/README.md"}`, Deny},
		{"auto", "Read", `{"file_path":"outside-link"}`, Deny},
		{"auto", "Read", `{"file_path":"loop"}`, Deny},
		{"auto", "Read", `{"file_path":"~/x"}`, Deny},
		{"auto", "Read", `{}`, Deny},
		{"auto", "Read", `{"file_path":7}`, Deny},
		{"plan; deny Read(**)", "Grep", `{"pattern":"a","path":"output://1"}`, Allow},
		{"auto; deny Read(.env)", "Read", `{"file_path":"env-link"}`, Deny},
		{"auto; deny Read(.env)", "Read", `{"file_path":"README.md","FILE_PATH":".env"}`, Deny},
		{"auto; deny Read(.env)", "Grep", `{"pattern":"a"}`, Allow},
		{"auto; deny Read(secrets/**)", "Grep", `{"pattern":"a","path":"secrets"}`, Deny},
		{"auto; deny Glob(secrets)", "Read", `{"file_path":"secrets/token"}`, Deny},
		{"auto; deny Read(/secrets/**)", "Read", `{"file_path":"a/secrets/token"}`, Allow},
		{"auto; deny Read(/" + ws.Root + "/go.mod)", "Read", `{"file_path":"go.mod"}`, Deny},
		{"auto; deny Read", "Grep", `{"pattern":"a"}`, Deny},
		{"auto; deny Edit", "Bash", `{"command":"echo > x"}`, Deny},
		{"auto", "Glob", `{"pattern":"**/*.go"}`, Allow},
		{"auto", "Glob", `{"pattern":"/etc/*"}`, Deny},
		{"auto", "Glob", `{"pattern":"../*"}`, Deny},
		{"auto; deny Write(*.lock)", "Edit", `{"file_path":"a/b.lock"}`, Deny},
		{"auto; deny Write", "Edit", `{"file_path":"a"}`, Allow},
		{"manual; allow Edit(src/*)", "Write", `{"file_path":"src/pkg/a.go"}`, Ask},
		{"manual; allow Edit(inside-link)", "Write", `{"file_path":"inside-link"}`, Ask},
		{"manual; allow Edit", "NotebookEdit", `{"notebook_path":"a.ipynb"}`, Allow},
		{"auto; allow Edit", "Write", `{"file_path":".git/hooks/pre-commit"}`, Ask},
		{"code-only", "Write", `{"file_path":".github/a.yml"}`, Allow},
		{"code-only", "Write", `{"file_path":".claude/worktrees/a/b.go"}`, Allow},
		{"plan; allow Edit; ask Edit", "Write", `{"file_path":"a"}`, Deny},
		{"manual; allow WebFetch(domain:*.example.com)", "WebFetch", `{"url":"https://example.com"}`, Ask},
		{"manual; allow WebFetch(domain:example.*)", "WebFetch", `{"url":"https://example.a.org"}`, Ask},
		{"manual; allow WebFetch(domain:example.com)", "WebFetch", `{"url":"https://example.com@example.org"}`, Ask},
		{"manual; allow WebFetch(domain:example.com)", "WebFetch", `{"url":"https://example.com:8443"}`, Allow},
		{"auto; deny WebFetch(domain:example.com)", "WebFetch", `{"url":"https://ｅxample.com"}`, Deny},
		{"auto", "WebFetch", `{"url":"file:///a"}`, Deny},
		{"plan; allow WebSearch", "WebSearch", `{}`, Deny},
		{"plan; observe mcp__a__get_*", "mcp__a__get_b", `{}`, Allow},
		{"auto; deny mcp__*", "mcp__a__b", `{}`, Deny},
		{"auto; deny mcp__a__b(env:prod*)", "mcp__a__b", `{"ENV":"production","env":"x"}`, Deny},
		{"auto; deny mcp__a__b(env:*)", "mcp__a__b", `{}`, Allow},
		{"auto; ask Bash(run_in_background:true)", "Bash", `{"command":"ls","run_in_background":true}`, Ask},
		{"auto; deny Bash(rm *)", "Monitor", `{"command":"rm x"}`, Deny},
		{"auto; deny Task(Explore)", "Agent", `{"subagent_type":"Explore"}`, Deny},
		{"auto; deny Agent(model:opus)", "Agent", `{"model":"opus"}`, Deny},
		{"plan; deny Agent(p:a)", "Agent", `{"subagent_type":"p:b"}`, Allow},
		{"auto; deny Agent(p:*)", "Agent", `{"subagent_type":"p:db:lint"}`, Deny},
		{"auto; deny Agent(p:*)", "Agent", `{"subagent_type":"pp:lint"}`, Allow},
		{"auto; deny Agent(p)", "Agent", `{"subagent_type":"p:lint"}`, Allow},
		{"auto; deny Agent(lint)", "Agent", `{"subagent_type":"p:lint"}`, Deny},
		{"auto; deny Skill(p:*)", "Skill", `{"skill":"p:deploy"}`, Deny},
		{"auto; ask Skill(deploy prod)", "Skill", `{"skill":"p:deploy","args":"prod"}`, Ask},
		{"auto; deny Workflow(p:audit)", "Workflow", `{"name":"p:audit"}`, Deny},
		{"auto; ask Skill(deploy *)", "Skill", `{"skill":"deploy","args":"prod"}`, Ask},
		{"plan", "TodoWrite", `{}`, Allow},
		{"careless", "TodoWrite", `{}`, Deny},
	} {
		mode, p := parsePolicy(t, c.policy)
		if d := p.Decide(mode, Call{Tool: c.tool, Input: []byte(c.input)}, ws); d.Verdict != c.want {
			t.Errorf("%s: %s %s: got %s, want %s: %s", c.policy, c.tool, c.input, d.Verdict, c.want, d.Reason)
		}
	}
}

func TestDecisionDetails(t *testing.T) {
	ws := newWorkspace(t)
	two, sre := Need{Quorum: 2}, Need{Quorum: 1, From: []string{"slack-group:S01"}}
	p := mustCompile(t, Rules{
		Allow: []string{"Bash(go get *)"}, Observe: []string{"Bash(kubectl get *)"},
		Deny: []string{"WebFetch(domain:bad.example.com)"}, Hosts: []string{"*.example.com"},
		Approvals: []ApprovalRule{{"Bash(kubectl delete *)", two}, {"Bash(helm *)", sre}},
	})
	org := []string{"example.org"}
	for _, c := range []struct {
		mode Mode
		call Call
		want Decision
	}{
		{Manual, bash("ls; echo https://example.org"), Decision{Verdict: Allow, ReadOnly: true}},
		{Plan, bash("kubectl get pods"), Decision{Verdict: Allow}},
		{Auto, bash("sudo kubectl -n a delete pod b; kubectl delete c"), Decision{Verdict: Ask, Needs: []Need{two}}},
		{Auto, bash("$X"), Decision{Verdict: Ask, Needs: []Need{two, sre}}},
		{Plan, bash("helm list"), Decision{Verdict: Deny}},
		{Manual, bash("cd tools && ./deploy.sh && python3 -u ../gen.py"), Decision{Verdict: Ask, Scripts: []string{"gen.py", "tools/deploy.sh"}, Unmatched: true}},
		{Manual, bash(`curl "https://example.org/$X" https://a.example.com "https://example.net$X"`), Decision{Verdict: Ask, Hosts: org}},
		{Manual, bash("go get https://example.org"), Decision{Verdict: Allow}},
		{Manual, bash("go get x", "Example.org"), Decision{Verdict: Ask, Hosts: org}},
		{Manual, bash("go get x", "a.example.com"), Decision{Verdict: Allow}},
		{Auto, bash("curl https://example.org"), Decision{Verdict: Allow}},
		{Auto, bash("curl x", "example.org"), Decision{Verdict: Ask, Hosts: org}},
		{Auto, bash("curl x", "bad.example.com"), Decision{Verdict: Deny}},
		{Auto, bash("curl x", "*"), Decision{Verdict: Deny}},
		{Plan, bash("ls", "example.org"), Decision{Verdict: Deny}},
		{Plan, bash("kubectl get pods", "example.org"), Decision{Verdict: Ask, Hosts: org}},
	} {
		got := p.Decide(c.mode, c.call, ws)
		c.want.Reason = got.Reason
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s %s:\n%s", c.mode, c.call.Input, diff)
		}
	}
}

func TestPolicyQueries(t *testing.T) {
	_, p := parsePolicy(t, "auto; deny Read(.env); ask Read(keys/**); deny Read(//etc/**); deny WebSearch; deny mcp__a; deny Bash(rm *); "+
		"deny WebFetch(domain:b.example.com); host *.example.com; host example.org:8443")
	grown, err := p.With(Rules{Deny: []string{"Bash"}})
	must(t, err)
	yes := []bool{
		p.Unreadable("a/.env"), p.Unreadable("keys/a"), p.Hides("WebSearch"), p.Hides("mcp__a__b"), grown.Hides("Bash"),
		p.AllowsHost("A.example.com.", 22), p.AllowsHost("example.org", 8443), Auto.Looser(CodeOnly),
	}
	no := []bool{
		p.Unreadable("a.go"), p.Hides("Bash"), p.Hides("mcp__ab__c"), p.AllowsHost("example.com", 443),
		p.AllowsHost("example.org", 443), p.AllowsHost("b.example.com", 443), Plan.Looser(Plan),
	}
	if slices.Contains(yes, false) || slices.Contains(no, true) {
		t.Errorf("want all true: %v; want all false: %v", yes, no)
	}
}

func TestBadInputNamesTheRemedy(t *testing.T) {
	_, badMode := ParseMode("yolo")
	for remedy, err := range map[string]error{
		"code-only":            badMode,
		"did you mean Bash":    CheckRule(Deny, "bash(rm *)"),
		"did you mean Read":    CheckRule(Deny, "Raed(.env)"),
		"closing parenthesis":  CheckRule(Deny, "Bash(rm *"),
		"are empty":            CheckRule(Deny, "Bash()"),
		"matched by name":      CheckRule(Deny, "Bash(command:rm *)"),
		"domain:example.com":   CheckRule(Deny, "WebFetch(https://example.com)"),
		"name each tool":       CheckRule(Allow, "mcp__*"),
		"only deny and ask":    CheckRule(Allow, "Agent(model:opus)"),
		"takes no pattern":     CheckRule(Ask, "WebSearch(x)"),
		"unclosed":             CheckRule(Deny, "Read([a)"),
		"with no scheme or pa": CheckHost("https://example.com"),
	} {
		if err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("got %v, want an error with %q", err, remedy)
		}
	}
	for name, want := range map[string]Mode{" Default ": Manual, "acceptEdits": CodeOnly, "auto-write": CodeOnly, "FULL AUTO": Auto} {
		if got, _ := ParseMode(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestRulesFromSettings(t *testing.T) {
	_, _, err := RulesFromSettings([]byte("\r\n"))
	must(t, err)
	rules, skipped, err := RulesFromSettings([]byte("\ufeff" + `{"permissions":{"allow":["Bash(ls:*)","*",3,"Elsewhere"],"deny":["Write(.env)"]}}`))
	must(t, err)
	if diff := cmp.Diff(Rules{Allow: []string{"Bash(ls:*)", "Elsewhere"}, Deny: []string{"Write(.env)"}}, rules); diff != "" || len(skipped) != 2 {
		t.Errorf("skipped %q\n%s", skipped, diff)
	}
	if _, _, err := RulesFromSettings([]byte(`{"permissions":{"deny":"Bash"}}`)); err == nil {
		t.Error("a deny list that is not a list was accepted")
	}
}

func TestNarrowRules(t *testing.T) {
	ws := newWorkspace(t)
	for _, c := range []struct {
		call Call
		want []string
	}{
		{bash("timeout 9 go test ./... | tail > log"), []string{"Bash(go test *)", "Edit(/log)"}},
		{bash("git push origin topic"), []string{"Bash(git push origin topic)"}},
		{bash("touch 'a b'"), []string{"Bash(touch 'a b')"}},
		{bash("rm *.md"), nil},
		{bash("rm '*'"), nil},
		{bash("rm $X"), nil},
		{bash("bash -c make"), nil},
		{bash("python3 gen.py"), nil},
		{bash("sudo make"), nil},
		{bash("./tools/deploy.sh"), nil},
		{bash("A=1 make"), nil},
		{Call{Tool: "Write", Input: []byte(`{"file_path":"app/[id].js"}`)}, []string{`Edit(/app/\[id\].js)`}},
		{Call{Tool: "Write", Input: []byte(`{"file_path":".git/config"}`)}, nil},
		{Call{Tool: "WebFetch", Input: []byte(`{"url":"https://example.com/a"}`)}, []string{"WebFetch(domain:example.com)"}},
		{Call{Tool: "mcp__a__b"}, []string{"mcp__a__b"}},
	} {
		if got := NarrowRules(c.call, ws); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.call.Input, got, c.want)
		}
	}
}

func TestAGrantIsNeverAShell(t *testing.T) {
	p, err := new(Policy).With(Rules{Allow: []string{"Bash(go build *)", "Bash(git commit *)"}})
	must(t, err)
	for command, want := range map[string]Verdict{
		"go build -o out ./...":                   Allow,
		`git commit -m "$(date): add --config"`:   Allow,
		`timeout 9 go build -toolexec 'sh -c id'`: Ask,
		`go build -ldflags=-extld=id`:             Ask,
		`go build $(echo -toolexec=id)`:           Ask,
	} {
		if d := p.Decide(Manual, bash(command), Workspace{Root: "/w"}); d.Verdict != want {
			t.Errorf("%s: got %+v, want %s", command, d, want)
		}
	}
}

func FuzzRule(f *testing.F) {
	for _, rule := range []string{"Bash(go test:*)", "Read(//a/**/[bc])", "WebFetch(domain:*.example.com)", "mcp__a__*", "Agent(model:x)"} {
		f.Add(rule)
	}
	f.Fuzz(func(t *testing.T, rule string) {
		p, err := Compile(Rules{Deny: []string{rule}})
		if (err == nil) != (CheckRule(Deny, rule) == nil) {
			t.Fatalf("Compile and CheckRule disagree: %v", err)
		}
		if err == nil && p.Decide(Plan, bash("cat a* > b"), Workspace{Root: "/w"}).Verdict != Deny {
			t.Fatal("a deny rule opened plan mode")
		}
	})
}

func BenchmarkDecide(b *testing.B) {
	ws := newWorkspace(b)
	for _, n := range []int{4, 1000} {
		var rules Rules
		for i := range n / 4 {
			rules.Allow = append(rules.Allow, fmt.Sprintf("Bash(tool%d run *)", i), fmt.Sprintf("Edit(dir%d/**)", i))
			rules.Deny = append(rules.Deny, fmt.Sprintf("Bash(tool%d drop *)", i), fmt.Sprintf("Read(*.key%d)", i))
		}
		p, call := mustCompile(b, rules), bash("go test ./... 2>&1 | tail -20 && cat src/main.go")
		b.Run(fmt.Sprint(n, " rules"), func(b *testing.B) {
			for b.Loop() {
				p.Decide(Manual, call, ws)
			}
		})
	}
}
