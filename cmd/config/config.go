package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/wilco/wilco/agentworker"
	"github.com/wilco/wilco/agentworker/browser"
	"github.com/wilco/wilco/agentworker/github"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/retention"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/agentworker/usage"
	"github.com/wilco/wilco/bot/webhook"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/lazyre"
)

// Config is a checked configuration.
type Config struct {
	People    gate.People
	Sandbox   sandbox.Options
	PublicURL string // where people reach the web server; empty if the file does not say
	Browser   browser.Options
	MaxTurns  int
	PaceChat  bool
	Retention retention.Policy
	Budgets   usage.Budgets
	Judge     *model.Ref // nil for none
	Warnings  []string   // about what was read and cannot be used

	file     file
	hasFile  bool
	src      source
	dir      string         // that relative paths start from
	github   github.Options // without the token
	general  scope
	channels map[string]scope
	webhooks []webhook.Hook // without their secrets
	named    []string       // every person and group that any list names
}

// Load reads the configuration file, which need not exist unless the
// environment named it.
func Load(env Env) (*Config, error) {
	text, err := readText(env.ConfigPath)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && env.configSet:
		return nil, fmt.Errorf("WILCO_CONFIG names %s, which does not exist; correct it, or unset it", env.ConfigPath)
	case missing:
		// Rules in a file that is silently ignored would protect nothing.
		if _, err := os.Stat(strings.TrimSuffix(env.ConfigPath, "yaml") + "yml"); err == nil {
			return nil, errors.New("found wilco.yml, but the configuration is read from wilco.yaml; rename it, or set WILCO_CONFIG")
		}
	case err != nil:
		return nil, err
	}
	return parse(env.ConfigPath, text)
}

// LoadOrNew is Load for a file that may be about to be made.
func LoadOrNew(env Env) (*Config, error) {
	env.configSet = false
	return Load(env)
}

