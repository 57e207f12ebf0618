package catalog

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/printable"
)

// line is an agent, a skill or a command. Its name, model and tools are as its file gives them.
type line struct {
	Path  string   `json:"path"`
	Kind  string   `json:"kind"`
	Name  string   `json:"name"`
	Model string   `json:"model"`
	Tools []string `json:"tools"` // null if the file names none
	// Invocation is what to type, if that is not the name.
	Invocation string `json:"invocation,omitempty"`
}

func (s *Skill) kind() string {
	if s.Command {
		return "command"
	}
	return "skill"
}

func (f Found) lines() (lines []line) {
	add := func(l line) {
		if l.Name = cmp.Or(l.Name, l.Invocation); l.Invocation == l.Name {
			l.Invocation = ""
		}
		lines = append(lines, l)
	}
	for _, e := range f.Agents {
		add(line{e.Path, "agent", e.Label, e.Agent.Model, e.Written, e.Agent.Name})
	}
	for _, s := range f.Skills {
		add(line{s.Path, s.kind(), s.Label, s.Model, s.Written, s.Name})
	}
	return lines
}

// row is anything that was loaded, for people.
type row struct{ kind, name, path, detail string }

func (r row) String() string {
	return strings.TrimSuffix(strings.Join([]string{r.kind, printable.Line(r.name), printable.Line(r.path), printable.Line(r.detail)}, "\t"), "\t")
}

func (s *Skill) describeTools() string {
	var parts []string
	if s.Allowed != nil {
		parts = append(parts, "allows without asking: "+strings.Join(s.Allowed, ", "))
	}
	if len(s.Disallowed) > 0 {
		parts = append(parts, "takes away: "+strings.Join(s.Disallowed, ", "))
	}
	if s.Hooks != nil {
		parts = append(parts, "has hooks")
	}
	return strings.Join(parts, "; ")
}

// target names what a server or hook runs or calls, without the arguments and paths in which people put keys.
func target(command, address string) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		return parsed.Host
	} else if words := strings.Fields(command); len(words) > 0 && !strings.Contains(words[0], "=") {
		return clip.Fit(words[0], 100)
	}
	return ""
}

// rows are in the order of their kinds, with agents, skills and commands last.
func (f Found) rows() (others, main []row) {
	for _, p := range f.Plugins {
		others = append(others, row{"plugin", p.Name, p.Path, p.Version})
	}
	for _, s := range f.Servers {
		others = append(others, row{"server", s.Name, s.Path, strings.TrimSpace(s.Transport + " " + target(s.Command, s.URL))})
	}
	for _, h := range f.Hooks {
		detail := strings.TrimSpace(h.Type + " " + target(h.Command, h.URL))
		if !h.Runs() {
			detail += ", which never runs"
		}
		others = append(others, row{"hook", strings.TrimSpace(h.Event + " " + h.Matcher), h.Path, detail})
	}
	for _, e := range f.Extensions {
		others = append(others, row{"extension", e.Name, e.Path, e.Gives.state()})
	}
	for _, s := range f.LanguageServers {
		others = append(others, row{"language server", s.Name, s.Path, target(s.Command, "")})
	}
	for _, w := range f.Workflows {
		others = append(others, row{"workflow", w.Name, w.Path, ""})
	}
	for _, e := range f.Agents {
		main = append(main, row{"agent", e.Agent.Name, e.Path, "tools: " + e.Agent.DescribeTools()})
	}
	for _, s := range f.Skills {
		main = append(main, row{s.kind(), s.Name, s.Path, s.describeTools()})
	}
	for _, e := range f.Extensions {
		for _, c := range e.Gives.Commands {
			main = append(main, row{"command", c.Name, e.Path, c.Description})
		}
	}
	slices.SortStableFunc(main, func(a, b row) int { return cmp.Compare(a.kind, b.kind) })
	return others, main
}

// Print writes a line for each thing to out, and one for each note to notes. In
// JSON, out has only agents, skills and commands, and the rest goes with the notes.
func (f Found) Print(out, notes io.Writer, asJSON bool) error {
	listed, remarks := bufio.NewWriter(out), bufio.NewWriter(notes)
	others, main := f.rows()
	rest := listed
	if asJSON {
		rest, main = remarks, nil
		encoder := json.NewEncoder(listed)
		encoder.SetEscapeHTML(false)
		for _, line := range f.lines() {
			if err := encoder.Encode(line); err != nil {
				return err
			}
		}
	}
	for _, c := range f.Configs {
		fmt.Fprintln(rest, row{c.Kind + " file", strings.Join(c.Names, ","), c.Path, c.Model})
	}
	for _, row := range slices.Concat(others, main) {
		fmt.Fprintln(rest, row)
	}
	for _, note := range f.Notes {
		fmt.Fprintln(remarks, note)
	}
	return cmp.Or(listed.Flush(), remarks.Flush())
}

// Contents gives what is in the set.
func (s *Set) Contents() Found {
	return Found{
		Agents: s.entries, Notes: s.Notes, Workflows: s.Workflows, Skills: s.Skills, Servers: s.Servers,
		Hooks: s.Hooks, Extensions: s.Extensions, LanguageServers: s.LanguageServers, Plugins: s.Plugins,
	}
}

// Listing says in plain text what loaded, from where, what each skill grants,
// and why anything did not load. It has at most that many lines for each kind
// and for the notes. A filter keeps only what has it in its kind, name or path.
func (s *Set) Listing(filter string, most int) string { return s.Contents().Listing(filter, most) }

// Listing is as for a Set.
func (f Found) Listing(filter string, most int) string {
	filter = strings.ToLower(strings.TrimSpace(filter))
	matches := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), filter) })
	}
	rows := slices.DeleteFunc(slices.Concat(f.rows()), func(r row) bool { return !matches(r.kind+"s", r.name, r.path) })
	var lines []string
	for len(rows) > 0 {
		n := slices.IndexFunc(rows, func(r row) bool { return r.kind != rows[0].kind })
		if n < 0 {
			n = len(rows)
		}
		lines = append(lines, fmt.Sprintf("%s%ss (%d):", strings.ToUpper(rows[0].kind[:1]), rows[0].kind[1:], n))
		for _, r := range rows[:min(n, most)] {
			lines = append(lines, printable.Line(strings.TrimSuffix(fmt.Sprintf("• %s, from %s; %s", r.name, r.path, clip.Fit(r.detail, 600)), "; ")))
		}
		if n > most {
			lines = append(lines, fmt.Sprintf("• and %d more", n-most))
		}
		rows = rows[n:]
	}
	if notes := slices.DeleteFunc(slices.Clone(f.Notes), func(n Note) bool { return !matches("notes", n.Path, n.Text) }); len(notes) > 0 {
		lines = append(append(lines, fmt.Sprintf("Notes (%d):", len(notes))), NoteLines(notes, most)...)
	}
	return cmp.Or(strings.Join(lines, "\n"), "There is nothing to list.")
}

// DescribeTools names an agent's tools for people.
func (a *Agent) DescribeTools() string {
	text := strings.Join(a.Tools[:min(len(a.Tools), 40)], ", ")
	switch {
	case a.Tools == nil || slices.Contains(a.Tools, everyTool):
		text = "all"
	case text == "":
		return "none"
	}
	if len(a.Disallowed) > 0 {
		text += ", but not " + strings.Join(a.Disallowed[:min(len(a.Disallowed), 40)], ", ")
	}
	return printable.Line(text)
}
