package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/gate"
)

type bindingSection struct {
	Env       map[string]string `yaml:"env"`
	Secrets   []string          `yaml:"secrets"`
	Hosts     []string          `yaml:"hosts"`
	Workspace *bool             `yaml:"workspace"`
}

// readBindings lays a scope's bindings over those above it.
func (c *Config) readBindings(written Scope, s *scope) (err error) {
	if written.MCPIdle != "" {
		if s.MCPIdle, err = duration(written.MCPIdle); err != nil {
			return c.src.errorAt(s.path+"mcp_idle", err)
		}
	}
	all := map[string]binding.Binding{}
	maps.Copy(all, s.Bindings)
	s.Bindings = all
	for _, key := range slices.Sorted(maps.Keys(written.Bindings)) {
		path := s.path + "bindings." + key
		kind, name, named := strings.Cut(strings.TrimPrefix(key, "repository:"), ":")
		if kind != "mcp" && kind != "hooks" || (named || kind == "mcp") && (name == "" || name != strings.TrimSpace(name)) {
			return c.src.errorAt(path, errors.New("name a binding mcp:SERVER, mcp:PLUGIN:SERVER, hooks, hooks:PLUGIN, repository:mcp:SERVER or repository:hooks"))
		}
		if kind == "hooks" && written.Bindings[key].Workspace != nil {
			return c.src.errorAt(path+".workspace", errors.New("this is only for MCP servers; remove it"))
		}
		if all[key], err = c.readBinding(path, written.Bindings[key], all[key]); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) readBinding(path string, section bindingSection, above binding.Binding) (binding.Binding, error) {
	b := binding.Binding{
		Env: map[string]string{}, Secrets: slices.Concat(above.Secrets, section.Secrets), Hosts: slices.Concat(above.Hosts, section.Hosts),
		Workspace: above.Workspace,
	}
	if section.Workspace != nil {
		b.Workspace = *section.Workspace
	}
	maps.Copy(b.Env, above.Env)
	maps.Copy(b.Env, section.Env)
	for _, name := range slices.Sorted(maps.Keys(b.Env)) {
		var problem string
		switch {
		case !binding.IsName(name):
			problem = "a variable's name has only letters, digits and _, and does not start with a digit"
		case slices.Contains([]string{binding.ProjectDir, binding.PluginRoot, binding.PluginData}, name):
			problem = "Wilco sets this variable itself; remove it"
		case slices.Contains(b.Secrets, name):
			problem = "this binding has a secret of the same name; keep one of them"
		case strings.Contains(b.Env[name], "${"):
			problem = "values here are not expanded; write the value itself, or name it under secrets: and list it in this binding's secrets"
		default:
			continue
		}
		return b, c.src.errorAt(path+".env."+name, errors.New(problem))
	}
	return b, c.checkGranted(path, section.Secrets, section.Hosts)
}

// checkGranted checks the secrets and hosts of a credential rule or a binding.
func (c *Config) checkGranted(path string, secrets, hosts []string) error {
	for i, name := range secrets {
		if _, ok := c.file.Secrets[name]; !ok {
			return c.src.errorAt(fmt.Sprintf("%s.secrets[%d]", path, i), errors.New("no secret has this name; add it under secrets: at the top level"))
		}
	}
	for i, host := range hosts {
		if err := gate.CheckHost(host); err != nil {
			return c.src.errorAt(fmt.Sprintf("%s.hosts[%d]", path, i), err)
		}
	}
	return nil
}

// withoutValues leaves out the variables, which may hold what the audit trail should not.
func withoutValues(bindings map[string]bindingSection) map[string]bindingSection {
	bindings = maps.Clone(bindings)
	for key, section := range bindings {
		section.Env = nil
		bindings[key] = section
	}
	return bindings
}
