package agentworker

import (
	"context"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/extension"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// shownListing is how many bytes of a listing go in chat. A longer one is also a file.
const shownListing = 3000

// requestReload has every worker read its folders again, once for by.ID. It uses
// only the ID, From and Thread of by, and the caller checks the role.
func (r *run) requestReload(ctx context.Context, by wire.Request) error {
	return r.changeLibrary(ctx, by, "reload", "", func(record *library.Record) { record.Generation++ })
}

func (r *run) changeLibrary(ctx context.Context, req wire.Request, outcome, detail string, edit func(*library.Record)) error {
	r.knowsCatalog = false
	return library.Change(ctx, r.Store, req.ID+" "+outcome+" "+detail,
		func(record *library.Record) error { edit(record); return nil },
		func() error { return r.auditAtOnce(ctx, req, outcome, detail) })
}

func (r *run) reloadCommand(ctx context.Context, req wire.Request, role gate.Role) error {
	if role < gate.Admin {
		r.whisper(req, "Only an admin may reload the catalog.")
		return nil
	}
	if err := r.requestReload(ctx, req); err != nil {
		return err
	}
	known, err := r.freshCatalog(ctx, req)
	if err != nil {
		return err
	}
	stock, err := r.stockIn(ctx, req.Thread)
	if err != nil {
		return err
	}
	said := req.From.Name + " reloaded the catalog. Every thread has it from its next step, and /wilco catalog lists it."
	r.answer(req, strings.Join(slices.Concat([]string{said}, stock.Missing, catalog.NoteLines(slices.Concat(stock.Unread, extension.Notes(known)), listNotes)), "\n"))
	return nil
}

func (r *run) catalogCommand(ctx context.Context, req wire.Request) error {
	stock, err := r.stockIn(ctx, req.Thread)
	if err != nil {
		return err
	}
	known, err := r.extensionPool.Load(ctx, stock.Set, r.Commands)
	if err != nil {
		return err
	}
	lead := stock.Missing
	if !stock.Trusted && r.Settings(req.Thread).Repository != "" {
		lead = append(slices.Clip(lead), "The repository is not trusted, so none of its own files load. An admin can type /wilco trust.")
	}
	return r.answerWithListing(ctx, req, lead, func(most int) string { return known.Listing(req.Command.Args, most) })
}

// answerWithListing shows as many lines of each kind as fit, and attaches the whole if that is more.
func (r *run) answerWithListing(ctx context.Context, req wire.Request, lead []string, list func(most int) string) error {
	text := func(most int) string {
		return r.Redact.String(strings.Join(append(slices.Clip(lead), list(most)), "\n"))
	}
	whole := text(library.All)
	if len(whole) <= shownListing {
		r.answer(req, whole)
		return nil
	}
	shown := whole
	for most := 16; len(shown) > shownListing && most > 0; most /= 2 {
		shown = text(most)
	}
	shown = prompt.Clip(shown, shownListing)
	file, err := r.textFile(ctx, "catalog.txt", whole)
	notice := wire.Notice{Request: req.ID, Text: shown + "\nThe file has it all. Narrow it with /wilco catalog WORD.", File: file}
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil { // failing the run would hold up the thread
		notice.Text = shown + "\nI could not attach the rest. Narrow it with /wilco catalog WORD."
	}
	r.post(wire.Post{Thread: req.Thread, Notice: &notice})
	return nil
}
