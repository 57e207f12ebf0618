package overview

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/storage"
)

// shownChars bounds a call's input and its result.
const shownChars = 20_000

func (r Reader) entries(ctx context.Context, id string, postsOnly bool) iter.Seq2[storage.Entry, error] {
	return func(yield func(storage.Entry, error) bool) {
		for after, more := int64(0), true; more; {
			page, err := r.Store.Read(ctx, id, after, postsOnly)
			if err != nil {
				yield(storage.Entry{}, err)
				return
			}
			for _, entry := range page {
				if after = entry.Seq; !yield(entry, nil) {
					return
				}
			}
			more = len(page) == storage.Page
		}
	}
}

// Thread gives the thread that a session is part of, if a person may read that
// session: they see the thread, and it is not someone else's private run.
func (r Reader) Thread(ctx context.Context, id, person string, sees wire.Sight) (_ wire.Listing, ok bool, _ error) {
	e, _, err := readEntry(ctx, r.Store, session.Root(id))
	if err == nil && e.Format == 0 {
		e, err = r.entryFromLog(ctx, session.Root(id))
	}
	if ok = err == nil && e.Format != 0 && sees(e.Place); ok && session.Depth(id) > 0 {
		parts := strings.SplitN(id, "/", 3) // a task's descendants are as private as it is
		ok, err = r.mayReadTask(ctx, parts[0]+"/"+parts[1], person)
	}
	if !ok {
		return wire.Listing{}, false, err
	}
	return e.Listing, true, nil
}

// entryFromLog stands in for an entry that is not written yet, or that a crash
// lost. It gives the zero entry for a session that is no thread's.
func (r Reader) entryFromLog(ctx context.Context, id string) (e entry, _ error) {
	page, err := r.Store.Read(ctx, id, 0, false)
	var state session.State
	for _, logged := range page {
		var event session.Event
		if logged.Post {
			continue
		} else if json.Unmarshal(logged.Data, &event) != nil {
			break
		}
		if change, ok := changeOf(id, &state, event); ok {
			e = merge(e, change)
		}
		if state.Apply(event) != nil {
			break
		}
	}
	return e, err
}

func (r Reader) mayReadTask(ctx context.Context, id, person string) (bool, error) {
	for entry, err := range r.entries(ctx, id, false) {
		var e session.Event
		switch {
		case err != nil || json.Unmarshal(entry.Data, &e) != nil:
			return false, err
		case e.Assigned != nil && e.Assigned.Order != nil && !e.Assigned.Order.Private:
			return true, nil
		case e.Assigned != nil && e.Assigned.Origin != nil:
			return e.Assigned.Origin.Request.From.ID == person, nil
		case e.Heard != nil:
			return e.Heard.Request.From.ID == person, nil
		}
	}
	return false, nil
}

// Transcript gives what follows a position in a session that Thread lets the person read.
func (r Reader) Transcript(ctx context.Context, id, person string, after int64) (wire.Transcript, error) {
	entries, err := r.Store.Read(ctx, id, after, false)
	t := wire.Transcript{After: after, More: len(entries) == storage.Page}
	for _, entry := range entries {
		var post wire.Post
		var event session.Event
		var steps []wire.Step
		switch t.After = entry.Seq; {
		case entry.Post && json.Unmarshal(entry.Data, &post) == nil:
			if post.Private == nil && post.Thread.Session() == id || post.Private != nil && post.Private.To.ID == person && post.Private.ReplyTo != wire.ViaConsole {
				steps = []wire.Step{{Post: &post}}
			}
		case !entry.Post && json.Unmarshal(entry.Data, &event) == nil:
			steps = stepsOf(event, session.Depth(id) > 0)
			t.Tasks = t.Tasks || event.Ordered != nil || event.Returned != nil || event.Removed != nil || event.Sent != nil
		default:
			steps = []wire.Step{{Post: &wire.Post{Notice: &wire.Notice{Problem: true, Text: fmt.Sprintf("Entry %d of this thread cannot be read.", entry.Seq)}}}}
		}
		for _, step := range steps {
			step.Seq = entry.Seq
			t.Steps = append(t.Steps, step)
		}
	}
	return t, err
}

