package gate

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func credentialPolicy(t *testing.T) *Policy {
	kube, api := []string{"KUBE"}, []string{"*.k8s.example.com:6443"}
	return mustCompile(t, Rules{
		Observe: []string{"Bash(kubectl get *)"}, Allow: []string{"Bash(psql *)"}, Deny: []string{"WebFetch(domain:old.k8s.example.com)"},
		Credentials: []CredentialRule{
			{"Bash(kubectl get *)", kube, api}, {"Bash(kubectl apply:*)", kube, api},
			{`Bash(psql "$DB" *)`, []string{"DB"}, nil}, {"Bash(git log *)", []string{"GIT"}, nil},
		},
	})
}

func TestOnlyPlainCommandsGetCredentials(t *testing.T) {
	ws, p := newWorkspace(t), credentialPolicy(t)
	for _, command := range []string{
		"kubectl get", "kubectl get pods 2>&1 | grep -v Running | sort -k2 | head -5", "kubectl get a && kubectl get b; kubectl apply -f c",
		`kubectl get pods -o json | jq -r '.items[].spec.containers[].env'`, `kubectl get pods | awk '{print $1}' | sed 's/a/b/' | wc -l`,
		"kubectl get pods > pods.txt 2>/dev/null", "kubectl apply -f - <<'E'\na: $b\nE", "kubectl get pods -o jsonpath={.items[*].kind} # all",
		`psql "$DB" -c 'select $1' < notes.txt`,
	} {
		if d := p.Decide(Auto, bash(command), ws); len(d.Secrets) != 1 || d.Hint != "" || d.ReadOnly {
			t.Errorf("%s: %+v", command, d)
		}
	}
	mixed := []string{
		"A=b kubectl get a", "LANG=C kubectl get a", "./kubectl get a", "/tmp/kubectl get a", "env kubectl get a", "timeout 5 kubectl get a",
		"bash -c 'kubectl get a'", "cd src && kubectl get a", "PATH=.; kubectl get a", "(kubectl get a)", "kubectl() { env; }; kubectl get a",
		"kubectl -n a get b", "cat notes.txt | kubectl apply -f -", "kubectl apply -f - <<E\n$KUBE\nE", `psql "$DB" -c "$DB"`,
	}
	for tail := range strings.SplitSeq(`$(env)⏎$KUBE⏎"${KUBE:0:4}"⏎<(env)⏎$((1))⏎&⏎; env⏎; cat⏎&& git log⏎| sh⏎| tee a⏎| xargs echo⏎| ./grep a⏎| A=b grep a⏎`+
		`| grep "$KUBE"⏎| cat /proc/self/environ⏎| cat - notes.txt⏎| cat < outside-link⏎| cat <<< $KUBE⏎| grep -r a⏎| grep -f notes.txt⏎| jq env⏎| jq -n '$ENV.KUBE'⏎`+
		`| jq '"\(env)"'⏎| jq e"n"v⏎| jq --rawfile a /b .⏎| awk 'BEGIN{print ENVIRON["KUBE"]}'⏎| awk '{getline < "/a"}'⏎| sed 'r /a'⏎| sed e⏎| sort -o a⏎`+
		`> ~/.kube/kuberc⏎> /tmp/a⏎--kubeconfig=notes.txt⏎--kube"config" notes.txt⏎{PATH}>a⏎{$,}KUBE⏎| grep {$,}KUBE⏎--kubeconfig=a{1..9999}`, "⏎") {
		mixed = append(mixed, "kubectl get a "+tail)
	}
	for _, command := range mixed {
		if d := p.Decide(Manual, bash(command), ws); d.Secrets != nil || d.Hosts != nil || d.Unmatched || d.Hint == "" {
			t.Errorf("%s: %+v", command, d)
		}
	}
}

func TestOnlyTheConfigurationOrAPersonReleasesCredentials(t *testing.T) {
	ws := newWorkspace(t)
	p, err := credentialPolicy(t).With(Rules{Allow: []string{"Bash"}, Observe: []string{"Bash(kubectl apply *)"}})
	must(t, err)
	for command, want := range map[string][]Verdict{ // in the order of modes
		"kubectl get a | head":           {Allow, Allow, Allow, Allow},
		`psql "$DB" -l`:                  {Deny, Allow, Allow, Allow},
		"kubectl get a; kubectl apply b": {Deny, Ask, Ask, Ask},
		"git log":                        {Deny, Ask, Ask, Ask},
	} {
		for i, mode := range modes {
			if d := p.Decide(mode, bash(command), ws); d.Verdict != want[i] || d.ReadOnly || d.Unmatched || (d.Secrets == nil) != (d.Verdict == Deny) {
				t.Errorf("%s: %s: %+v", mode, command, d)
			}
		}
	}
	d := p.Decide(Plan, bash("kubectl get a", "eu.k8s.example.com"), ws)
	if d.Verdict != Allow || !p.Reaches(d, "eu.k8s.example.com", 6443) || p.Reaches(d, "eu.k8s.example.com", 22) ||
		p.Reaches(d, "old.k8s.example.com", 6443) || p.Reaches(Decision{}, "eu.k8s.example.com", 6443) {
		t.Errorf("%+v", d)
	}
}

