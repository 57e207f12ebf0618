package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

// Spec is what is known about a model. A zero field means unknown, and in an
// override it keeps the built-in value.
type Spec struct {
	ContextWindow int64  `yaml:"context_window"` // tokens
	MaxOutput     int64  `yaml:"max_output"`     // tokens
	Thinking      string `yaml:"thinking"`       // adaptive, budget, effort or none
	MinThinking   string `yaml:"min_thinking"`   // lower levels are raised to this one
	Vision        *bool  `yaml:"vision"`         // unknown means try, and go on without images if refused
	Price         *Price `yaml:"price"`
	Prompt        Tier   `yaml:"prompt"`
}

// Tier is how much a model needs to be told.
type Tier string

// The tiers. A model that nothing is known about gets Explicit.
const (
	Lean     Tier = "lean"
	Fuller   Tier = "fuller"
	Explicit Tier = "explicit"
)

// The thinking styles.
const (
	adaptive   = "adaptive" // Anthropic: the model decides, steered by an effort
	budget     = "budget"   // Anthropic: a number of tokens
	effort     = "effort"   // OpenAI: a reasoning effort
	noThinking = "none"
)

// Price is in US dollars for a million tokens. A cache price that is left out
// is the input price.
type Price struct {
	Input      float64 `yaml:"input"`
	Output     float64 `yaml:"output"`
	CacheRead  float64 `yaml:"cache_read"`
	CacheWrite float64 `yaml:"cache_write"`
	// Above, if set, is the prompt size past which a whole request costs more.
	Above        int64   `yaml:"above"`
	InputFactor  float64 `yaml:"input_factor"`
	OutputFactor float64 `yaml:"output_factor"`
}

// Cost is nil if the price is unknown.
func (p *Price) Cost(u Usage) *float64 {
	if p == nil {
		return nil
	}
	in := float64(u.Input)*p.Input + float64(u.CacheRead)*cmp.Or(p.CacheRead, p.Input) + float64(u.CacheWrite)*cmp.Or(p.CacheWrite, p.Input)
	out := float64(u.Output) * p.Output
	if p.Above > 0 && u.Prompt() > p.Above {
		in, out = in*cmp.Or(p.InputFactor, 1), out*cmp.Or(p.OutputFactor, 1)
	}
	return new((in + out) / 1e6)
}

// Prompt is the size of the whole prompt, cached or not.
func (u Usage) Prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }

func claude(price *Price) Spec {
	return Spec{ContextWindow: 1_000_000, MaxOutput: 128_000, Vision: new(true), Price: price, Prompt: Lean}
}

var (
	sonnet5 = claude(&Price{Input: 2, Output: 10, CacheRead: 0.2, CacheWrite: 2.5})
	sol     = Spec{ContextWindow: 922_000, MaxOutput: 128_000, Vision: new(true), Prompt: Lean, Price: &Price{
		Input: 2, Output: 10, CacheRead: 0.1, CacheWrite: 2.5, Above: 272_000, InputFactor: 2, OutputFactor: 1.5,
	}}
)

// published holds figures from the providers' model pages. A model whose
// price list was not seen whole has no price.
var published = map[string]Spec{
	"anthropic/claude-sonnet-5-5": sonnet5,
	"anthropic/claude-sonnet-5":   sonnet5,
	"anthropic/claude-opus-5-5":   claude(&Price{Input: 4, Output: 20, CacheRead: 0.2, CacheWrite: 5}),
	"anthropic/claude-opus-5":     claude(&Price{Input: 5, Output: 25, CacheRead: 0.5, CacheWrite: 6.25}),
	"anthropic/claude-haiku-5-5":  {ContextWindow: 1_000_000, MaxOutput: 128_000, Vision: new(true), Prompt: Fuller},
	"anthropic/claude-fable-5-1":  claude(nil),
	"anthropic/claude-fable-5-2":  claude(nil),
	"anthropic/claude-haiku-4-5":  {ContextWindow: 200_000, MaxOutput: 64_000, Vision: new(true), Prompt: Fuller},
	"openai/gpt-6.2-sol":          sol,
	"openai/gpt-6.1-sol":          sol,

	// Of these, only the tier is on record.
	"anthropic/claude-opus-4-8":   {Prompt: Lean},
	"anthropic/claude-opus-4-7":   {Prompt: Fuller},
	"anthropic/claude-opus-4-6":   {Prompt: Fuller},
	"anthropic/claude-opus-4-5":   {Prompt: Fuller},
	"anthropic/claude-sonnet-4-6": {Prompt: Fuller},
	"anthropic/claude-sonnet-4-5": {Prompt: Fuller},
	"openai/gpt-5":                {Prompt: Fuller},
	"openai/gpt-5.1":              {Prompt: Fuller},
	"openai/gpt-5.2":              {Prompt: Fuller},
	"openai/gpt-5.4":              {Prompt: Fuller},
	"openai/gpt-5.5":              {Prompt: Fuller},
	"gemini/gemini-3.8-flash":     {Prompt: Fuller},
}