// stepsOf gives what an event adds to the posts. A child has no posts of its own.
func stepsOf(e session.Event, child bool) (steps []wire.Step) {
	post := func(p wire.Post) { p.At, steps = e.At, append(steps, wire.Step{Post: &p}) }
	switch {
	case e.Heard != nil && e.Heard.News == "" && (child || e.Heard.Request.Thread.Platform != wire.Web): // which echoes for itself
		req := e.Heard.Request
		from := wire.Person{Name: req.From.Name}
		if e.Heard.FromParent {
			from.Name = "Wilco"
		}
		post(wire.Post{Echo: &wire.Echo{From: from, Text: wordsOf(req)}})
	case e.Began != nil && e.Began.Run != nil && child:
		steps = append(steps, callStep(*e.Began.Run))
	case e.Replied != nil:
		// Words beside a call are posted only sometimes, and the page drops the repeat.
		if text := strings.TrimSpace(e.Replied.Message.Text); text != "" && (child || len(e.Replied.Message.Calls) > 0) {
			post(wire.Post{Answer: &wire.Answer{Markdown: text}})
		}
		for _, call := range e.Replied.Message.Calls {
			steps = append(steps, callStep(call))
		}
	case e.Finished != nil:
		result := e.Finished.Result
		steps = append(steps, wire.Step{Result: &wire.ResultStep{ID: result.CallID, Text: clip.Chars(result.Text, shownChars), Failed: result.IsError, NotRun: e.Finished.NotRun}})
	case e.Ended != nil && child:
		post(wire.Post{Progress: e.Ended})
	}
	return steps
}

func callStep(call model.Call) wire.Step {
	var main struct {
		Command, Pattern, URL, Query, Description string
		File                                      string `json:"file_path"`
	}
	_ = json.Unmarshal(call.Input, &main) // any of them may be missing, or of another type
	var input bytes.Buffer
	_ = json.Indent(&input, call.Input, "", "  ") // it was decoded as JSON
	return wire.Step{Call: &wire.CallStep{
		ID: call.ID, Tool: call.Name, Input: clip.Chars(input.String(), shownChars),
		Gist: gist(cmp.Or(main.Command, main.File, main.Pattern, main.URL, main.Query, main.Description), 200),
	}}
}

func wordsOf(req wire.Request) string {
	switch {
	case req.Trigger != nil: // chat shows no more of a webhook's payload than this
		return req.Trigger.Title
	case req.Command != nil:
		return strings.TrimSpace("/" + string(req.Command.Name) + " " + req.Command.Args)
	}
	return req.Text
}

func gist(text string, chars int) string {
	return clip.Line(clip.Chars(text, 4*chars), chars)
}

// Tasks gives a thread's tree of children, without other people's private runs.
func (r Reader) Tasks(ctx context.Context, thread, person string) ([]wire.Task, error) {
	tree, err := r.Store.Thread(ctx, thread)
	if err != nil {
		return nil, err
	}
	parents := map[string]bool{}
	for _, id := range tree.Sessions {
		parent, _ := session.ParentOf(id)
		parents[parent] = true
	}
	return r.tasksOf(ctx, thread, person, parents)
}

// tasksOf folds only the logs of parents.
func (r Reader) tasksOf(ctx context.Context, id, person string, parents map[string]bool) (tasks []wire.Task, err error) {
	if !parents[id] {
		return nil, nil
	}
	var state session.State
	for entry, err := range r.entries(ctx, id, false) {
		var event session.Event
		if err == nil && !entry.Post {
			if err = json.Unmarshal(entry.Data, &event); err == nil {
				err = state.Apply(event)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	for _, t := range state.Tasks {
		if t.Removed || t.Private && state.Child == nil && t.Group.Request.From.ID != person {
			continue
		}
		task := wire.Task{Session: session.ChildID(id, t.ID), Kind: "command", Title: gist(t.Title, titleChars), Status: string(t.Status)}
		if t.Workflow != nil {
			task.Kind = "workflow"
		} else if t.Agent != nil {
			task.Kind = t.Agent.Name
		}
		if task.Tasks, err = r.tasksOf(ctx, task.Session, person, parents); err != nil {
			return nil, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}
