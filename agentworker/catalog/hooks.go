package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/spelling"
)

const maxHooks = 1000 // in one file

var (
	runEvents = []string{
		"PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop", "SubagentStop",
		"SessionStart", "SubagentStart", "PreCompact", "Notification",
	}
	otherEvents = []string{
		"SessionEnd", "Setup", "UserPromptExpansion", "PermissionDenied", "PostToolBatch", "StopFailure", "PostCompact", "TaskCreated",
		"TaskCompleted", "TeammateIdle", "ConfigChange", "CwdChanged", "DirectoryAdded", "FileChanged", "InstructionsLoaded",
		"WorktreeCreate", "WorktreeRemove", "Elicitation", "ElicitationResult", "MessageDisplay",
	}
)

// Runs reports whether Wilco has the hook's event and type.
func (h Hook) Runs() bool {
	return slices.Contains(runEvents, h.Event) && (h.Type == "command" || h.Type == "http")
}

// IsScriptName reports whether a file that a hook names is a script, by its ending.
func IsScriptName(name string) bool {
	return slices.Contains(strings.Fields(".sh .bash .zsh .py .js .mjs .cjs .ts .mts .rb .pl .php .ps1"), path.Ext(name))
}

// eventNamed gives an event's own spelling, or else nothing.
func eventNamed(written string) string {
	for _, event := range slices.Concat(runEvents, otherEvents) {
		if strings.EqualFold(event, fold(written)) {
			return event
		}
	}
	return ""
}

// parseHooks reads a map of events, and says what in it will not run.
func parseHooks(events object, origin Origin) (hooks []Hook, remarks []string) {
	for _, written := range events.keys() {
		event := eventNamed(written)
		if event == "" {
			remark := fmt.Sprintf("%.40q is not a hook event", written)
			if nearest, edits := spelling.Nearest(clip.Fit(written, 40), runEvents); edits <= 2 {
				remark += " (did you mean " + nearest + "?)"
			}
			remarks = append(remarks, remark)
			continue
		} else if !slices.Contains(runEvents, event) {
			remarks = append(remarks, "Wilco has no "+event+" event, so those hooks never run")
		}
		for _, group := range items(events[written]) {
			more, problems := parseHookGroup(group, Hook{Origin: origin, Event: event})
			hooks, remarks = append(hooks, more...), append(remarks, problems...)
			if len(hooks) > maxHooks {
				return hooks[:maxHooks], append([]string{fmt.Sprintf("only its first %d hooks are loaded", maxHooks)}, remarks...)
			}
		}
	}
	return hooks, slices.Compact(remarks)
}

func parseHookGroup(data json.RawMessage, shared Hook) (hooks []Hook, remarks []string) {
	var group struct {
		Matcher string          `json:"matcher"`
		Hooks   json.RawMessage `json:"hooks"`
	}
	if err := decode(data, &group); err != nil {
		return nil, []string{fmt.Sprintf("a %s entry is left out: %v", shared.Event, err)}
	} else if group.Hooks == nil { // a handler written without its group
		group.Hooks = data
	}
	shared.Matcher = strings.TrimSpace(group.Matcher)
	for _, handler := range items(group.Hooks) {
		hook, err := parseHandler(handler, shared)
		if err != nil {
			remarks = append(remarks, fmt.Sprintf("a %s hook is left out: %v", shared.Event, err))
			continue
		} else if !hook.Runs() && slices.Contains(runEvents, hook.Event) {
			remarks = append(remarks, fmt.Sprintf("Wilco runs only command and http hooks, so a %s hook of type %.40q never runs", hook.Event, hook.Type))
		}
		hooks = append(hooks, hook)
	}
	return hooks, remarks
}

func parseHandler(data json.RawMessage, h Hook) (Hook, error) {
	var written struct {
		Type       string            `json:"type"`
		If         string            `json:"if"`
		Command    scalar            `json:"command"`
		Args       []scalar          `json:"args"`
		URL        string            `json:"url"`
		Headers    map[string]scalar `json:"headers"`
		AllowedEnv []string          `json:"allowedEnvVars"`
		Timeout    scalar            `json:"timeout"`
		Async      scalar            `json:"async"`
		Rewake     scalar            `json:"asyncRewake"`
		Once       scalar            `json:"once"`
		Status     string            `json:"statusMessage"`
	}
	err := decode(data, &written)
	if err != nil {
		return h, err
	}
	h.Type, h.If = cmp.Or(strings.ToLower(strings.TrimSpace(written.Type)), "command"), strings.TrimSpace(written.If)
	h.Command, h.Args, h.URL = string(written.Command), texts(written.Args), strings.TrimSpace(written.URL)
	h.Headers, h.AllowedEnv, h.Status = textMap(written.Headers), written.AllowedEnv, written.Status
	h.Async, h.Once = written.Async.isTrue() || written.Rewake.isTrue(), written.Once.isTrue()
	switch {
	case h.Type == "command" && strings.TrimSpace(h.Command) == "":
		return h, errors.New("it has no command")
	case h.Type == "http" && h.URL == "":
		return h, errors.New("it has no url")
	}
	h.Timeout, err = timeout(written.Timeout, time.Second, "seconds")
	return h, err
}

func timeout(written scalar, unit time.Duration, units string) (time.Duration, error) {
	n, err := strconv.ParseFloat(cmp.Or(strings.TrimSpace(string(written)), "0"), 64)
	if usable := err == nil && n >= 0; !usable {
		return 0, fmt.Errorf("timeout is %.40q; give a number of %s", written, units)
	}
	return time.Duration(min(n*float64(unit), float64(24*time.Hour))), nil
}

// frontmatterHooks fails if a guard would be lost, since going on would lift it.
func frontmatterHooks(d Document, origin Origin) ([]Hook, []string, error) {
	field := d.Field("hooks")
	if !field.given() {
		return nil, nil, nil
	}
	var events object
	var hooks []Hook
	remarks := []string{"hooks is not used, as it is not a map of events in valid YAML"}
	data := field.json()
	if decode(data, &events) == nil {
		hooks, remarks = parseHooks(events, origin)
	}
	const guard = "PreToolUse"
	lost := func(remark string) bool {
		return strings.Contains(remark, guard) && !strings.HasSuffix(remark, "never runs")
	}
	if field.Repeated || slices.ContainsFunc(remarks, lost) || events == nil && strings.Contains(d.front, guard) {
		return nil, nil, fmt.Errorf("its hooks cannot all be read, and may be guards; give them once, as in settings.json (%s)", strings.Join(remarks[:min(len(remarks), maxRemarks)], "; "))
	}
	return hooks, remarks, nil
}

// readHooks reads a plugin's hooks.json.
func (r *reader) readHooks(name string) {
	var file object
	if r.takeJSON(name, &file) {
		r.record(name, "hooks", r.addHooks(name, file)...)
	}
}

// addHooks takes a map of events, bare or under the key hooks, and gives the events.
func (r *reader) addHooks(name string, events object) []string {
	if wrapped, ok := events.value("hooks"); ok {
		if events = nil; decode(wrapped, &events) != nil {
			r.remark(name, `its hooks are left out: "hooks" must be an object with a key for each event`)
		}
	}
	delete(events, "description")
	delete(events, "$schema")
	hooks, remarks := parseHooks(events, r.origin(name))
	for i := range hooks {
		hooks[i].Options = r.plugin.Options
	}
	r.found.Hooks = append(r.found.Hooks, hooks...)
	r.remark(name, remarks...)
	return events.keys()
}
