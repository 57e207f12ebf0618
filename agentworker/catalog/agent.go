package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
)

// Agent is a definition. It is copied into logs, so its JSON is a stored format.
// Nothing in it can allow what the gate would not.
type Agent struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Prompt      string `json:"prompt,omitempty"`
	// Tools and Disallowed use Wilco's names. Nil Tools inherits all, as does "*".
	Tools      []string `json:"tools,omitzero"`
	Disallowed []string `json:"disallowed,omitempty"`
	// Model and Thinking are as written, and so may be wrong.
	Model    string    `json:"model,omitempty"`
	Thinking string    `json:"thinking,omitempty"`
	Mode     gate.Mode `json:"mode,omitempty"` // the loosest that it works in; empty for any

	// These apply to a subagent. Zero means no limit.
	MaxTurns   int           `json:"max_turns,omitempty"`
	Timeout    time.Duration `json:"timeout,omitempty"`
	MaxContext int64         `json:"max_context,omitempty"` // tokens
	Background bool          `json:"background,omitempty"`
	Isolation  string        `json:"isolation,omitempty"` // worktree, remote or empty

	Runtime string   `json:"runtime,omitempty"` // claude, or empty for Wilco's own loop
	Skills  []string `json:"skills,omitempty"`  // loaded when it starts
	Hooks   []Hook   `json:"hooks,omitempty"`
	Servers []Server `json:"servers,omitempty"` // that only it has

	Source Source `json:"source"`
	Plugin string `json:"plugin,omitempty"`
	Root   string `json:"root,omitempty"` // its plugin's folder, if its prompt names that
}

// Source is where a definition came from.
type Source string

// The sources, weakest first.
const (
	Bundled    Source = "bundled"
	Folder     Source = "catalog"
	Operator   Source = "operator" // an installed plugin, or the extensions folder
	Repository Source = "repository"
)

// Strength is higher for the source whose word counts for more.
func (s Source) Strength() int {
	return slices.Index([]Source{Bundled, Folder, Operator, Repository}, s)
}

var agentName = lazyre.New(`^[\pL\pN_][\pL\pN\pM._-]*$`)

// ParseAgent reads a definition, and says what it had to leave out. A limit
// that has no safe reading is an error, since going on would lift it.
func ParseAgent(d Document, source Source) (a *Agent, notes []string, err error) {
	return parseAgent(d, d.Field("name").Text, Origin{Source: source})
}

func parseAgent(d Document, name string, origin Origin) (a *Agent, notes []string, err error) {
	a = &Agent{
		Name: slug(strings.ReplaceAll(name, ":", " ")), Prompt: d.Body, Source: origin.Source, Skills: d.Field("skills").Words(),
		Description: strings.ReplaceAll(d.Field("description").Text, `\n`, "\n"),
		Model:       d.Field("model").Text, Thinking: d.Field("thinking", "effort").Text,
	}
	switch {
	case name == "":
		return nil, nil, errors.New("it has no name; add a line such as name: reviewer")
	case !agentName.MatchString(a.Name) || utf8.RuneCountInString(a.Name) > 64: // a count in the pattern takes megabytes to compile
		return nil, nil, fmt.Errorf("%.70q cannot be a name; use up to 64 letters, digits, dots and dashes, starting with a letter or digit", name)
	case a.Description == "":
		notes = append(notes, "it has no description, so the model cannot tell when to use it")
	}
	dropped, err := a.readTools(d)
	narrowed, modeErr := a.readMode(d)
	elsewhere, sectionErr := a.readSections(d)
	guessed, timeErr := a.readTimeout(d)
	if err := cmp.Or(err, modeErr, sectionErr, timeErr, a.readLimits(d), a.readRuntime(d)); err != nil {
		return nil, nil, err
	}
	var ok bool
	if a.Background, ok = d.Field("background").Bool(false); !ok {
		notes = append(notes, "background is neither true nor false, so it counts as false")
	}
	for _, key := range []string{"memory", "initialPrompt"} {
		if d.Field(key).given() {
			notes = append(notes, key+" is not used")
		}
	}
	unused, err := a.readOwnParts(d, origin)
	if err != nil {
		return nil, nil, err
	}
	return a, slices.Concat(notes, dropped, narrowed, elsewhere, guessed, unused, unknownTools(a.Tools, a.Disallowed)), nil
}

// readOwnParts reads the hooks and servers that only this agent has.
func (a *Agent) readOwnParts(d Document, origin Origin) (notes []string, err error) {
	if origin.Plugin != "" {
		if a.Plugin = origin.Plugin; origin.Root != "" && strings.Contains(a.Prompt+d.front, rootVariable) {
			a.Root = origin.Root
			a.Prompt = strings.ReplaceAll(a.Prompt, rootVariable, a.Root)
			for _, list := range [][]string{a.Tools, a.Disallowed} {
				for i := range list {
					list[i] = strings.ReplaceAll(list[i], rootVariable, a.Root)
				}
			}
		}
		for _, key := range []string{"hooks", "mcpServers"} {
			if d.Field(key).given() {
				notes = append(notes, key+" is not used in a plugin's agent")
			}
		}
		return notes, nil
	}
	a.Hooks, notes, err = frontmatterHooks(d, origin)
	servers, unused := frontmatterServers(d, origin)
	a.Servers = servers
	return append(notes, unused...), err
}

