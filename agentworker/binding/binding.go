// Package binding gives an MCP server or a hook the variables, secrets and hosts
// that an admin bound to it in wilco.yaml. Wilco's own environment is never read.
package binding

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/gate"
)

// Binding is what an admin gave to an MCP server or to a source's hooks.
type Binding struct {
	Env     map[string]string // plain values
	Secrets []string          // by name
	Hosts   []string
	// Workspace shows the workspace to an MCP server although it is given secrets.
	Workspace bool
}

// Secret is a credential that a rule or a binding can give to a command.
type Secret struct {
	Value  string
	AsFile bool // the variable holds the path of a file with the value
}

// The variables that Wilco sets itself, and an admin cannot bind.
const (
	ProjectDir = "CLAUDE_PROJECT_DIR"
	PluginRoot = "CLAUDE_PLUGIN_ROOT"
	PluginData = "CLAUDE_PLUGIN_DATA"
)

// Grant is a Binding made ready for one workspace. It never changes.
type Grant struct {
	// Key is the binding's key in wilco.yaml, for messages.
	Key string
	// Home lasts as long as the workspace. The agent's commands cannot see it.
	Home string

	origin  catalog.Origin
	hosts   []string
	policy  *gate.Policy
	values  map[string]string
	files   map[string]string // contents, by variable
	secrets bool
}

// Place is where a Grant is used.
type Place struct {
	Bindings map[string]Binding // the channel's
	Secrets  map[string]Secret  // the worker's
	Policy   *gate.Policy
	// Dirs are the workspace's own. They may be zero where no process is started.
	Dirs sandbox.Dirs
}

// Grant looks up origin.Binding(kind, name). What has no binding gets the path variables alone.
func (p Place) Grant(origin catalog.Origin, kind, name string) *Grant {
	key := origin.Binding(kind, name)
	bound := p.Bindings[key]
	g := &Grant{
		Key: key, origin: origin, hosts: bound.Hosts, policy: p.Policy, secrets: len(bound.Secrets) > 0,
		values: map[string]string{}, files: map[string]string{},
	}
	maps.Copy(g.values, bound.Env)
	for _, name := range bound.Secrets {
		if secret, ok := p.Secrets[name]; secret.AsFile {
			g.files[name] = secret.Value
		} else if ok {
			g.values[name] = secret.Value
		}
	}
	// A plugin's hooks may prepare its data folder for its servers. But they may
	// also run the workspace's code, so whatever has secrets keeps to itself.
	owner := key
	if origin.Plugin != "" {
		for name, value := range maps.Clone(g.values) {
			g.values["CLAUDE_PLUGIN_OPTION_"+strings.ToUpper(name)] = value
		}
		if !g.secrets {
			owner = origin.Binding("plugin", origin.Plugin)
		}
	}
	if g.secrets {
		owner = "secrets " + owner
	}
	if p.Dirs.Workspace != "" {
		sum := sha256.Sum256([]byte(owner))
		g.Home = filepath.Join(filepath.Dir(p.Dirs.Temp), "private", hex.EncodeToString(sum[:8]))
		g.values[ProjectDir], g.values[PluginData] = p.Dirs.Workspace, filepath.Join(g.Home, "data")
	}
	if origin.Root != "" {
		g.values[PluginRoot] = origin.Root
	}
	return g
}

// Reaches reports whether a host is bound or among the policy's own. Deny rules win over both.
func (g *Grant) Reaches(host string, port int) bool {
	return g.policy.Reaches(gate.Decision{Hosts: g.hosts}, host, port)
}

// Furnish makes c a Fresh command with the grant's home, variables, secret files
// and hosts, which may read the origin's Root. What c.Env already holds wins.
func (g *Grant) Furnish(c sandbox.Command) (sandbox.Command, error) {
	if g.Home != "" {
		if err := os.MkdirAll(g.values[PluginData], 0o700); err != nil {
			return c, fmt.Errorf("make a home for %s: %w", g.Key, err)
		}
	}
	env := maps.Clone(g.values)
	maps.Copy(env, c.Env)
	c.Fresh, c.Home, c.Env, c.Files, c.AllowHost = true, g.Home, env, g.files, g.Reaches
	if g.origin.Root != "" {
		c.Read = append(slices.Clip(c.Read), g.origin.Root)
	}
	return c, nil
}
