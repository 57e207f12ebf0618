package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Provider is a server that runs models. For a built-in name, empty fields
// keep their usual values.
type Provider struct {
	API     string // anthropic, responses or chat; chat if empty
	BaseURL string
	Key     string
}

// Config is what New needs.
type Config struct {
	Providers map[string]Provider
	Models    map[string]Spec     // by provider/id
	Getenv    func(string) string // nil means an empty environment
	// StallTimeout is how long a server may send nothing. Zero means five minutes.
	StallTimeout time.Duration
}

// Models starts conversations. It is safe for concurrent use.
type Models struct {
	providers map[string]*provider
	specs     map[string]Spec
	client    *http.Client
	stall     time.Duration
}

type builtin struct {
	name, api, url, urlEnv string
	keyEnvs                []string
	defaultModel           string // empty for a server that people run themselves, which needs no key
}

// builtins are in the order that Default prefers.
var builtins = []builtin{
	{"anthropic", "anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", []string{"ANTHROPIC_API_KEY"}, "claude-sonnet-5-5"},
	{"openai", "responses", "https://api.openai.com/v1", "OPENAI_BASE_URL", []string{"OPENAI_API_KEY"}, "gpt-6.2-sol"},
	{"openrouter", "chat", "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", []string{"OPENROUTER_API_KEY"}, "anthropic/claude-sonnet-5.5"},
	{"gemini", "chat", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_BASE_URL", []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, "gemini-3.8-flash"},
	{"ollama", "chat", "http://127.0.0.1:11434/v1", "OLLAMA_HOST", []string{"OLLAMA_API_KEY"}, ""},
	{"vllm", "chat", "http://127.0.0.1:8000/v1", "VLLM_BASE_URL", []string{"VLLM_API_KEY"}, ""},
	{"llamacpp", "chat", "http://127.0.0.1:8080/v1", "LLAMACPP_BASE_URL", []string{"LLAMA_API_KEY"}, ""},
}

// provider is a Provider with its defaults and environment applied.
type provider struct {
	name, key              string
	api                    *api
	base                   *url.URL
	keySetting, urlSetting string // where an operator sets them
	problem                error  // why it cannot be used
	chosen                 bool   // someone set its key or address
	// A server behind OPENAI_BASE_URL may speak only chat; onlyChat remembers that.
	mayBeChat bool
	onlyChat  atomic.Bool
	lastTools atomic.Pointer[[]byte]
}

// New checks the configuration. A missing key, or a bad address in the
// environment, is an error only when that provider is used.
func New(c Config) (*Models, error) {
	getenv := func(name string) string {
		if c.Getenv == nil {
			return ""
		}
		return strings.TrimSpace(c.Getenv(name))
	}
	m := &Models{providers: map[string]*provider{}, specs: map[string]Spec{}, client: newClient(getenv), stall: cmp.Or(c.StallTimeout, 5*time.Minute)}
	known := map[string]builtin{}
	for _, b := range builtins {
		known[b.name] = b
		m.providers[b.name] = resolve(b, Provider{}, getenv)
	}
	for _, given := range slices.Sorted(maps.Keys(c.Providers)) {
		name, entry := strings.ToLower(given), c.Providers[given]
		entry.API = strings.ToLower(strings.TrimSpace(entry.API))
		b, isBuiltin := known[name]
		b.name = name
		if ref, err := ParseRef(name + "/id"); err != nil || ref.Provider != name {
			return nil, fmt.Errorf("providers: the name %q must be one word with no slash", given)
		}
		if entry.API != "" && apis[entry.API] == nil {
			return nil, fmt.Errorf("providers.%s: api is %q; use anthropic, responses or chat", given, entry.API)
		}
		p := resolve(b, entry, getenv)
		if p.base == nil && (entry.BaseURL != "" || !isBuiltin) {
			return nil, p.problem
		}
		m.providers[name] = p
	}
	for _, name := range slices.Sorted(maps.Keys(c.Models)) {
		ref, err := ParseRef(name)
		if err == nil && ref.Thinking != "" {
			err = errors.New("leave the thinking level out of the name")
		}
		if err == nil && m.providers[ref.Provider] == nil {
			err = m.Check(ref)
		}
		if err = cmp.Or(err, c.Models[name].validate()); err != nil {
			return nil, fmt.Errorf("models.%s: %w", name, err)
		}
		m.specs[ref.String()] = c.Models[name]
	}
	return m, nil
}

func resolve(b builtin, entry Provider, getenv func(string) string) *provider {
	p := &provider{name: b.name, api: apis[cmp.Or(entry.API, b.api, "chat")], key: strings.TrimSpace(entry.Key)}
	p.keySetting, p.urlSetting = "providers."+b.name+".key_env", "providers."+b.name+".base_url"
	if len(b.keyEnvs) > 0 && p.key == "" {
		p.keySetting = b.keyEnvs[0]
	}
	for _, name := range b.keyEnvs {
		p.key = cmp.Or(p.key, getenv(name))
	}
	address := strings.TrimSpace(entry.BaseURL)
	if address == "" && b.urlEnv != "" {
		address, p.urlSetting = getenv(b.urlEnv), b.urlEnv
	}
	p.chosen = p.key != "" || address != ""
	p.base = parseAddress(b, cmp.Or(address, b.url))
	if p.base == nil {
		// The address is not quoted, as it may hold a password.
		p.problem = fmt.Errorf("%s must be an http or https address, such as http://127.0.0.1:8000/v1", p.urlSetting)
		return p
	}
	compatible := b.name == "openai" && p.base.Hostname() != "api.openai.com"
	p.mayBeChat = compatible && entry.API == ""
	switch {
	case p.key == "" && b.defaultModel != "" && !compatible:
		p.problem = fmt.Errorf("there is no key for %s: set %s, or choose another provider's model", b.name, p.keySetting)
	case strings.ContainsFunc(p.key, func(r rune) bool { return r <= ' ' || r > '~' }):
		p.problem = fmt.Errorf("the key for %s holds a space or a character that no key has: copy it into %s again", b.name, p.keySetting)
	}
	return p
}

// parseAddress gives nil for an address that is not usable.
func parseAddress(b builtin, address string) *url.URL {
	if b.name == "ollama" && !strings.Contains(address, "://") { // OLLAMA_HOST is usually host or host:port
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host, port = strings.Trim(address, "[]"), "11434"
		}
		address = "http://" + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), ""
	if u.Path == "" && b.url != "" && b.defaultModel == "" {
		u.Path = "/v1"
	}
	return u
}

// Default chooses a model from whichever key is present.
func (m *Models) Default() (Ref, error) {
	var variables []string
	for _, b := range builtins {
		if p := m.providers[b.name]; b.defaultModel != "" {
			if p.key != "" {
				return Ref{Provider: b.name, ID: b.defaultModel}, p.problem
			}
			variables = append(variables, p.keySetting)
		}
	}
	return Ref{}, fmt.Errorf("no model is set up: set one of %s, or name a model in wilco.yaml, such as model: ollama/qwen3:8b", strings.Join(variables, ", "))
}

// Check says what stops a model from being used, without calling its server.
func (m *Models) Check(ref Ref) error {
	p := m.providers[ref.Provider]
	if p == nil {
		return fmt.Errorf("there is no provider named %q: use one of %s, or add it under providers: in wilco.yaml",
			ref.Provider, strings.Join(slices.Sorted(maps.Keys(m.providers)), ", "))
	}
	return p.problem
}

// Usable names, in order, the providers that were given what they need. A
// local server counts once its address is set.
func (m *Models) Usable() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.providers)), func(name string) bool {
		return !m.providers[name].chosen || m.providers[name].problem != nil
	})
}
