package agentworker

import (
	"context"
	"fmt"
	"time"

	"github.com/wilco/wilco/agentworker/auditing"
	"github.com/wilco/wilco/agentworker/memory"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
)

// noteChange adds a note to a book or takes one out, and gives that note.
type noteChange func(*memory.Book) (memory.Note, error)

func (w *Worker) readBook(ctx context.Context, thread wire.Thread) (memory.Book, error) {
	book, _, err := dispatcher.ReadRecord[memory.Book](ctx, w.Store, memory.Key(thread))
	return book, err
}

// changeBook tries a change on a copy, has it put on record, and only then makes
// it, so that no crash leaves a change that nobody was told of.
func (w *Worker) changeBook(ctx context.Context, thread wire.Thread, change noteChange, announce func(memory.Note) error) (note memory.Note, problem, err error) {
	apply := func(book *memory.Book) error {
		if problem = book.Check(); problem == nil {
			note, problem = change(book)
		}
		return problem
	}
	book, err := w.readBook(ctx, thread)
	if err != nil || apply(&book) != nil {
		return note, problem, err
	}
	if err := announce(note); err != nil {
		return note, nil, err
	}
	if err = dispatcher.UpdateRecord(ctx, w.Store, memory.Key(thread), apply); problem != nil {
		err = nil
	}
	return note, problem, err
}

// adding redacts twice, since cleaning can both break up a secret and join one.
func (w *Worker) adding(note memory.Note) noteChange {
	note.Text, note.At = w.Redact.String(memory.Clean(w.Redact.String(note.Text))), time.Now()
	return func(book *memory.Book) (memory.Note, error) { return book.Add(note) }
}

func forgetting(id int, may func(memory.Note) bool) noteChange {
	return func(book *memory.Book) (memory.Note, error) { return book.Forget(id, may) }
}

func noteRecord(by wire.Person, saves bool, note memory.Note) audit.Record {
	record := auditing.Policy(by, "forget", note.Source()+": "+note.Text)
	if saves {
		record.Outcome = "remember"
	}
	return record
}

// withLinked gives all the ids that some people have.
func (w *Worker) withLinked(ids ...string) (all []string) {
	for _, id := range ids {
		all = append(all, w.Directory.Configured.Links.Of(id)...)
	}
	return all
}

// recall gives the changes to the notes that the model is yet to read. It looks
// when someone speaks and after a compaction, not at every step.
func (r *run) recall(ctx context.Context, told *session.Told) []string {
	t := r.state.Turn
	if r.isChild() || len(told.Requests) == 0 && t.Compactions == 0 {
		return nil
	}
	book, err := r.readBook(ctx, r.state.Thread)
	if err == nil {
		err = book.Check()
	}
	if err != nil {
		r.Log.Warn("the channel's notes could not be read", "session", r.hold.Session, "error", err)
		return nil
	}
	people := t.RequesterIDs()
	for _, heard := range r.state.Messages() {
		people = append(people, heard.Request.From.ID)
	}
	parts, knows := book.News(r.state.Context.Recalled, r.withLinked(people...))
	if parts != nil {
		told.Recalled = new(append([]int{}, knows...)) // nil would be stored as no change
	}
	return parts
}

// lastSpeaker is who the model heard from last in this turn.
func (r *run) lastSpeaker() wire.Person {
	if words := r.state.Context.Words; len(words) > 0 && words[len(words)-1].Turn == r.state.Turn.ID {
		return words[len(words)-1].Request.From
	}
	return r.state.Turn.First.Request.From
}

// runMemoryTool commits the thread's notice along with the intent.
func (r *run) runMemoryTool(ctx context.Context, p *pending, call *tools.Memory) error {
	if r.lastSpeaker().Platform() == wire.Webhook { // so nobody may be watching
		r.refuseCall(p.index, "Notes change only when a person is asking. Suggest it in your answer.")
		return nil
	}
	if held, err := r.heldByPause(ctx); held {
		return err
	}
	t := r.state.Turn
	change := forgetting(call.ID, func(n memory.Note) bool { return n.Concerns(r.withLinked(t.RequesterIDs()...)) })
	doing, done := "Forgetting the", "Forgot"
	if call.Saves() {
		note := memory.Note{Text: call.Text}
		for _, requester := range t.Requesters {
			note.By = append(note.By, memory.PersonOf(requester.Person))
		}
		if call.Personal() {
			note.For = new(memory.PersonOf(r.lastSpeaker()))
		}
		change, doing, done = r.adding(note), "Saving a", "Saved as"
	}
	note, problem, err := r.changeBook(ctx, r.state.Thread, change, func(note memory.Note) error {
		r.record(session.Event{Intended: &session.Intended{Call: p.index}})
		r.audit(noteRecord(r.payer(), call.Saves(), note))
		r.notify(fmt.Sprintf("%s note for %s: “%s”\n/wilco memory lists and deletes notes.", doing, note.Subject(), note.Text))
		if err := r.commit(ctx); err != nil {
			return err
		}
		return r.checkLeases()
	})
	switch {
	case err != nil:
		return err
	case problem == nil:
		r.finishCall(p.index, tools.Result{Text: fmt.Sprintf("%s note %d.", done, note.ID)})
		return nil
	case t.Calls[p.index].Intended: // another thread got there first
		r.notifyOfProblem("That did not work. " + sentence(problem))
	}
	r.refuseCall(p.index, sentence(problem))
	return nil
}
