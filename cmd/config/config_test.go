package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const sample = `model: anthropic/claude-sonnet-5-5:high
mode: code-only
workspace: https://example.com/team/api.git
people:
  admins: ["slack:U01"]
  approvers:
    - slack:U02
    - slack-group:S01
  users: ["slack:*"]
permissions:
  allow: ["Bash(go test *)"]
  ask: []
  deny: ["Read(.env)"]
approvals:
  - match: Bash(kubectl delete *)
    quorum: 2
    from: ["slack-group:S02"]
channels:
  slack:C09:
    mode: auto
    workspace: ""
    approval_timeout: 30m
    permissions:
      deny: ["Bash(go test *)"]
`

func load(t *testing.T, text string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "wilco.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(Env{ConfigPath: path})
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, text := range map[string]string{
		"clean":          sample,
		"CRLF":           strings.ReplaceAll(sample, "\n", "\r\n"),
		"BOM":            "\ufeff" + sample,
		"UTF-16":         utf16,
		"spaces":         strings.ReplaceAll(sample, "\n", "  \n"),
		"document start": "# ours\n---\n" + sample,
		"case":           strings.NewReplacer("code-only", "Code-Only", "slack:U02", "Slack:u02", "slack:C09", "Slack:c09").Replace(sample),
	} {
		t.Run(name, func(t *testing.T) {
			c, err := load(t, text)
			if err != nil {
				t.Fatal(err)
			}
			want := gate.People{Admins: []string{"slack:U01"}, Approvers: []string{"slack:U02", "slack-group:S01"}, Users: []string{"slack:*"}}
			if diff := cmp.Diff(want, c.People) + cmp.Diff([]string{"slack-group:S01", "slack-group:S02"}, c.Named("slack-group:")); diff != "" {
				t.Error(diff)
			}
			general, channel := c.Settings(wire.Thread{Platform: wire.Slack, Channel: "C01"}), c.Settings(wire.Thread{Platform: wire.Slack, Channel: "C09"})
			if general.Mode != gate.CodeOnly || general.MaxSteps != 200 || general.ApprovalTimeout != 24*time.Hour || general.Workspace == "" {
				t.Errorf("general settings: %+v", general)
			}
			if channel.Mode != gate.Auto || channel.ApprovalTimeout != 30*time.Minute || channel.Workspace != "" || channel.Model.Thinking != "high" {
				t.Errorf("channel settings: %+v", channel)
			}
			for command, want := range map[string][2]gate.Verdict{
				"go test ./...":        {gate.Allow, gate.Deny},
				"kubectl delete pod x": {gate.Ask, gate.Ask},
			} {
				call, ws := gate.Call{Tool: "Bash", Input: []byte(`{"command":"` + command + `"}`)}, gate.Workspace{Root: "/w"}
				got := [2]gate.Verdict{general.Policy.Decide(general.Mode, call, ws).Verdict, channel.Policy.Decide(channel.Mode, call, ws).Verdict}
				if got != want {
					t.Errorf("%s: got %v, want %v", command, got, want)
				}
			}
		})
	}
}

func TestEmptyFilesGiveTheDefaults(t *testing.T) {
	for _, text := range []string{"", "\n", "# nothing yet\n", "---\n", "people:\npermissions:\n  deny:\n"} {
		c, err := load(t, text)
		if err != nil || !c.People.Empty() || c.Settings(wire.Thread{}).Mode != gate.Manual {
			t.Errorf("%q: %+v, %v", text, c, err)
		}
	}
}

func TestErrorsNameTheLineAndTheRemedy(t *testing.T) {
	for text, want := range map[string][]string{
		"mode: auto\npermizions: {}":                                {"line 2", `did you mean "permissions"`},
		"Mode: auto":                                                {"line 1", `did you mean "mode"`},
		"permissions:\n  denny: []":                                 {"line 2", `did you mean "deny"`},
		"permissions:\ndeny: [Bash]":                                {"line 2", `indent it under "permissions"`},
		"people:\n  mode: auto":                                     {"line 2", "top level"},
		"\nmode: yolo":                                              {"line 2", "manual"},
		"people:\n  admins: slack:U01":                              {"line 2", "a list"},
		"people:\n  users:\n    - slack:U01\n    - bob":             {"line 4", "use an id"},
		"permissions:\n  deny:\n    - Bash(rm *":                    {"line 3", "permissions.deny[0]"},
		"approvals:\n  - quorum: 2":                                 {"line 2", "match:"},
		"approvals:\n  - match: Bash\n    quorum: 0":                {"line 3", "at least 1"},
		"max_steps: many":                                           {"line 1", "whole number"},
		"approval_timeout: 24":                                      {"line 1", "like 30m"},
		"channels:\n  '#ops':\n    mode: plan":                      {"line 2", "by its id"},
		"channels:\n  slack:general:\n    mode: plan":               {"line 2", "by its id"},
		"mode: plan\nmode: auto":                                    {"line 2", "keep one"},
		"mode: plan\n---\npermissions: {deny: [Bash]}":              {"line 3", "second YAML document"},
		"people:\n\tadmins: []":                                     {"line 2", "spaces"},
		"workspace: ./no-such-folder":                               {"line 1", "no-such-folder"},
		"permissions:\n  deny:\n    - Bash(rm *)\n      Bash(mv *)": {"line 3", "two rules"},
		"permissions: {allow: [Write(a)]}":                          {"line 1", "write Edit(a)"},
		"approvals:\n  - match: Bash\n    quorum:":                  {"line 3", "fill it in"},
		"approvals:\n  - match: Bash\n    from: []":                 {"line 3", "fill it in"},
		"just words":                                                {"line 1", "keys and values"},
	} {
		_, err := load(t, text)
		for _, part := range want {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%q: error %v does not say %q", text, err, part)
			}
		}
	}
}