func parse(path string, text []byte) (c *Config, err error) {
	_, missing := os.Stat(path)
	c = &Config{hasFile: missing == nil, dir: filepath.Dir(path), channels: map[string]scope{}}
	if c.file, c.src, err = decode(filepath.Base(path), text); err != nil {
		return nil, err
	}
	for _, step := range []func() error{c.readPeople, c.readSandbox, c.readPublicURL, c.readBrowser, c.checkSecrets, c.readJudge, c.readGitHub, c.readLoad, c.readRetention, c.readBudgets, c.readScopes, c.readWebhooks} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Settings gives what applies in a thread.
func (c *Config) Settings(thread wire.Thread) agentworker.Settings {
	if channel, ok := c.channels[thread.ChannelKey()]; ok {
		return channel.Settings
	}
	return c.general.Settings
}

func (c *Config) scopes() []scope {
	return slices.AppendSeq([]scope{c.general}, maps.Values(c.channels))
}

// EverySettings gives the general settings, then each channel's.
func (c *Config) EverySettings() []agentworker.Settings {
	all := []agentworker.Settings{c.general.Settings}
	for _, key := range slices.Sorted(maps.Keys(c.channels)) {
		all = append(all, c.channels[key].Settings)
	}
	return all
}

// NamesModel reports whether the file chooses the general model.
func (c *Config) NamesModel() bool { return c.general.Model != nil }

// ModelsWith sets up the providers from an environment.
func (c *Config) ModelsWith(getenv func(string) string) (*model.Models, error) {
	providers := map[string]model.Provider{}
	for name, section := range c.file.Providers {
		provider := model.Provider{API: section.API, BaseURL: section.BaseURL}
		if section.KeyEnv != "" {
			if provider.Key = getenv(section.KeyEnv); provider.Key == "" {
				// The value is not repeated, in case it is the key itself.
				return nil, c.src.errorAt("providers."+name+".key_env", errors.New("no variable of this name is set; give the name of the variable that holds the key, and set it in the environment or .env"))
			}
		}
		providers[name] = provider
	}
	return model.New(model.Config{Providers: providers, Models: c.file.Models, Getenv: getenv})
}

// Models sets up the providers, and checks that each configured model has its key.
func (c *Config) Models() (*model.Models, error) {
	models, err := c.ModelsWith(Getenv)
	if err != nil {
		return nil, err
	}
	for _, s := range c.scopes() {
		if s.Model != nil {
			if err := models.Check(*s.Model); err != nil {
				return nil, c.src.errorAt(s.path+"model", err)
			}
		}
	}
	if c.Judge != nil {
		if err := models.Check(*c.Judge); err != nil {
			return nil, c.src.errorAt("judge", err)
		}
	}
	return models, nil
}

// Web says how the web tools reach the outside.
func (c *Config) Web() tools.WebOptions {
	return tools.WebOptions{
		PrivateHosts: c.Sandbox.PrivateHosts, SearXNGURL: strings.TrimSpace(c.file.Search.SearXNG),
		BraveKey: Getenv("BRAVE_API_KEY"), BraveURL: strings.TrimSpace(c.file.Search.BraveURL),
	}
}

// Policy sums up all that decides who may do what, for the audit trail. It
// leaves out workspaces, whose addresses may hold passwords.
func (c *Config) Policy() (string, error) {
	summary := c.file
	summary.Workspace, summary.Providers, summary.Models, summary.Sandbox.Env = nil, nil, nil, nil
	summary.Channels = map[string]Scope{}
	for key, channel := range c.file.Channels {
		channel.Workspace, channel.Bindings = nil, withoutValues(channel.Bindings)
		summary.Channels[key] = channel
	}
	summary.Search, summary.Bindings = searchSection{}, withoutValues(summary.Bindings)
	text, err := yaml.MarshalWithOptions(summary, yaml.Flow(true), yaml.OmitEmpty())
	return strings.TrimSpace(string(text)), err
}

func (c *Config) readLoad() error {
	c.PaceChat = c.file.PaceChat == nil || *c.file.PaceChat
	if c.MaxTurns = defaultMaxTurns; c.file.MaxTurns != nil {
		c.MaxTurns = *c.file.MaxTurns
	}
	if c.MaxTurns < 1 {
		return c.src.errorAt("max_turns", errors.New("this must be at least 1"))
	}
	return nil
}

func (c *Config) readJudge() error {
	if c.file.Judge == "" {
		return nil
	}
	ref, err := model.ParseRef(c.file.Judge)
	if err != nil {
		return c.src.errorAt("judge", err)
	}
	c.Judge = &ref
	return nil
}

func (c *Config) readSandbox() error {
	section := c.file.Sandbox
	c.Sandbox = sandbox.Options{Env: section.Env, MemoryMiB: section.MemoryMiB, Processes: section.Processes, PrivateHosts: section.PrivateHosts}
	if section.MemoryMiB < 0 || section.Processes < 0 {
		return c.src.errorAt("sandbox", errors.New("memory_mib and processes cannot be negative; leave one out for its default"))
	}
	for i, path := range section.ReadPaths {
		path, err := absolute(strings.TrimSpace(path), c.dir)
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return c.src.errorAt(fmt.Sprintf("sandbox.read_paths[%d]", i), fmt.Errorf("%w; name a folder that exists", err))
		}
		c.Sandbox.ReadPaths = append(c.Sandbox.ReadPaths, path)
	}
	return nil
}

// channelID wants a digit, or a name such as "general" would pass for an id.
var channelID = lazyre.New(`^(slack:[CGD][A-Z]*[0-9][A-Z0-9]*|discord:[0-9]+|web:chat)$`)

// ChannelKey gives the canonical spelling of a channel's id.
func ChannelKey(written string) (string, error) {
	key := strings.ToLower(strings.ReplaceAll(written, " ", ""))
	if id, ok := strings.CutPrefix(key, "slack:"); ok {
		key = "slack:" + strings.ToUpper(id)
	}
	if !channelID.MatchString(key) {
		return "", errors.New("name a channel by its id: slack:C…, discord:NUMBER or web:chat")
	}
	return key, nil
}

func (c *Config) readScopes() (err error) {
	defaults := scope{Settings: agentworker.Settings{Mode: gate.Manual, MaxSteps: defaultMaxSteps, ApprovalTimeout: defaultApprovalTimeout}}
	defaults.AgentSettings = defaultAgentSettings()
	if c.general, err = c.readScope("", c.file.Scope, defaults); err != nil {
		return err
	}
	for _, written := range slices.Sorted(maps.Keys(c.file.Channels)) {
		path := "channels." + written
		key, err := ChannelKey(written)
		if err != nil {
			return c.src.errorAt(path, err)
		}
		if _, repeated := c.channels[key]; repeated {
			return c.src.errorAt(path, errors.New("this channel is listed twice; merge the two sections"))
		}
		if c.channels[key], err = c.readScope(path+".", c.file.Channels[written], c.general); err != nil {
			return err
		}
	}
	return nil
}
