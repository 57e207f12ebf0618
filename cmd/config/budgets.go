package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/wilco/wilco/agentworker/usage"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/lazyre"
)

type budgetsSection struct {
	Person   limitsSection            `yaml:"person"`
	Channel  limitsSection            `yaml:"channel"`
	People   map[string]limitsSection `yaml:"people"`
	Channels map[string]limitsSection `yaml:"channels"`
}

type limitsSection struct {
	DailyUSD      string `yaml:"daily_usd"`
	DailyTokens   string `yaml:"daily_tokens"`
	MonthlyUSD    string `yaml:"monthly_usd"`
	MonthlyTokens string `yaml:"monthly_tokens"`
}

// readBudgets needs the links between people.
func (c *Config) readBudgets() (err error) {
	section := c.file.Budgets
	c.Budgets = usage.Budgets{Each: map[usage.Kind]usage.Limits{}, Own: map[string]usage.Limits{}}
	if c.Budgets.Each[usage.Person], err = c.readLimits("budgets.person", section.Person); err != nil {
		return err
	}
	if c.Budgets.Each[usage.Channel], err = c.readLimits("budgets.channel", section.Channel); err != nil {
		return err
	}
	if err := c.readOwnLimits("budgets.people.", section.People, payerID); err != nil {
		return err
	}
	return c.readOwnLimits("budgets.channels.", section.Channels, ChannelKey)
}

func (c *Config) readOwnLimits(path string, sections map[string]limitsSection, parse func(string) (string, error)) error {
	for _, written := range slices.Sorted(maps.Keys(sections)) {
		id, err := parse(written)
		if err == nil && c.Budgets.Own[id] != nil {
			err = errors.New("this already has a budget, under this id or a linked one; merge the two")
		}
		if err != nil {
			return c.src.errorAt(path+written, err)
		}
		limits, err := c.readLimits(path+written, sections[written])
		if err != nil {
			return err
		}
		for _, linked := range c.People.Links.Of(id) {
			c.Budgets.Own[linked] = limits
		}
	}
	return nil
}

func payerID(written string) (string, error) {
	plain := strings.ToLower(strings.TrimSpace(written))
	if hook, ok := strings.CutPrefix(plain, string(wire.Webhook)+":"); ok && webhookName.MatchString(hook) || plain == wire.Operator || tokenID.MatchString(plain) {
		return plain, nil
	}
	id, err := gate.ParsePerson(written)
	if gate.IsGroup(id) {
		err = errors.New("a budget here is for one person, not a group; budgets.person is for each of them")
	}
	return id, err
}

func (c *Config) readLimits(path string, section limitsSection) (usage.Limits, error) {
	limits := usage.Limits{}
	written := map[usage.Measure]string{
		usage.DailyUSD: section.DailyUSD, usage.DailyTokens: section.DailyTokens,
		usage.MonthlyUSD: section.MonthlyUSD, usage.MonthlyTokens: section.MonthlyTokens,
	}
	for _, measure := range slices.Sorted(maps.Keys(written)) {
		key := path + "." + string(measure)
		if written[measure] == "" && c.src.lines[key] == 0 { // left empty, it would quietly limit nothing
			continue
		}
		limit, err := amount(written[measure], measure.InDollars())
		if err != nil {
			return nil, c.src.errorAt(key, err)
		}
		limits[measure] = limit
	}
	return limits, nil
}

var (
	amountPattern = lazyre.New(`^(\$?) *([0-9][0-9_]*(?:\.[0-9]+)?(?:e[+-]?[0-9]+)?) *([km]?)$`)
	amountUnits   = map[string]float64{"": 1, "k": 1e3, "m": 1e6}
)

func amount(text string, dollars bool) (float64, error) {
	const most = 1e15
	plain := strings.ToLower(strings.TrimSpace(text))
	if plain == "unlimited" {
		return math.Inf(1), nil
	}
	if match := amountPattern.FindStringSubmatch(plain); match != nil && (dollars || match[1] == "") {
		n, err := strconv.ParseFloat(strings.ReplaceAll(match[2], "_", ""), 64)
		if n *= amountUnits[match[3]]; err == nil && n <= most {
			return n, nil
		}
	}
	if dollars {
		return 0, fmt.Errorf("%q is not an amount of dollars; write it like 20 or 2.50, or unlimited", text)
	}
	return 0, fmt.Errorf("%q is not a number of tokens; write it like 500k or 20M, or unlimited", text)
}
