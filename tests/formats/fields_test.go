package formats

import (
	"fmt"
	"go/ast"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	st "github.com/wilco/wilco/storage/storagetest"
)

const pinnedFields = "testdata/fields.txt"

// stored names the type of everything that is kept as JSON or as a gob.
var stored = map[string]string{
	"event": "agentworker/session.Event", "post": "dispatcher/wire.Post", "request": "dispatcher/wire.Request",
	"inbox-item": "dispatcher.Input", "mail": "agentworker/session.Mail", "audit-record": "dispatcher/audit.Record",

	"work-note": "agentworker.workNote", "delivery-note": "bot.note", "gateway-note": "bot/discord/gateway.bookmark",
	"alerts-note": "dispatcher/alerts.state", "schedule-note": "dispatcher/schedule.progress", "retention-note": "agentworker/retention.progress",

	"claim": "dispatcher.claimRecord", "pause": "dispatcher.Pause", "restore": "dispatcher.Restore", "doorway": "bot.doorway",
	"schedules": "dispatcher/schedule.book", "usage": "agentworker/usage.sheet", "notes": "agentworker/memory.Book",
	"listing": "agentworker/overview.entry", "waiting-card": "agentworker/overview.waiting", "retention-warning": "agentworker/retention.warning",
	"api-tokens": "bot/web.tokenRecord", "sign-in": "bot/web.pass",

	"browser-halt": "agentworker/browser.halt", "browser-trace": "agentworker/browser.trace",
	"browser-vault": "agentworker/browser.vault", "browser-profile": "agentworker/browser.profile",

	"library-wrapper": "agentworker/library.versioned", "library": "agentworker/library.Record", "trust": "agentworker/library.Trust",
	"unnamed-bundles": "agentworker/library.unnamed", "bundle-cover": "agentworker/library.cover",

	"workspace-head": "agentworker/workspace.head", "workspace-copy": "agentworker/workspace.localCopy",
	"checkpoint": "agentworker/workspace.link", "base-tree": "agentworker/workspace.listing",

	"backup-manifest": "dispatcher/backup.manifest", "backup-row": "storage.Row", "backup-object": "dispatcher.Object", "backup-request": "dispatcher.Waiting",
}

// A layout has each type's fields, or else its values. The fields of top are those of stored.
type layout map[string]map[string]string

const top = "(stored)"

func (l layout) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(l)) {
		fmt.Fprintln(&text, name)
		for _, field := range slices.Sorted(maps.Keys(l[name])) {
			fmt.Fprintf(&text, "\t%s: %s\n", field, l[name][field])
		}
	}
	return text.String()
}

func parseLayout(text string) layout {
	l, fields := layout{}, map[string]string{}
	for line := range strings.Lines(text) {
		if name, is, isField := strings.Cut(strings.TrimSpace(line), ": "); isField {
			fields[name] = is
		} else {
			fields = map[string]string{}
			l[name] = fields
		}
	}
	return l
}

// losses lists what a later layout has dropped or changed. It follows fields, so Go's names for types may change.
func (l layout) losses(later layout) (lost []string) {
	seen := map[[2]string]bool{}
	var compare func(place, was, is string)
	compare = func(place, was, is string) {
		wasOf, isOf := strings.TrimLeft(was, "[]{}"), strings.TrimLeft(is, "[]{}")
		switch pair := [2]string{was, is}; {
		case is == "":
			lost = append(lost, place+" is gone")
		case l[wasOf] == nil && was == is, seen[pair]:
		case l[wasOf] == nil, later[isOf] == nil, strings.TrimSuffix(was, wasOf) != strings.TrimSuffix(is, isOf):
			lost = append(lost, fmt.Sprintf("%s was %s, and is %s", place, was, is))
		default:
			seen[pair] = true
			for field, inner := range l[wasOf] {
				compare(field+" of "+wasOf, inner, later[isOf][field])
			}
		}
	}
	compare("", top, top)
	slices.Sort(lost)
	return slices.Compact(lost)
}

func TestNoStoredFieldIsRemovedRenamedOrRetyped(t *testing.T) {
	s := &source{t: t, files: map[string][]*ast.File{}, layout: layout{top: {}}}
	for what, full := range stored {
		dir, name, _ := strings.Cut(full, ".")
		if s.layout[top][what] = s.named(dir, name); s.layout[top][what] == name {
			t.Fatalf("%s is not declared; give its new name in the list of stored types", full)
		}
	}
	pinned := parseLayout(string(st.Must(os.ReadFile(pinnedFields))(t)))
	if lost := pinned.losses(s.layout); len(lost) > 0 {
		t.Fatalf("people have stored these:\n%s\nPut them back, or else migrate them in a new format and take them out of %s.", strings.Join(lost, "\n"), pinnedFields)
	}
	if *write {
		st.OK(t, os.WriteFile(pinnedFields, []byte(s.layout.String()), 0o644))
	} else if added := s.layout.losses(pinned); len(added) > 0 {
		t.Fatalf("pin what is new with `go test ./tests/formats -run Field -write`:\n%s", strings.ReplaceAll(strings.Join(added, "\n"), " is gone", ""))
	}
}

func TestWhatCountsAsALostField(t *testing.T) {
	const was = top + "\n\tpost: []Post\nPost\n\ttext: string\n\treply: Post\n"
	for edit, want := range map[[2]string][]string{
		{"Post", "Message"}:           nil,
		{"text", "more: int\n\ttext"}: nil,
		{"text", "words"}:             {"text of Post is gone"},
		{"string", "int"}:             {"text of Post was string, and is int"},
		{"[]", "{}"}:                  {"post of (stored) was []Post, and is {}Post"},
	} {
		st.Equal(t, parseLayout(was).losses(parseLayout(strings.ReplaceAll(was, edit[0], edit[1]))), want)
	}
}
