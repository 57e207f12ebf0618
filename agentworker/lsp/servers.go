// Package lsp gets diagnostics from language servers, which run in a sandbox
// where they can change nothing but a cache of their own.
package lsp

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
)

// Server says how to run a language server.
type Server struct {
	Name    string
	Command []string
	// Env may use ${CACHE} for the server's own writable folder.
	Env map[string]string
	// Languages gives the protocol's name for a language by file ending, such as ".go".
	Languages map[string]string
	Options   json.RawMessage // for the initialize request
	Settings  json.RawMessage // the configuration, which it may ask for by section
	Root      string          // a plugin's folder, which it may read

	install string
	caveat  string // what it does not check
	// exact says that it answers a pull only when it has caught up with every change.
	exact bool
}

func builtIn() []Server {
	return []Server{{
		Name: "gopls", Command: []string{"gopls"}, Languages: map[string]string{".go": "go"},
		Env: map[string]string{"GOCACHE": "${CACHE}/go-build", "GOPLSCACHE": "${CACHE}/gopls", "GOPROXY": "off"},
		// The delay keeps it from checking the whole workspace after each change.
		Options: json.RawMessage(`{"pullDiagnostics":true,"diagnosticsDelay":"24h"}`),
		install: "go install golang.org/x/tools/gopls@latest", exact: true,
	}, {
		Name: "typescript", Command: []string{"typescript-language-server", "--stdio"},
		Languages: map[string]string{
			".ts": "typescript", ".mts": "typescript", ".cts": "typescript", ".tsx": "typescriptreact",
			".js": "javascript", ".mjs": "javascript", ".cjs": "javascript", ".jsx": "javascriptreact",
		},
		Options: json.RawMessage(`{"disableAutomaticTypingAcquisition":true}`),
		install: "npm install -g typescript-language-server typescript",
	}, {
		Name: "pyright", Command: []string{"pyright-langserver", "--stdio"},
		Languages: map[string]string{".py": "python", ".pyi": "python"}, install: "npm install -g pyright",
	}, {
		Name: "rust-analyzer", Command: []string{"rust-analyzer"}, Languages: map[string]string{".rs": "rust"},
		Env:     map[string]string{"CARGO_TARGET_DIR": "${CACHE}/target", "CARGO_NET_OFFLINE": "true"},
		Options: json.RawMessage(`{"checkOnSave":false}`), install: "rustup component add rust-analyzer rust-src",
		caveat: "rust-analyzer does not run the compiler here, so cargo check may find more.",
	}, {
		Name: "clangd", Command: []string{"clangd", "--background-index=false"},
		Languages: map[string]string{".c": "c", ".h": "c", ".cc": "cpp", ".cpp": "cpp", ".cxx": "cpp", ".hh": "cpp", ".hpp": "cpp"},
		install:   "apt install clangd",
	}}
}

// Known lists the built-in servers, then those added.
func Known(added []Server) []Server { return slices.Concat(builtIn(), added) }

// Install is the command that installs a built-in server, and is empty for others.
func (s Server) Install() string { return s.install }

// pick gives the server for a file: the last of those added that takes it, or else a built-in one.
func pick(added []Server, file string) (Server, bool) {
	known := builtIn()
	for _, s := range slices.Backward(slices.Concat(known, added)) {
		if s.language(file) != "" {
			return s.completedFrom(known), true
		}
	}
	return Server{}, false
}

func (s Server) language(file string) string { return s.Languages[strings.ToLower(path.Ext(file))] }

// completedFrom adds what Wilco knows of the program, whoever names it.
func (s Server) completedFrom(known []Server) Server {
	i := slices.IndexFunc(known, func(k Server) bool { return k.Command[0] == path.Base(s.Command[0]) })
	if i < 0 {
		return s
	}
	k := known[i]
	env, options := map[string]string{}, map[string]json.RawMessage{}
	maps.Copy(env, k.Env)
	maps.Copy(env, s.Env)
	for _, raw := range []json.RawMessage{k.Options, s.Options} {
		var layer map[string]json.RawMessage
		_ = json.Unmarshal(raw, &layer) // an object, or nothing
		maps.Copy(options, layer)
	}
	s.Options, _ = json.Marshal(options) // it has just been decoded
	s.Env, s.install, s.caveat, s.exact = env, k.install, k.caveat, k.exact
	return s
}
