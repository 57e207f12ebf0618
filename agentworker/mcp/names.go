// Package mcp is Wilco's client for the Model Context Protocol. A server starts
// when it is first needed, as a resident of the thread's workspace. Nothing here
// asks for permission, and nothing is ever sent twice.
package mcp

import (
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
)

const toolPrefix = "mcp__"

// Label is a server's part in the names of its tools. It has no "__" and does not
// end in "_", so that no rule for one server can cover the tools of another.
func Label(server catalog.Server) string {
	name := server.Name
	if server.Plugin != "" {
		name = "plugin_" + name
	}
	return strings.Join(strings.FieldsFunc(plain(name), func(r rune) bool { return r == '_' }), "_")
}

// Prefix starts the name of each of a server's tools.
func Prefix(label string) string { return toolPrefix + label + "__" }

// LabelOf gives the server's part of a tool's name, if that is an MCP tool's.
func LabelOf(tool string) (label string, ok bool) {
	rest, ok := strings.CutPrefix(tool, toolPrefix)
	label, _, _ = strings.Cut(rest, "__")
	return label, ok
}

func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' {
			return r
		}
		return '_'
	}, name)
}
