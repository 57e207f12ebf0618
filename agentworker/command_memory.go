package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wilco/wilco/agentworker/memory"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const memoryUsage = "Type /wilco memory to list the notes here, /wilco memory add TEXT for the channel, " +
	"/wilco memory add me: TEXT for yourself, or /wilco memory forget NUMBER."

// memoryCommand may run again after a crash, which changes nothing more.
func (r *run) memoryCommand(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	may := func(n memory.Note) bool { return heard.Role >= gate.Admin || n.Concerns(r.withLinked(req.From.ID)) }
	verb, rest, _ := strings.Cut(strings.Join(strings.Fields(req.Command.Args), " "), " ")
	verb = strings.ToLower(verb)
	var change noteChange
	switch id, err := strconv.Atoi(strings.TrimPrefix(rest, "#")); {
	case rest == "" && (verb == "" || verb == "list"):
		return r.listNotes(ctx, req, may)
	case verb == "add":
		note := memory.Note{Text: req.Command.Args[len(verb):], By: []memory.Person{memory.PersonOf(req.From)}, Typed: true}
		if who, text, found := strings.Cut(note.Text, ":"); found && strings.EqualFold(strings.TrimSpace(who), "me") {
			note.Text, note.For = text, &note.By[0]
		}
		change = r.adding(note)
	case err == nil && slices.Contains([]string{"forget", "delete", "remove"}, verb):
		change = forgetting(id, may)
	default:
		r.whisper(req, memoryUsage)
		return nil
	}
	note, problem, err := r.changeBook(ctx, req.Thread, change, func(note memory.Note) error {
		record := noteRecord(req.From, verb == "add", note)
		record.Session, record.Channel = r.hold.Session, req.Thread.ChannelKey()
		return r.Trail.Append(ctx, record)
	})
	switch {
	case err != nil:
	case problem != nil:
		r.whisper(req, sentence(problem))
	case verb == "add":
		r.answer(req, fmt.Sprintf("%s saved note %d for %s: “%s”", req.From.Name, note.ID, note.Subject(), note.Text))
	default:
		r.answer(req, fmt.Sprintf("%s deleted note %d for %s.", req.From.Name, note.ID, note.Subject()))
	}
	return err
}

func (r *run) listNotes(ctx context.Context, req wire.Request, may func(memory.Note) bool) error {
	// A long list goes in several answers, since chat has no private files.
	const notesInAnswer = 10
	book, err := r.readBook(ctx, req.Thread)
	if err != nil {
		return err
	}
	var lines []string
	for _, note := range book.Notes {
		if may(note) {
			lines = append(lines, fmt.Sprintf("%d. “%s” (%s)", note.ID, note.Text, note.Source()))
		}
	}
	if lines == nil {
		r.confide(req, "There are no notes for this channel, or for you in it.", []string{memoryUsage})
	}
	for some := range slices.Chunk(lines, notesInAnswer) {
		r.confide(req, "Notes here, which /wilco memory forget NUMBER deletes:", some)
	}
	return nil
}
