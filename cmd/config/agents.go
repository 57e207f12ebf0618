package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/wilco/wilco/agentworker"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/model"
)

// AgentScope holds a Scope's keys about agents.
type AgentScope struct {
	Catalog           []string          `yaml:"catalog"`
	AgentOrder        []string          `yaml:"agent_order"`
	DefaultAgent      string            `yaml:"default_agent"`
	Symbols           map[string]string `yaml:"symbols"`
	SubagentModel     string            `yaml:"subagent_model"`
	MaxParallelAgents *int              `yaml:"max_parallel_agents"`
}

// mostNotes bounds what is printed at start-up about one folder.
const mostNotes = 20

func defaultAgentSettings() agentworker.AgentSettings {
	return agentworker.AgentSettings{
		Catalog: library.NewLocal(catalog.BundledAgents()), AgentOrder: []string{"worker", "plan", "explore", "debugger"},
		DefaultAgent: "worker", MaxParallelAgents: 4, SubagentModelFromEnv: Getenv(agentworker.SubagentModelVariable),
	}
}

// readAgents needs the scope's workspace to be set.
func (c *Config) readAgents(written AgentScope, s *scope) error {
	s.Repository = s.Workspace
	if address, err := url.Parse(s.Workspace); err == nil && strings.HasPrefix(address.Scheme, "http") && address.Host != "" {
		address.User = nil
		s.Repository = address.String()
	}
	for i, folder := range written.Catalog {
		dir, err := absolute(strings.TrimSpace(folder), c.dir)
		if err == nil {
			_, err = os.ReadDir(dir)
		}
		if strings.TrimSpace(folder) == "" {
			err = errors.New("this is empty")
		}
		if err != nil {
			return c.src.errorAt(fmt.Sprintf("%scatalog[%d]", s.path, i), fmt.Errorf("%w; name a folder that exists", err))
		}
		if c.addFolder(s, library.CatalogFolder(dir)).Count() == 0 {
			c.Warnings = append(c.Warnings, "Catalog: there is nothing to load in "+dir)
		}
	}
	if own := filepath.Join(c.dir, "extensions"); s.path == "" && c.hasFile { // or any folder that Wilco is started in could bring code
		c.addFolder(s, library.ExtensionsFolder(own))
	} else if s.path == "" {
		if scripts, _ := fs.Glob(os.DirFS(own), "*.js"); scripts != nil {
			c.addFolder(s, library.Refused(own, "it is read only beside a wilco.yaml; make one, which may be empty, and restart"))
		}
	}
	if written.MaxParallelAgents != nil {
		if s.MaxParallelAgents = *written.MaxParallelAgents; s.MaxParallelAgents < 1 {
			return c.src.errorAt(s.path+"max_parallel_agents", errors.New("this must be at least 1"))
		}
	}
	if name := strings.TrimSpace(written.SubagentModel); name != "" {
		if err := model.CheckName(name); err != nil {
			return c.src.errorAt(s.path+"subagent_model", err)
		}
		s.SubagentModel = name
	}
	return c.readAgentNames(written, s)
}

func (c *Config) addFolder(s *scope, folder *library.Folder) catalog.Found {
	noted := len(s.Catalog.AtStart.Notes)
	s.Catalog = s.Catalog.With(folder)
	for _, line := range catalog.NoteLines(s.Catalog.AtStart.Notes[noted:], mostNotes) {
		c.Warnings = append(c.Warnings, "Catalog: "+line)
	}
	return folder.Found
}

func (c *Config) readAgentNames(written AgentScope, s *scope) error {
	named := map[string]string{} // by the path of its key
	if written.AgentOrder != nil {
		s.AgentOrder = written.AgentOrder
	}
	for i, name := range written.AgentOrder {
		named[fmt.Sprintf("agent_order[%d]", i)] = name
	}
	if written.DefaultAgent != "" {
		s.DefaultAgent, named["default_agent"] = strings.TrimSpace(written.DefaultAgent), written.DefaultAgent
	}
	if written.Symbols != nil {
		s.Symbols = written.Symbols
	}
	for _, symbol := range slices.Sorted(maps.Keys(written.Symbols)) {
		// The shortcuts themselves are made of <, > and #.
		if r := []rune(symbol); len(r) != 1 || !unicode.IsPunct(r[0]) && !unicode.IsSymbol(r[0]) || strings.ContainsAny(symbol, "<>#") {
			return c.src.errorAt(s.path+"symbols."+symbol, errors.New(`a symbol is one mark in quotes, such as "?", and not <, > or #`))
		}
		named["symbols."+symbol] = written.Symbols[symbol]
	}
	for _, key := range slices.Sorted(maps.Keys(named)) {
		if _, err := s.Catalog.AtStart.Find(named[key]); err != nil {
			err = c.src.errorAt(s.path+key, err)
			if s.Workspace == "" && !strings.Contains(named[key], ":") || strings.TrimSpace(named[key]) == "" {
				return err
			}
			c.Warnings = append(c.Warnings, err.Error()+". It works only if a trusted repository or an installed plugin defines it.")
		}
	}
	return nil
}
