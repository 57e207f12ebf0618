package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wilco/wilco/gate"
)

// Filter chooses rows, as a person typed it. Empty fields match everything,
// and letter case never matters.
type Filter struct {
	Since, Until                   string
	Person, Channel, Session, Tool string
	Kind, Verdict, Outcome, Text   string
}

// facts is what a filter sees of a row.
type facts struct {
	channel, session, tool string
	kind                   Kind
	verdict                gate.Verdict
	people, outcomes       []string
	input                  json.RawMessage
	texts                  []string
}

type matcher struct {
	Filter
	since, until time.Time
}

func (f Filter) compile(now time.Time) (m matcher, err error) {
	for _, field := range []*string{&f.Person, &f.Channel, &f.Session, &f.Tool, &f.Kind, &f.Verdict, &f.Outcome} {
		*field = strings.ToLower(strings.TrimSpace(*field))
	}
	f.Text = strings.ToLower(f.Text)
	m.Filter = f
	if m.since, err = parseTime("--since", f.Since, now); err != nil {
		return m, err
	}
	if m.until, err = parseTime("--until", f.Until, now); err != nil {
		return m, err
	}
	if !m.until.IsZero() && !m.since.Before(m.until) {
		return m, errors.New("--until must be later than --since; a date stands for the midnight that starts it")
	}
	return m, errors.Join(
		oneOf("--kind", Kind(f.Kind), Decision, Vote, RefusedPress, Settlement, Intent, Result, Policy, RefusedAlert),
		oneOf("--verdict", gate.Verdict(f.Verdict), gate.Allow, gate.Ask, gate.Deny))
}

func oneOf[S ~string](flag string, value S, known ...S) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return fmt.Errorf("%s is %q; use one of %s", flag, value, strings.Trim(fmt.Sprint(known), "[]"))
}

func parseTime(flag, text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	if count, ok := strings.CutSuffix(strings.ToLower(text), "d"); ok {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return now.UTC().AddDate(0, 0, -int(days)), nil
		}
	}
	if ago, err := time.ParseDuration(strings.ToLower(text)); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is %q; give an age such as 90m, 24h or 7d, or a time such as 2027-01-31 or 2027-01-31T09:00:00Z", flag, text)
}

func (m matcher) matches(r row) bool {
	if at := r.time(); at.Before(m.since) || !m.until.IsZero() && !at.Before(m.until) {
		return false
	}
	f := r.facts()
	return is(m.Kind, string(f.kind)) && is(m.Verdict, string(f.verdict)) && is(m.Tool, f.tool) && is(m.Outcome, f.outcomes...) &&
		names(m.Person, f.people...) && names(m.Channel, f.channel) &&
		(m.Session == "" || strings.HasPrefix(strings.ToLower(f.session)+"/", m.Session+"/")) &&
		(m.Text == "" || slices.ContainsFunc(append(f.texts, textsIn(f.input)...), func(text string) bool {
			return strings.Contains(strings.ToLower(text), m.Text)
		}))
}

func is(want string, values ...string) bool {
	return want == "" || slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, want) })
}

// names lets an id go without its platform.
func names(want string, ids ...string) bool {
	return want == "" || slices.ContainsFunc(ids, func(id string) bool {
		_, bare, _ := strings.Cut(id, ":")
		return is(want, id, bare)
	})
}

// textsIn gives the strings of some JSON as they were before it escaped them.
func textsIn(input json.RawMessage) (texts []string) {
	decoder := json.NewDecoder(strings.NewReader(string(input)))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if _, delimiter := token.(json.Delim); !delimiter {
			texts = append(texts, fmt.Sprint(token))
		}
	}
	return texts
}