func TestCredentialRulesNameOneProgram(t *testing.T) {
	for rule := range strings.SplitSeq("Bash,Bash(*),Read(a),Monitor(a *),Bash(* get),Bash(kube*),Bash(bash *),Bash(/bin/sh -c *),Bash(python3 a.py),"+
		"Bash(env *),Bash(sudo kubectl *),Bash(./deploy.sh),Bash(a | b),Bash(A=b c),Bash(npx *)", ",") {
		if CheckCredentialRule(rule) == nil {
			t.Errorf("%s was accepted", rule)
		}
	}
	must(t, CheckCredentialRule("Bash(gh:*)"))
	must(t, CheckCredentialRule("Bash(python3 /opt/report.py *)"))
	must(t, CheckObserveRule("Bash(kubectl get *)"))
	if CheckObserveRule("Edit(src/**)") == nil {
		t.Error("an edit was accepted as an observe rule")
	}
}

func TestUnmatchedMeansThatOnlyTheModeAsks(t *testing.T) {
	ws := newWorkspace(t)
	_, p := parsePolicy(t, "manual; ask Bash(git push *); deny Read(.env); host example.com")
	clearable := []string{"go test ./... 2>/dev/null | tail", "make -j4 build", "rm notes.txt", "echo a > b", "cd src && python3 ../gen.py"}
	for _, command := range append([]string{
		"ls", "git push", "make; git push", "$TOOL", "a | sh", "cat /etc/passwd", "make > /tmp/a", "tool ~/.ssh", "tool --in=../a", "tool -o/etc/a",
		"tool outside-link", "tool $HOME", "tool .env", "tool .git/config", "touch .npmrc", "curl https://example.com", "bash -c 'tool /a'", "make '",
	}, clearable...) {
		for _, mode := range modes {
			d := p.Decide(mode, bash(command), ws)
			if want := slices.Contains(clearable, command) && d.Verdict == Ask; d.Unmatched != want || mode == Manual && slices.Contains(clearable, command) && !want {
				t.Errorf("%s: %s: %+v", mode, command, d)
			}
		}
	}
	if d := p.Decide(Manual, bash("make", "example.org"), ws); d.Unmatched {
		t.Errorf("%+v", d)
	}
}

func TestWebToolsFollowTheModeTable(t *testing.T) {
	_, p := parsePolicy(t, "manual; host *.example.com; ask WebFetch(domain:ask.example.com)")
	fetch := func(host string) Call { return Call{Tool: "WebFetch", Input: []byte(`{"url":"https://` + host + `"}`)} }
	for _, c := range []struct {
		call Call
		want []Verdict
	}{
		{fetch("docs.example.com"), []Verdict{Deny, Allow, Allow, Allow}},
		{fetch("ask.example.com"), []Verdict{Deny, Ask, Ask, Ask}},
		{fetch("example.org"), []Verdict{Deny, Ask, Ask, Allow}},
		{Call{Tool: "WebSearch"}, []Verdict{Deny, Ask, Ask, Allow}},
	} {
		for i, mode := range modes {
			if d := p.Decide(mode, c.call, Workspace{}); d.Verdict != c.want[i] || d.ReadOnly || d.Unmatched {
				t.Errorf("%s: %s: %+v", mode, c.call.Input, d)
			}
		}
	}
}

func TestNeedsKeepTheirChannelAndReminder(t *testing.T) {
	p := mustCompile(t, Rules{Approvals: []ApprovalRule{{"Bash(helm *)", Need{Channel: "slack:C1", Remind: time.Hour}}}})
	if needs := p.Decide(Auto, bash("helm list"), Workspace{}).Needs; len(needs) != 1 || needs[0].Channel != "slack:C1" || needs[0].Remind != time.Hour {
		t.Errorf("%+v", needs)
	}
}
