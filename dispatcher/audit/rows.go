package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/wilco/wilco/internal/clip"
)

// row is a call or a raw record. Its columns must be the same for the zero value.
type row interface {
	time() time.Time
	facts() facts
	table() []cell
	csv() []cell
}

type cell struct {
	column, text string
	width        int // in the table
}

func (c *Call) time() time.Time { return c.At }

func (c *Call) facts() facts {
	return facts{
		channel: c.Channel, session: c.Session, tool: c.Tool, verdict: c.Verdict, input: c.Input,
		people:   slices.Concat(c.Requesters, c.Deciders, slices.Collect(maps.Values(c.Names))),
		outcomes: []string{c.Approval, c.Result},
		texts:    append([]string{c.Call, c.Card, c.Reason, c.Output}, c.Grants...),
	}
}

func (c *Call) table() []cell {
	return []cell{
		{"TIME", stamp(c.At), 20}, {"CHANNEL", c.Channel, 17}, {"REQUESTERS", list(c.Requesters), 17},
		{"DECISION", cmp.Or(c.Approval, string(c.Verdict)), 9}, {"DECIDERS", list(c.Deciders), 17},
		{"RESULT", c.Result, 7}, {"TOOL", c.Tool, 8}, {"ARGUMENTS", arguments(c.Input), 0},
	}
}

func (c *Call) csv() []cell {
	return cells("at", exact(c.At), "started", exact(c.Started), "session", c.Session, "channel", c.Channel,
		"turn", c.Turn, "call", c.Call, "requesters", list(c.Requesters), "tool", c.Tool, "input", string(c.Input),
		"mode", string(c.Mode), "verdict", string(c.Verdict), "reason", c.Reason, "card", c.Card, "approval", c.Approval,
		"deciders", list(c.Deciders), "grants", list(c.Grants), "result", c.Result, "output", c.Output)
}

func (r *Stored) time() time.Time { return r.At }

func (r *Stored) facts() facts {
	return facts{
		channel: r.Channel, session: r.Session, tool: r.Tool, kind: r.Kind, verdict: r.Verdict, input: r.Input,
		people:   slices.Concat(r.Requesters, r.Deciders, []string{r.Actor, r.ActorName}),
		outcomes: []string{r.Outcome},
		texts:    append([]string{r.Call, r.Card, r.Detail}, r.Grants...),
	}
}

func (r *Stored) table() []cell {
	return []cell{
		{"TIME", stamp(r.At), 20}, {"KIND", string(r.Kind), 13}, {"CHANNEL", r.Channel, 17},
		{"BY", cmp.Or(list(r.Deciders), r.Actor, list(r.Requesters)), 17},
		{"OUTCOME", cmp.Or(string(r.Verdict), r.Outcome), 13}, {"TOOL", r.Tool, 8},
		{"DETAIL", strings.TrimSpace(arguments(r.Input) + "  " + abridged(r.Detail)), 0},
	}
}

func (r *Stored) csv() []cell {
	return cells("at", exact(r.At), "kind", string(r.Kind), "session", r.Session, "channel", r.Channel,
		"turn", r.Turn, "call", r.Call, "actor", r.Actor, "actor_name", r.ActorName, "requesters", list(r.Requesters),
		"tool", r.Tool, "input", string(r.Input), "workspace", r.Workspace, "mode", string(r.Mode), "verdict", string(r.Verdict),
		"card", r.Card, "outcome", r.Outcome, "deciders", list(r.Deciders), "grants", list(r.Grants), "detail", r.Detail,
		"shard", strconv.Itoa(r.Shard), "seq", strconv.FormatInt(r.Seq, 10))
}

// cells pairs each column with the text after it.
func cells(pairs ...string) []cell {
	row := make([]cell, 0, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		row = append(row, cell{column: pair[0], text: pair[1]})
	}
	return row
}

func stamp(at time.Time) string  { return at.UTC().Format(time.RFC3339) }
func exact(at time.Time) string  { return at.UTC().Format("2006-01-02T15:04:05.000Z07:00") }
func list(items []string) string { return strings.Join(items, ", ") }

// arguments shows a command as it was typed, and other input as JSON.
func arguments(input json.RawMessage) string {
	var fields map[string]json.RawMessage
	var command string
	if json.Unmarshal(input, &fields) == nil && json.Unmarshal(fields["command"], &command) == nil {
		return abridged(command)
	}
	return abridged(string(input))
}

func abridged(text string) string {
	const most = 300
	if more := utf8.RuneCountInString(text) - most; more > 0 {
		return fmt.Sprintf("%s (%d more characters)", clip.Chars(text, most), more)
	}
	return text
}

// printable escapes what could move a terminal's cursor, hide or change direction.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) && (r < unicode.MaxASCII || !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
