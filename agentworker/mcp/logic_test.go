package mcp

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/gate"
)

func TestARuleForOneServerNeverCoversAnother(t *testing.T) {
	names := rapid.StringOfN(rapid.RuneFrom([]rune("ab_.:-")), 1, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		a, b := names.Draw(t, "a"), names.Draw(t, "b")
		servers := new(Session).Servers([]catalog.Server{{Name: a}, {Name: b}}, "", nil)
		if len(servers) == 1 {
			if (servers[0].rival == "") != (a == b) {
				t.Fatalf("%q and %q have one label, and the rival is %q", a, b, servers[0].rival)
			}
			return
		}
		tool := plain(names.Draw(t, "tool"))
		for i, s := range servers {
			policy, err := gate.Compile(gate.Rules{Deny: []string{toolPrefix + s.Label}})
			label, _ := LabelOf(Prefix(s.Label) + tool)
			if err != nil || label != s.Label || !policy.Hides(Prefix(s.Label)+tool) || policy.Hides(Prefix(servers[1-i].Label)+tool) {
				t.Fatalf("the rule for %s is wrong: %v", s.Label, err)
			}
		}
	})
	if got := Label(catalog.Server{Name: "my-kit:db.main", Origin: catalog.Origin{Plugin: "my-kit"}}); got != "plugin_my-kit_db_main" {
		t.Errorf("a plugin's server is labelled %s", got)
	}
}

func TestCodeComesFromTheBaseCopyAndDataFromTheWorkspace(t *testing.T) {
	root, workspace := t.TempDir(), t.TempDir()
	for _, path := range []string{root + "/server.js", workspace + "/server.js", workspace + "/new.py", root + "/conf.json"} {
		must(t, os.WriteFile(filepath.Clean(path), nil, 0o644))
	}
	session := &Session{Place: binding.Place{Bindings: map[string]binding.Binding{"mcp:secret": {Secrets: []string{"TOKEN"}}}}}
	for line, want := range map[string]string{
		"open node server.js ./data":                           "node ROOT/server.js WORK/data",
		"open node ${CLAUDE_PROJECT_DIR:-.}/server.js --dir=.": "node ROOT/server.js --dir=WORK",
		"open npx -y @scope/files.js ${CLAUDE_PROJECT_DIR}":    "npx -y @scope/files.js WORK",
		"open uv --directory . run x":                          "uv --directory ROOT run x",
		"open python new.py":                                   "which the agent can change",
		"open ./bin/server":                                    "which the agent can change",
		"secret tool ./conf.json":                              "tool ROOT/conf.json",
		"secret tool .":                                        "it is given secrets",
	} {
		words := strings.Fields(line)
		s := session.Servers([]catalog.Server{{Name: words[0], Origin: catalog.Origin{Root: root}}}, "", nil)[0]
		words, err := s.anchor(words[1:], workspace)
		got := strings.NewReplacer(root, "ROOT", workspace, "WORK").Replace(strings.Join(words, " "))
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %s, %v; want %s", line, got, err, want)
		}
	}
}

func TestAQueryStartsOnlyTheServersThatItNeeds(t *testing.T) {
	servers := new(Session).Servers([]catalog.Server{{Name: "GitHub"}, {Name: "kit:db", Origin: catalog.Origin{Plugin: "kit"}}}, "", nil)
	for query, want := range map[string]string{
		"github issues": "GitHub", "mcp__github__list postfile": "GitHub", "db": "plugin_kit_db", "postfile": "", "mcp__none__x": "", "issues": "GitHub, plugin_kit_db",
	} {
		if sought, _ := Sought(servers, strings.Fields(query), []model.Tool{{Name: "PostFile"}}); labels(sought) != want {
			t.Errorf("%q starts %q, want %q", query, labels(sought), want)
		}
	}
}

func TestAListThatNeverEndsIsGivenUp(t *testing.T) {
	for name, next := range map[string]func(string) string{"circle": func(string) string { return "a" }, "over": func(cursor string) string { return cursor + "a" }} {
		if _, err := pages(func(cursor string) ([]*int, string, error) { return nil, next(cursor), nil }); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

var awkwardSchemas = []string{
	`"$schema":"http://json-schema.org/draft-04/schema#"`, `"$schema":"https://json-schema.org/draft/2019-09/schema"`,
	`"$ref":"#"`, `"allOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":{"$ref":"#/$defs/a"}}`, `"$REF":"#"`, `"$dynamicRef":"#a","$dynamicAnchor":"a"`,
	`"$ref":"https://schemas.invalid/a"`, `"patternProperties":{"(?=a)":{}}`, `"exclusiveMinimum":true`, `"anyOf":[null]`,
}

func TestInputIsCheckedAsFarAsTheSchemaCanBe(t *testing.T) {
	for _, rest := range awkwardSchemas {
		schema := json.RawMessage(`{"required":["n"],"properties":{"n":{"type":"integer"}},` + rest + `}`)
		if err := validate(schema, json.RawMessage(`{"n":1}`)); err != nil || validate(schema, json.RawMessage(`{"n":"1"}`)) == nil || validate(schema, json.RawMessage(`{}`)) == nil {
			t.Errorf("%s is checked wrongly: %v", rest, err)
		}
	}
	if validate(json.RawMessage(`{"properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"enum":[1]}}}`), json.RawMessage(`{"a":2}`)) == nil {
		t.Error("a plain reference was not followed")
	}
}

func FuzzValidate(f *testing.F) {
	for _, rest := range awkwardSchemas {
		f.Add("{"+rest+"}", `{"n":[1]}`)
	}
	f.Fuzz(func(t *testing.T, schema, input string) {
		if err := validate(json.RawMessage(schema), json.RawMessage(input)); err == nil && !json.Valid([]byte(input)) {
			t.Errorf("%q passed", input)
		}
	})
}

func FuzzOnlyMessagesPass(f *testing.F) {
	f.Add("Listening\r\n{\"level\":30}\n{\"jsonrpc\":")
	f.Fuzz(func(t *testing.T, noise string) {
		const message = `{"id":1,"jsonrpc":"2.0"}`
		passed, _ := io.ReadAll(newMessages(strings.NewReader(noise+"\n\ufeff"+message+" \r\n"), func([]byte) {}))
		if !strings.HasSuffix(string(passed), message+"\n") || !strings.Contains(noise, "2.0") && len(passed) != len(message)+1 {
			t.Errorf("%q passed", passed)
		}
	})
}
