package binding

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/gate"
)

var (
	plugin = catalog.Origin{Source: catalog.Operator, Plugin: "p", Root: "/plugins/p"}
	place  = Place{
		Bindings: map[string]Binding{"mcp:p:s": {
			Env:     map[string]string{"REGION": "it's $(here)", "EMPTY": ""},
			Secrets: []string{"TOKEN", "KEYFILE"}, Hosts: []string{"*.example.com"},
		}},
		Secrets: map[string]Secret{"TOKEN": {Value: "${REGION}"}, "KEYFILE": {Value: "content\n", AsFile: true}, "OTHER": {Value: "not bound"}},
		Dirs:    sandbox.Dirs{Workspace: "/w/work", Home: "/w/home", Temp: "/w/tmp"},
	}
)

func TestOnlyWhatWasBoundExpands(t *testing.T) {
	t.Setenv("OWN", "Wilco's")
	g := place.Grant(plugin, "mcp", "p:s")
	for text, want := range map[string]string{
		"${REGION}/${user_config.region}": "it's $(here)/it's $(here)", "${TOKEN}": "${REGION}", "${KEYFILE}": "content",
		"${EMPTY}|${EMPTY:-a}|${OWN:-}|${OTHER:-b:-c}": "|a||b:-c", "$REGION ${a b} ${": "$REGION ${a b} ${",
		"${CLAUDE_PLUGIN_ROOT} ${CLAUDE_PROJECT_DIR}": "/plugins/p /w/work",
	} {
		if got, unset := g.Expand(text); got != want || unset != nil {
			t.Errorf("%s gave %q and %q, want %q", text, got, unset, want)
		}
	}
	if got, unset := g.Expand("${OWN}${OTHER}${OWN}"); got != "${OWN}${OTHER}${OWN}" || !slices.Equal(unset, []string{"OWN", "OTHER"}) {
		t.Errorf("what is not bound gave %q and %q", got, unset)
	}
	if _, unset := place.Grant(catalog.Origin{Source: catalog.Repository}, "mcp", "p:s").Expand("${TOKEN}"); unset == nil {
		t.Error("a repository's server got what was bound to a plugin's")
	}
	if hooks := place.Grant(plugin, "hooks", "p"); hooks.Home == g.Home || hooks.Home != place.Grant(plugin, "mcp", "p:open").Home {
		t.Error("a plugin's parts must share a home unless they have secrets")
	}
}

func TestADenyRuleWinsOverABoundHost(t *testing.T) {
	p := place
	var err error
	if p.Policy, err = gate.Compile(gate.Rules{Deny: []string{"WebFetch(domain:bad.example.com)"}}); err != nil {
		t.Fatal(err)
	}
	g := p.Grant(plugin, "mcp", "p:s")
	if !g.Reaches("api.example.com", 443) || g.Reaches("bad.example.com", 443) || g.Reaches("example.org", 443) {
		t.Error("the wrong hosts are reached")
	}
}

func FuzzAWordIsWhatBashReads(f *testing.F) {
	for _, seed := range []string{"", "a'b ${REGION}${KEYFILE}x", "$(id) `id` ${X:-'\"}\\"} {
		f.Add(seed)
	}
	g := place.Grant(plugin, "mcp", "p:s")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsRune(text, 0) {
			t.Skip()
		}
		script, _ := g.Exec("printf", "%s|", text)
		bash := exec.Command("bash", "-c", script)
		bash.Env = []string{"KEYFILE=content", "PATH=/usr/bin:/bin"}
		got, err := bash.Output()
		if want, _ := g.Expand(text); err != nil || string(got) != want+"|" {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	})
}