// snapshot ends the id of a dated release of a model.
var snapshot = lazyre.New(`-\d{4}-?\d\d-?\d\d$`)

// lookUp finds a model by its whole id. One behind OpenRouter has its maker's
// window and tier; prices and output limits there are the router's own.
func lookUp(ref Ref) Spec {
	if ref.Provider != "openrouter" {
		return published[ref.Provider+"/"+snapshot.ReplaceAllString(ref.ID, "")]
	}
	maker, id, _ := strings.Cut(ref.ID, "/")
	switch maker {
	case "anthropic":
		id = strings.ReplaceAll(id, ".", "-")
	case "google":
		maker = "gemini"
	}
	spec := published[maker+"/"+id]
	return Spec{ContextWindow: spec.ContextWindow, Prompt: spec.Prompt}
}

// families says how models think by the start of their ids. The first match wins.
var families = []struct{ starts, thinking, least string }{
	{"claude-3 claude-haiku-4 claude-sonnet-4-0 claude-sonnet-4-2 claude-sonnet-4-5 claude-opus-4-0 claude-opus-4-1 claude-opus-4-2 claude-opus-4-5", budget, ""},
	{"claude-", adaptive, ""},
	{"gpt-3 gpt-4 gpt-5-chat gpt-5.1-chat gpt-5.2-chat gpt-5.3-chat", noThinking, ""},
	{"gpt-6 o1 o3 o4", effort, "low"},
	{"gpt-5", effort, ""},
}

// Spec gives what is known about a model, with the configuration's overrides.
func (m *Models) Spec(ref Ref) Spec {
	spec, over := lookUp(ref), m.specs[ref.Provider+"/"+ref.ID]
	for _, f := range families {
		if slices.ContainsFunc(strings.Fields(f.starts), func(start string) bool { return strings.HasPrefix(ref.ID, start) }) {
			spec.Thinking, spec.MinThinking = f.thinking, f.least
			break
		}
	}
	return Spec{
		ContextWindow: cmp.Or(over.ContextWindow, spec.ContextWindow),
		MaxOutput:     cmp.Or(over.MaxOutput, spec.MaxOutput),
		Thinking:      cmp.Or(over.Thinking, spec.Thinking),
		MinThinking:   cmp.Or(over.MinThinking, spec.MinThinking),
		Vision:        cmp.Or(over.Vision, spec.Vision),
		Price:         cmp.Or(over.Price, spec.Price),
		Prompt:        cmp.Or(over.Prompt, spec.Prompt, Explicit),
	}
}

func (s Spec) validate() error {
	switch p := cmp.Or(s.Price, &Price{}); {
	case !slices.Contains([]string{"", adaptive, budget, effort, noThinking}, s.Thinking):
		return fmt.Errorf("thinking is %q; use adaptive, budget, effort or none", s.Thinking)
	case !slices.Contains([]Tier{"", Lean, Fuller, Explicit}, s.Prompt):
		return fmt.Errorf("prompt is %q; use lean, fuller or explicit", s.Prompt)
	case s.MinThinking != "" && !slices.Contains(levels, s.MinThinking):
		return fmt.Errorf("min_thinking is %q; use one of %s", s.MinThinking, strings.Join(levels, ", "))
	case min(s.ContextWindow, s.MaxOutput, p.Above) < 0 || !(min(p.Input, p.Output, p.CacheRead, p.CacheWrite, p.InputFactor, p.OutputFactor) >= 0):
		return errors.New("sizes and prices must be numbers from zero up")
	}
	return nil
}

// level gives the thinking level to ask for, or nothing for the model's default.
func (s Spec) level(asked string) string {
	if asked == "" || s.Thinking == noThinking {
		return ""
	}
	return atLeast(asked, s.MinThinking)
}

func atLeast(level, least string) string {
	if slices.Index(levels, level) < slices.Index(levels, least) {
		return least
	}
	return level
}

// openAIEffort names a level as the OpenAI APIs do.
func openAIEffort(level string) string {
	if level == "off" {
		return "none"
	}
	return level
}
