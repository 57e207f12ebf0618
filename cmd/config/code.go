package config

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/dap"
	"github.com/wilco/wilco/agentworker/lsp"
)

// CodeScope holds a Scope's keys about language servers and debuggers.
type CodeScope struct {
	LanguageServers map[string]LanguageServer `yaml:"language_servers"`
	Debuggers       map[string]Debugger       `yaml:"debuggers"`
}

// LanguageServer is an entry of language_servers.
type LanguageServer struct {
	Command   []string          `yaml:"command"`
	Languages map[string]string `yaml:"languages"`
	Env       map[string]string `yaml:"env"`
	Options   map[string]any    `yaml:"options"`
	Settings  map[string]any    `yaml:"settings"`
}

// Debugger is an entry of debuggers.
type Debugger struct {
	Command []string       `yaml:"command"`
	Endings []string       `yaml:"endings"`
	Runs    *string        `yaml:"runs"`
	Launch  map[string]any `yaml:"launch"`
}

var errNoCommand = errors.New("give command as a list of the program and its arguments")

// readCode adds a channel's to those at the top, and lets them come first.
func (c *Config) readCode(written CodeScope, s *scope) error {
	for _, name := range slices.Sorted(maps.Keys(written.LanguageServers)) {
		server, err := written.LanguageServers[name].read(name)
		if err != nil {
			return c.src.errorAt(s.path+"language_servers."+name, err)
		}
		s.LanguageServers = append(slices.Clip(s.LanguageServers), server)
	}
	for _, name := range slices.Sorted(maps.Keys(written.Debuggers)) {
		adapter, err := written.Debuggers[name].read(name)
		if err != nil {
			return c.src.errorAt(s.path+"debuggers."+name, err)
		}
		s.Debuggers = append([]dap.Adapter{adapter}, s.Debuggers...)
	}
	return nil
}

func (l LanguageServer) read(name string) (server lsp.Server, err error) {
	server = lsp.Server{Name: name, Command: l.Command, Env: l.Env, Languages: map[string]string{}}
	for ending, language := range l.Languages {
		server.Languages[catalog.FileEnding(ending)] = strings.TrimSpace(language)
	}
	switch {
	case len(l.Command) == 0 || l.Command[0] == "":
		return server, errNoCommand
	case len(l.Languages) == 0 || slices.Contains(slices.Collect(maps.Values(server.Languages)), ""):
		return server, errors.New("give languages, each a file ending and the language's name, as in {.rb: ruby}")
	}
	if server.Options, err = json.Marshal(l.Options); err == nil && l.Settings != nil {
		server.Settings, err = json.Marshal(l.Settings)
	}
	return server, err
}

func (d Debugger) read(name string) (adapter dap.Adapter, err error) {
	switch {
	case name == dap.DelveName:
		return adapter, errors.New("this is the name of the built-in debugger; choose another")
	case len(d.Command) == 0 || d.Command[0] == "":
		return adapter, errNoCommand
	case d.Runs == nil:
		return adapter, errors.New(`give runs, the command that would run a program without the debugger, so that Bash rules apply: such as python3, or "" if programs run by themselves`)
	}
	adapter = dap.Adapter{Name: name, Command: d.Command, Runs: strings.Fields(*d.Runs)}
	for _, ending := range d.Endings {
		adapter.Endings = append(adapter.Endings, catalog.FileEnding(ending))
	}
	launch, err := json.Marshal(d.Launch)
	if err == nil {
		err = json.Unmarshal(launch, &adapter.Launch)
	}
	return adapter, err
}