func (a *Agent) readRuntime(d Document) error {
	f, err := single(d, "runtime")
	switch fold(f.Text) {
	case "", "pi", "wilco":
	case "claude", "claudecode":
		a.Runtime = "claude"
	default:
		return fmt.Errorf("runtime is %.40q; use claude, or leave it out", f.Text)
	}
	return err
}

// These match a key, and the others that people write for it. To ignore one would lift a limit.
var (
	disallowedKey = lazyre.New(`^(d[ie]s+al+ow|den[yi]|exclud|disabl|block|forbid|restricted).*to+ls?$`)
	toolsKey      = lazyre.New(`^(al+ow.*)?to+l+s?$`)
	modeKey       = lazyre.New(`^permis+ions?mode$`)
	rulesKey      = lazyre.New(`^permis+ions?$`)
)

// keysLike lists the keys that match a pattern and have a value.
func (d Document) keysLike(pattern *lazyre.Regexp) []string {
	return slices.DeleteFunc(d.Keys(), func(key string) bool { return !pattern.MatchString(key) || !d.Field(key).given() })
}

// single gives a field that must have one plain value.
func single(d Document, keys ...string) (Field, error) {
	f := d.Field(keys...)
	switch {
	case f.Repeated:
		return f, fmt.Errorf("%s is given twice; keep one", keys[0])
	case f.Nested:
		return f, fmt.Errorf("%s holds keys of its own; give it a plain value or a list", keys[0])
	}
	return f, nil
}

// readMode comes after readTools, which permissions may narrow.
func (a *Agent) readMode(d Document) (notes []string, err error) {
	for _, key := range d.keysLike(modeKey) {
		f, err := single(d, key)
		if err != nil {
			return nil, err
		}
		notes = append(notes, a.limitMode("permissionMode", f.Text)...)
	}
	for _, key := range d.keysLike(rulesKey) {
		more, err := a.readPermissions(d.Field(key))
		if err != nil {
			return nil, err
		}
		notes = append(notes, more...)
	}
	if only, known := d.Field("readonly").Bool(false); only || !known {
		a.Mode = gate.Plan
	}
	return notes, nil
}

var (
	unlimited = lazyre.New(`(?i)^(unlimited|unbounded|infinite|none)$`)
	longUnit  = lazyre.New(`(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)(?:ou)?rs?`)
)

// leastMilliseconds tells the two units that a bare number is written in apart.
const leastMilliseconds = 10_000

func (a *Agent) readTimeout(d Document) (notes []string, err error) {
	text := d.Field("timeout").Text
	if text == "" || unlimited.MatchString(text) {
		return nil, nil
	}
	spelt := longUnit.ReplaceAllString(strings.ToLower(strings.ReplaceAll(text, " ", "")), "$1$2$3")
	n, _ := strconv.Atoi(spelt)
	if n >= leastMilliseconds {
		spelt += "ms"
	} else if n > 0 {
		spelt += "s"
	}
	if a.Timeout, err = time.ParseDuration(spelt); err != nil || a.Timeout < 0 {
		return nil, fmt.Errorf("timeout is %.40q; give a time with its unit, such as 90s or 10m", text)
	} else if n > 0 {
		notes = []string{fmt.Sprintf("timeout has no unit, so it counts as %v; write one, as in 10m", a.Timeout)}
	}
	return notes, nil
}

func (a *Agent) readLimits(d Document) (err error) {
	count := func(keys ...string) int64 {
		text := unlimited.ReplaceAllString(d.Field(keys...).Text, "")
		n, failure := strconv.ParseInt(strings.NewReplacer(",", "", "_", "", "k", "000", "K", "000").Replace(cmp.Or(text, "0")), 10, 32)
		if failure != nil || n < 0 {
			err = fmt.Errorf("%s is %.40q; give a whole number", keys[0], text)
		}
		return n
	}
	a.MaxTurns, a.MaxContext = int(count("maxTurns")), count("maxContext", "maxContextTokens")
	a.Timeout = cmp.Or(a.Timeout, time.Duration(count("timeoutMs"))*time.Millisecond)
	switch a.Isolation = strings.ToLower(d.Field("isolation").Text); a.Isolation {
	case "", "worktree", "remote":
	case "true":
		a.Isolation = "worktree"
	case "none", "false":
		a.Isolation = ""
	default:
		return fmt.Errorf("isolation is %.40q; use worktree or remote, or leave it out", a.Isolation)
	}
	return err
}

// Summary is the start of the description, on one line.
func (a *Agent) Summary(most int) string {
	first, _, _ := strings.Cut(a.Description, "<example>")
	return clip.Fit(strings.Join(strings.Fields(first), " "), most)
}

// Tighten gives the stricter of a mode and the agent's own.
func (a *Agent) Tighten(mode gate.Mode) gate.Mode {
	if a != nil && a.Mode != "" && mode.Looser(a.Mode) {
		return a.Mode
	}
	return mode
}

// Label names an agent and where it came from. A nil one is "off".
func (a *Agent) Label() string {
	if a == nil {
		return "off"
	}
	return fmt.Sprintf("%s (%s)", a.Name, a.Source)
}
