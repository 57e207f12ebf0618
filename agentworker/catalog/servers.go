package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wilco/wilco/internal/printable"
)

const maxServers = 1000 // in one file

// program is how a server is started.
type program struct {
	Command string            `json:"command"`
	Args    []scalar          `json:"args"`
	Env     map[string]scalar `json:"env"`
}

// parseServer also says what of the entry is not used.
func parseServer(name string, data json.RawMessage, origin Origin) (s Server, remarks []string, err error) {
	var run program
	var written struct {
		Type     string            `json:"type"`
		URL      string            `json:"url"`
		Headers  map[string]scalar `json:"headers"`
		Timeout  scalar            `json:"timeout"`
		Disabled scalar            `json:"disabled"`
		OAuth    json.RawMessage   `json:"oauth"`
		Helper   json.RawMessage   `json:"headersHelper"`
	}
	if err := cmp.Or(decode(data, &run), decode(data, &written)); err != nil {
		return s, nil, err
	}
	s = Server{
		Origin: origin, Name: origin.qualified(name), Transport: fold(written.Type), Command: strings.TrimSpace(run.Command),
		Args: texts(run.Args), Env: textMap(run.Env), URL: strings.TrimSpace(written.URL), Headers: textMap(written.Headers),
	}
	switch s.Transport {
	case "", "stdio":
		if s.Transport = "stdio"; s.Command == "" && s.URL != "" {
			return s, nil, errors.New(`it has a url but no type; add "type": "http"`)
		} else if s.Command == "" {
			return s, nil, errors.New("it has no command")
		}
	case "http", "streamablehttp", "sse", "ws":
		if s.Transport = strings.TrimPrefix(s.Transport, "streamable"); s.URL == "" {
			return s, nil, errors.New("it has no url")
		}
	default:
		return s, nil, fmt.Errorf("its type is %.40q; use stdio, http or sse", written.Type)
	}
	if written.Disabled.isTrue() {
		return s, nil, errors.New("it is marked as disabled")
	} else if s.Transport == "ws" {
		remarks = append(remarks, "never connects, as Wilco has no WebSocket transport; use http")
	}
	if written.OAuth != nil || written.Helper != nil {
		remarks = append(remarks, "gets neither oauth nor a headersHelper; bind a token to it in wilco.yaml, and use that in its headers")
	}
	s.Timeout, err = timeout(written.Timeout, time.Millisecond, "milliseconds")
	return s, remarks, err
}

// eachServer calls parse for the entries of a map, and gathers what there is to say of them.
func eachServer(entries object, parse func(name string, data json.RawMessage) ([]string, error)) (remarks []string) {
	if len(entries) > maxServers {
		return []string{fmt.Sprintf("its servers are left out, as there are over %d", maxServers)}
	}
	for _, name := range entries.keys() {
		var said []string
		err := fmt.Errorf("a name has 1 to %d bytes, all printable", maxName)
		if strings.TrimSpace(name) != "" && len(name) <= maxName && printable.Line(name) == name {
			said, err = parse(name, entries[name])
		}
		if err != nil {
			said = []string{"is left out: " + err.Error()}
		}
		for _, remark := range said {
			remarks = append(remarks, fmt.Sprintf("the server %.70q %s", name, remark))
		}
	}
	return remarks
}

func parseServers(entries object, origin Origin) (servers []Server, remarks []string) {
	remarks = eachServer(entries, func(name string, data json.RawMessage) ([]string, error) {
		server, said, err := parseServer(name, data, origin)
		if err == nil {
			servers = append(servers, server)
		}
		return said, err
	})
	return servers, remarks
}

// unwrapped gives the map under the first of some keys that a file has, or else the file's own.
func (r *reader) unwrapped(name string, file object, keys ...string) (entries object) {
	for _, key := range keys {
		if wrapped, ok := file.value(key); ok {
			if decode(wrapped, &entries) != nil {
				r.remark(name, fmt.Sprintf("its servers are left out: %q must be an object with a key for each", key))
			}
			return entries
		}
	}
	delete(file, "$schema")
	return file
}

func (r *reader) readServers(name string) {
	var file object
	if r.takeJSON(name, &file) {
		r.record(name, "mcp", r.addServers(name, file)...)
	}
}

// addServers gives the names in the file.
func (r *reader) addServers(name string, file object) []string {
	entries := r.unwrapped(name, file, "mcpServers", "servers")
	servers, remarks := parseServers(r.plugin.withDefaults(entries, true), r.origin(name))
	r.found.Servers = append(r.found.Servers, servers...)
	r.remark(name, remarks...)
	return entries.keys()
}

// frontmatterServers reads an agent's mcpServers, whose items are names or definitions.
func frontmatterServers(d Document, origin Origin) (servers []Server, remarks []string) {
	field := d.Field("mcpServers")
	if field.given() && field.json() == nil {
		return nil, []string{"mcpServers is not used, as it is not valid YAML"}
	}
	for _, item := range items(field.json()) {
		var entries object
		if decode(item, &entries) == nil { // a server that it only names is shared with every agent anyway
			more, said := parseServers(entries, origin)
			servers, remarks = append(servers, more...), append(remarks, said...)
		}
	}
	return servers, remarks
}

func (r *reader) readLanguageServers(name string) {
	var file object
	if r.takeJSON(name, &file) {
		r.record(name, "lsp", r.addLanguageServers(name, file)...)
	}
}

// addLanguageServers gives the names in the file.
func (r *reader) addLanguageServers(name string, file object) []string {
	entries, origin := r.plugin.withDefaults(r.unwrapped(name, file, "lspServers"), false), r.origin(name)
	r.remark(name, eachServer(entries, func(key string, data json.RawMessage) ([]string, error) {
		server, err := parseLanguageServer(key, data, origin)
		if err == nil {
			r.found.LanguageServers = append(r.found.LanguageServers, server)
		}
		return nil, err
	})...)
	return entries.keys()
}

func parseLanguageServer(name string, data json.RawMessage, origin Origin) (s LanguageServer, err error) {
	var run program
	var written struct {
		Languages map[string]string `json:"extensionToLanguage"`
		Transport string            `json:"transport"`
		Options   json.RawMessage   `json:"initializationOptions"`
		Settings  json.RawMessage   `json:"settings"`
	}
	switch err := cmp.Or(decode(data, &run), decode(data, &written)); {
	case err != nil:
		return s, err
	case strings.TrimSpace(run.Command) == "":
		return s, errors.New("it has no command")
	case len(written.Languages) == 0:
		return s, errors.New(`it has no extensionToLanguage, such as {".go": "go"}`)
	case written.Transport != "" && fold(written.Transport) != "stdio":
		return s, errors.New("its transport is not stdio")
	}
	s = LanguageServer{
		Origin: origin, Name: origin.qualified(name), Command: strings.TrimSpace(run.Command),
		Args: texts(run.Args), Env: textMap(run.Env), Languages: map[string]string{},
		Options: written.Options, Settings: written.Settings,
	}
	for ending, language := range written.Languages {
		s.Languages[FileEnding(ending)] = language
	}
	return s, nil
}

// FileEnding gives an ending as a LanguageServer has it, however it was typed.
func FileEnding(typed string) string {
	return "." + strings.TrimLeft(strings.ToLower(strings.TrimSpace(typed)), "*.")
}
