package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/schedule"
	"github.com/wilco/wilco/dispatcher/wire"
)

// shownInput bounds the arguments on a page of the audit log.
const shownInput = 4000

// readable undoes the escapes that JSON does not need.
func readable(input []byte) string {
	return strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(input))
}

type shownSchedule struct {
	ID      string    `json:"id"`
	When    string    `json:"when"`
	Next    time.Time `json:"next,omitzero"`
	Prompt  string    `json:"prompt"`
	Where   string    `json:"where"`
	Creator string    `json:"creator"`
}

func (v *viewer) schedules() (shown []shownSchedule, _ error) {
	seen, err := schedule.Seen(v.r.Context(), v.deps.Store, v.ID, v.sees)
	for _, s := range seen {
		row := shownSchedule{ID: s.ID, When: s.When.String(), Prompt: bot.Visible(s.Prompt), Where: v.where(wire.PlaceOf(s.Channel, s.Creator)), Creator: s.Creator.Name}
		if next := s.When.Next(time.Now(), 1); len(next) > 0 {
			row.Next = next[0]
		}
		shown = append(shown, row)
	}
	slices.SortStableFunc(shown, func(a, b shownSchedule) int { return a.Next.Compare(b.Next) })
	return shown, err
}

type shownRecord struct {
	At      time.Time  `json:"at"`
	Kind    audit.Kind `json:"kind"`
	Session string     `json:"session,omitempty"` // if it can be opened
	Where   string     `json:"where,omitempty"`
	People  []string   `json:"people,omitempty"`
	Tool    string     `json:"tool,omitempty"`
	Outcome string     `json:"outcome,omitempty"`
	Input   string     `json:"input,omitempty"`
	Detail  string     `json:"detail,omitempty"`
}

type auditPage struct {
	Records []shownRecord `json:"records"`
	Next    []int64       `json:"next"`
}

// audit shows the records of sessions that the viewer may read, their own changes
// of policy, and to admins those changes and refused alerts that belong to no session.
func (v *viewer) audit() (page auditPage, _ error) {
	from, err := bookmarkOf[[]int64](v.r)
	if err != nil {
		return page, err
	}
	var failure error
	where := map[string]string{"": ""} // by session; empty unless it may be read
	shown := func(r audit.Record) bool {
		if _, known := where[r.Session]; !known && failure == nil {
			thread, _, err := v.config.Overview.Thread(v.r.Context(), r.Session, v.ID, v.sees)
			where[r.Session], failure = v.where(thread.Place), err
		}
		if r.Kind == audit.Policy && r.Outcome == "forget" { // which quotes a note that may be from anywhere
			return r.Actor == v.ID
		}
		return where[r.Session] != "" || r.Kind == audit.Policy && r.Actor == v.ID ||
			(r.Kind == audit.Policy || r.Kind == audit.RefusedAlert) && r.Session == "" && v.rights.Admin
	}
	filter := audit.Filter{Text: v.r.FormValue("text"), Person: v.r.FormValue("person"), Tool: v.r.FormValue("tool"), Kind: v.r.FormValue("kind")}
	found, next, err := audit.Search(v.r.Context(), v.deps.Store, filter, from, shown)
	if errors.Is(err, audit.ErrBadSearch) {
		return page, refusal{http.StatusBadRequest, err.Error()}
	}
	for _, r := range found {
		row := shownRecord{
			At: r.At, Kind: r.Kind, Where: where[r.Session], People: r.Requesters, Tool: bot.Visible(r.Tool), Outcome: cmp.Or(string(r.Verdict), r.Outcome),
			Input: bot.Visible(bot.Clip(readable(r.Input), shownInput)), Detail: bot.Visible(bot.Clip(r.Detail, shownInput)),
		}
		if len(r.Deciders) > 0 {
			row.People = r.Deciders
		} else if r.Actor != "" {
			row.People = []string{r.Actor}
		}
		if row.Where != "" {
			row.Session = r.Session
		}
		page.Records = append(page.Records, row)
	}
	page.Next = next
	return page, cmp.Or(err, failure)
}

func (v *viewer) usage() (wire.Spending, error) {
	month, err := time.Parse("2006-01", v.r.FormValue("month"))
	switch {
	case err != nil:
		return wire.Spending{}, refusal{http.StatusBadRequest, "Give a month, such as 2027-01."}
	case v.r.FormValue("of") != "all":
		return v.config.Overview.Spending(v.r.Context(), v.ID, month)
	case !v.rights.Admin:
		return wire.Spending{}, refusal{http.StatusForbidden, "Only an admin may see everyone's usage."}
	}
	return v.config.Overview.Spending(v.r.Context(), "", month)
}
