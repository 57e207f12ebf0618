package catalog

import (
	"encoding/json"
	"time"
)

// Origin is where something came from.
type Origin struct {
	Path   string `json:"path"` // of its file, for people
	Source Source `json:"source"`
	Plugin string `json:"plugin,omitempty"`
	// Root is the folder on this machine that holds the files which it may run:
	// a plugin's own, or a copy of a repository's base commit. It is never a workspace.
	Root string `json:"root,omitempty"`
}

// Binding gives the key in wilco.yaml's bindings: for a server or a set of hooks.
// A repository has keys of its own, so it cannot take over what an admin bound to another.
func (o Origin) Binding(kind, name string) string {
	key := kind
	if name != "" {
		key += ":" + name
	}
	if o.Source == Repository {
		return "repository:" + key
	}
	return key
}

// Skill is a skill or a command template.
type Skill struct {
	Origin
	Name        string // as it is invoked, such as "plugin:commit"
	Command     bool   // a lone file, which counts its arguments from 1
	Description string // with when_to_use
	Body        string
	Dir         string // a skill's own folder on this machine; empty for a command

	ArgumentHint string
	Arguments    []string // names for the positional ones
	// Allowed and Disallowed use Wilco's tool names, with variables unexpanded.
	Allowed, Disallowed []string
	OnlyPeople          bool // disable-model-invocation
	OnlyModel           bool // user-invocable: false

	Fork       bool // the body is a subagent's task
	Agent      string
	Background bool
	// Model and Thinking are as written.
	Model, Thinking string
	Hooks           []Hook

	// Label and Written are its name and allowed-tools as its file or path gives them.
	Label   string
	Written []string
}

// Server is an MCP server. Its variables are unexpanded.
type Server struct {
	Origin
	Name      string            `json:"name"`      // such as "github" or "plugin:github"
	Transport string            `json:"transport"` // stdio, http, sse, or ws, which never connects
	Command   string            `json:"command,omitempty"`
	Args      []string          `json:"args,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	URL       string            `json:"url,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
	Timeout   time.Duration     `json:"timeout,omitempty"`
}

// Hook is one handler of a Claude Code hook. Its variables are unexpanded.
type Hook struct {
	Origin
	Event   string `json:"event"` // such as PreToolUse
	Matcher string `json:"matcher,omitempty"`
	If      string `json:"if,omitempty"` // a permission rule
	Type    string `json:"type"`         // as written: command, http, prompt and so on

	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitzero"` // not nil if no shell reads Command
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// AllowedEnv lists the variables that Headers may expand.
	AllowedEnv []string `json:"allowed_env,omitempty"`

	Timeout time.Duration `json:"timeout,omitempty"` // zero for the event's own
	Async   bool          `json:"async,omitempty"`
	Once    bool          `json:"once,omitempty"`
	Status  string        `json:"status,omitempty"`
	// Options has its plugin's defaults, for CLAUDE_PLUGIN_OPTION_<KEY>.
	Options map[string]string `json:"options,omitempty"`
}

// Extension is a JavaScript file. Whether it is a valid one is found when it is set up.
type Extension struct {
	Origin
	Name   string // its file's, without the ending, after its plugin's
	Script string
	// These are zero until it is set up.
	Digest string       `json:"-"`
	Gives  Contribution `json:"-"`
}

// LanguageServer is an entry of a .lsp.json.
type LanguageServer struct {
	Origin
	Name      string
	Command   string
	Args      []string
	Env       map[string]string
	Languages map[string]string // by file ending, such as ".go"
	// Options go with the initialize request, and Settings answer for the configuration.
	Options, Settings json.RawMessage `json:",omitempty"`
}
