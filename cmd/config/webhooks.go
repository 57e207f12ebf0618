package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wilco/wilco/bot/webhook"
	"github.com/wilco/wilco/dispatcher/schedule"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/lazyre"
)

type webhookSection struct {
	Kind    string              `yaml:"kind"`
	Secret  secretSection       `yaml:"secret"`
	Channel string              `yaml:"channel"`
	Prompt  string              `yaml:"prompt"`
	Mode    string              `yaml:"mode"`
	Quiet   string              `yaml:"quiet"`
	GroupBy []string            `yaml:"group_by"`
	Only    map[string][]string `yaml:"only"`
}

const (
	defaultWebhookPrompt = "Find out what this is about, what caused it and how much it matters. Say what you found, and what should be done."
	minWebhookSecret     = 16
)

var webhookName = lazyre.New(`^[a-z0-9][a-z0-9_-]{0,39}$`)

func (c *Config) readWebhooks() error {
	for _, name := range slices.Sorted(maps.Keys(c.file.Webhooks)) {
		hook, key, err := readWebhook(name, c.file.Webhooks[name])
		if err != nil {
			path := "webhooks." + name
			if c.src.lines[path+key] != 0 {
				path += key
			}
			return c.src.errorAt(path, err)
		}
		c.webhooks = append(c.webhooks, hook)
	}
	return nil
}

// readWebhook gives the key that an error is about.
func readWebhook(name string, section webhookSection) (hook webhook.Hook, key string, err error) {
	hook = webhook.Hook{
		Name: name, Kind: webhook.Kind(strings.ToLower(strings.TrimSpace(section.Kind))),
		Prompt: cmp.Or(strings.TrimSpace(section.Prompt), defaultWebhookPrompt), GroupBy: section.GroupBy, Only: section.Only,
	}
	switch {
	case !webhookName.MatchString(name):
		return hook, "", errors.New("a webhook's name is part of its address, so use up to 40 of a-z, 0-9, - and _")
	case !slices.Contains([]webhook.Kind{webhook.Alertmanager, webhook.GitHub, webhook.JSON}, hook.Kind):
		return hook, ".kind", errors.New("set kind to alertmanager, github or json")
	case (strings.TrimSpace(section.Secret.Env) == "") == (section.Secret.File == ""):
		return hook, ".secret", errors.New("give either secret: {env: VARIABLE} or secret: {file: PATH}")
	}
	if err := schedule.CheckPrompt(hook.Prompt); err != nil {
		return hook, ".prompt", err
	}
	channel, err := approversChannel(section.Channel)
	if hook.Channel = wire.ChannelAt(channel); err != nil {
		return hook, ".channel", err
	}
	if mode, err := gate.ParseMode(cmp.Or(section.Mode, string(gate.Plan))); err != nil {
		return hook, ".mode", err
	} else if mode != gate.Plan {
		hook.Mode = string(mode)
	}
	hook.Quiet, err = duration(cmp.Or(section.Quiet, "1h"))
	return hook, ".quiet", err
}

// Webhooks gives the webhooks with their secrets, and the files that hold those.
// The error is about the first secret that cannot be had; the rest are still returned.
func (c *Config) Webhooks() (hooks []webhook.Hook, files []string, err error) {
	for _, hook := range c.webhooks {
		secret, file, problem := c.readSecret("", c.file.Webhooks[hook.Name].Secret)
		if hook.Secret = strings.TrimSpace(strings.TrimPrefix(secret.Value, "\ufeff")); problem == nil && len(hook.Secret) < minWebhookSecret {
			problem = fmt.Errorf("its value has fewer than %d characters, so it could be guessed; make one with: openssl rand -hex 32", minWebhookSecret)
		}
		if problem != nil {
			err = cmp.Or(err, c.src.errorAt("webhooks."+hook.Name+".secret", problem))
			continue
		}
		if hooks = append(hooks, hook); file != "" {
			files = append(files, file)
		}
	}
	return hooks, files, err
}
