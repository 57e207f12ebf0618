package config

import (
	"reflect"
	"strings"
	"testing"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/dispatcher/wire"
)

func TestBindingsAreCheckedAtStartUp(t *testing.T) {
	for text, want := range map[string]string{
		`bindings: {github: {}}`:                              "mcp:SERVER",
		`bindings: {mcp: {}}`:                                 "mcp:SERVER",
		`bindings: {"mcp:a": {secrets: [NONE]}}`:              "no secret has this name",
		`bindings: {"mcp:a": {hosts: ["https://a"]}}`:         "is not a host",
		`bindings: {"mcp:a": {env: {A: "${B}"}}}`:             "not expanded",
		`bindings: {"mcp:a": {env: {a-b: c}}}`:                "only letters",
		`bindings: {hooks: {env: {CLAUDE_PLUGIN_ROOT: /}}}`:   "sets this variable itself",
		`bindings: {hooks: {workspace: true}}`:                "only for MCP servers",
		`bindings: {"repository:hooks": {host: [a.example]}}`: `did you mean "hosts"`,
		"mcp_idle: 5": "write it like",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestAChannelAddsToABinding(t *testing.T) {
	c, err := load(t, `secrets: {TOKEN: {}}
bindings:
  mcp:p:s: {env: {A: general, PORT: 8080}, hosts: [a.example]}
channels:
  slack:C01:
    bindings:
      mcp:p:s: {env: {A: particular}, secrets: [TOKEN]}`)
	if err != nil {
		t.Fatal(err)
	}
	for channel, want := range map[string]binding.Binding{
		"C01": {Env: map[string]string{"A": "particular", "PORT": "8080"}, Secrets: []string{"TOKEN"}, Hosts: []string{"a.example"}},
		"C02": {Env: map[string]string{"A": "general", "PORT": "8080"}, Hosts: []string{"a.example"}},
	} {
		if got := c.Settings(wire.Thread{Platform: wire.Slack, Channel: channel}).Bindings["mcp:p:s"]; !reflect.DeepEqual(got, want) {
			t.Errorf("%s has %+v", channel, got)
		}
	}
	if summary, err := c.Policy(); err != nil || !strings.Contains(summary, "a.example") || strings.Contains(summary, "general") || strings.Contains(summary, "particular") {
		t.Errorf("the audit trail would get %s, %v", summary, err)
	}
}