func TestASecretsFileCannotLieInAWorkspace(t *testing.T) {
	project := t.TempDir()
	key := filepath.Join(project, "kubeconfig")
	if err := os.WriteFile(key, []byte("long enough to redact"), 0o600); err != nil {
		t.Fatal(err)
	}
	for folder, refused := range map[string]bool{project: true, t.TempDir(): false, "": false} {
		c, err := load(t, "secrets: {KUBECONFIG: {file: "+key+"}}\nchannels: {'slack:C01': {workspace: '"+folder+"'}}")
		if err == nil {
			_, _, err = c.Secrets()
		}
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "move it out") {
			t.Errorf("with the workspace %q: %v", folder, err)
		}
	}
}

func TestPasswordsInAddressesAreRedacted(t *testing.T) {
	c, err := load(t, "workspace: https://bot:git-password@example.com/a.git\nsearch: {searxng: 'https://a:search-password@example.com'}")
	if err != nil {
		t.Fatal(err)
	}
	if got := c.Redactor().String("git-password search-password"); got != "[redacted workspace] [redacted search.searxng]" {
		t.Error(got)
	}
	const token = "a-token-in-place-of-the-user-name"
	if c, err = load(t, "workspace: https://"+token+"@example.com/a.git\nsearch: {searxng: 'https://somebody-else@example.com'}"); err != nil {
		t.Fatal(err)
	}
	if got := c.Redactor().String(token + " somebody-else"); got != "[redacted workspace token] somebody-else" {
		t.Error(got)
	}
}

func TestOnlyThisMachinesAddressesAreHere(t *testing.T) {
	for listen, want := range map[string]bool{":7420": true, "0.0.0.0:7420": true, "[::1]:7420": true, "127.0.0.2:7420": true, "203.0.113.77:7420": false} {
		if got := (Env{Listen: listen}).ListensHere(); got != want {
			t.Errorf("%s is here: %v", listen, got)
		}
	}
}

func TestDotEnv(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("WILCO_LISTEN", "")
	t.Setenv("WILCO_DATA_DIR", "/from/environment")
	write := func(text string) {
		if err := os.WriteFile(DotEnv, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("\ufeffexport WILCO_LISTEN = \"127.0.0.1:9\" \r\nWILCO_DATA_DIR=/from/file\r\n")
	if env, err := LoadEnv(); err != nil || env.Listen != "127.0.0.1:9" || env.DataDir != "/from/environment" {
		t.Errorf("got %+v, %v", env, err)
	}
	for _, name := range []string{"A", "B", "C"} {
		t.Setenv(name, "")
	}
	write("# ours\rA='pa$SWORD'\rB=${WILCO_DATA_DIR}/$A\r")
	if _, err := LoadEnv(); err != nil || os.Getenv("B") != "/from/environment/pa$SWORD" {
		t.Errorf("got %q, %v", os.Getenv("B"), err)
	}
	write("C=pa$SWORD")
	if _, err := LoadEnv(); err == nil || !strings.Contains(err.Error(), "single quotes") || strings.Contains(err.Error(), "SWORD") {
		t.Errorf("got %v; want the remedy, and the secret left out", err)
	}
	write("WILCO_LISTEN=127.0.0.1:9\nKEY=\"hunter2\n")
	if _, err := LoadEnv(); err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v; want line 2 named and the secret left out", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample)
	f.Add("people: &p {users: [a]}\nchannels:\n  x: {<<: *p}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, err := decode("wilco.yaml", []byte(text)); err != nil && !strings.HasPrefix(err.Error(), "wilco.yaml") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
