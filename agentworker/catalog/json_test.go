package catalog

import (
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func readOne(name, text string) Found {
	r := &reader{search: newSearch("/", ".", Repository), fsys: fstest.MapFS{name: {Data: []byte(text)}}, dir: "/"}
	if r.readParts(".", projectParts()); name == manifestFile {
		_ = r.readAsPlugin(nil, false) // what it loads is what matters
	}
	return r.found
}

const cleanServers = `{"mcpServers": {
  "a": {"command": "npx", "args": ["-p", "80"], "env": {"DEBUG": "true"}},
  "b": {"type": "http", "url": "https://example.com/*a*/", "headers": {"Key": "${KEY:-x}"}, "timeout": 1500}
}}`

func TestJSONAsPeopleSaveItGivesTheSameServers(t *testing.T) {
	origin := Origin{Path: ".mcp.json", Source: Repository}
	want := []Server{
		{Origin: origin, Name: "a", Transport: "stdio", Command: "npx", Args: []string{"-p", "80"}, Env: map[string]string{"DEBUG": "true"}},
		{Origin: origin, Name: "b", Transport: "http", URL: "https://example.com/*a*/", Headers: map[string]string{"Key": "${KEY:-x}"}, Timeout: 1500 * time.Millisecond},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanServers)
	texts := []string{utf16, "\ufeff" + strings.ReplaceAll(cleanServers, "\n", "\r\n"), "/* ours */" + cleanServers + "// end", cleanServers[15 : len(cleanServers)-1]}
	for _, change := range [][2]string{
		{`"80"]`, `80,]`}, {`"true"`, `true`}, {`"http"`, `"streamable-http"`}, {`"http"`, `"HTTP"`}, {"1500}", `"1500"}, // slow`}, {"mcpServers", "servers"}, {"mcpServers", "McpServers"},
	} {
		texts = append(texts, strings.Replace(cleanServers, change[0], change[1], 1))
	}
	for _, text := range texts {
		if found := readOne(".mcp.json", text); !reflect.DeepEqual(found.Servers, want) || found.Notes != nil {
			t.Errorf("%q gave %+v", text, found)
		}
	}
}

func TestAFaultyEntryIsNamedAndCostsTheOthersNothing(t *testing.T) {
	mustHold(t, readOne(".mcp.json", `{"a": {"url": "https://a"}, "b": {"command": "b", "args": "-x"}, "c": {"type": "ws", "url": "wss://c"},
		"d": {"type": "sse", "url": "https://d", "oauth": {}}, "e": {"command": "e", "disabled": true}, "f": {"command": "f", "timeout": "NaN"}, "g": 1, "h": {"type": "pipe"}}`),
		"server c, server d", `"a" is left out: it has a url but no type`, "args must be a list", `"c" never connects`, "neither oauth", "disabled", "milliseconds", "must be an object", "use stdio")
	mustHold(t, readOne(".mcp.json", "{\n\n“a”: 1}"), "", "it is not JSON: line 3")
	mustHold(t, readOne(".mcp.json", " "), "", "it is empty")
	mustHold(t, readOne(".claude/settings.json", `{"permissions": {"deny": ["Bash"]}, "hooks": {
		"SessionEnd": [{"hooks": [{"type": "command", "command": "x"}]}], "pretooluse": [{"matcher": "Bash", "hooks": [{"type": "prompt"}, {"type": "http"}]}],
		"Stop": {"type": "command", "command": "x"}, "Stopp": [], "Notification": [{"matcher": 1}]}}`),
		"hook SessionEnd, hook Stop, hook PreToolUse Bash", "no SessionEnd event", `type "prompt" never runs`, "it has no url", "did you mean Stop?", "matcher must be text")
}

func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{cleanServers, aHook, aChecker, aMarketplace, `{"name":"p","userConfig":{"a":{"default":"\\"}},"commands":{"a":{"content":"b"}},"mcpServers":{"s":{"command":"${user_config.a}"}}}/*`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{".mcp.json", ".lsp.json", ".claude/settings.json", manifestFile} {
			for _, r := range new(Set).With(readOne(name, text)).Listing("", 5) {
				if r < ' ' && r != '\n' {
					t.Fatalf("the listing holds %q", r)
				}
			}
		}
		if m, err := ParseMarketplace([]byte(text)); err == nil {
			for _, e := range m.Plugins {
				if e.Problem == "" && (strings.HasPrefix(e.Source.Path+"/", "../") || strings.HasPrefix(e.Source.Path, "/")) {
					t.Fatalf("%q leads outside", e.Source.Path)
				}
			}
		}
	})
}
