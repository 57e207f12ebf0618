package config

import (
	"strings"
	"testing"

	"github.com/wilco/wilco/dispatcher/wire"
)

func TestLanguageServersAndDebuggers(t *testing.T) {
	for text, want := range map[string]string{
		"language_servers: {ruby: {languages: {.rb: ruby}}}": "language_servers.ruby: give command",
		"language_servers: {ruby: {command: [ruby-lsp]}}":    "give languages",
		"debuggers: {python: {command: [x]}}":                "give runs",
		"debuggers: {go: {command: [x], runs: go run}}":      "built-in",
		"debuggers: {c: {command: [x], run: x}}":             `did you mean "runs"`,
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
	c, err := load(t, `debuggers: {c: {command: [x], runs: "", endings: ["*.OUT"], launch: {a: {b: [1]}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	if a := c.Settings(wire.Thread{}).Debuggers[0]; a.Endings[0] != ".out" || len(a.Runs) > 0 || string(a.Launch["a"]) != `{"b":[1]}` {
		t.Errorf("got %+v", a)
	}
}
