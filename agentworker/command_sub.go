package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/dispatcher/wire"
)

func (r *run) subThread(ctx context.Context, req wire.Request) (_ subagent.Thread, err error) {
	r.known, err = r.catalogIn(ctx, req.Thread)
	r.known, r.knowsCatalog = r.withBrowserAgent(r.known), false // the next step checks it for lost guards
	settings := r.Settings(req.Thread)
	return subagent.Thread{
		DefaultAgent: settings.DefaultAgent, Symbols: settings.Symbols,
		IsAgent: func(name string) bool { _, err := r.known.Find(name); return err == nil },
		IsRun: func(id string) bool {
			n, _ := strconv.Atoi(id)
			task := r.state.Task(n)
			return task != nil && task.Agent != nil && !task.Removed && subagent.Sees(req.From, task)
		},
	}, err
}

// hearOrShortcut takes a message. A reply that does not name Wilco is never a shortcut.
func (r *run) hearOrShortcut(ctx context.Context, heard session.Heard) error {
	if req := heard.Request; !req.Ambient && len(req.Files) == 0 && subagent.MayBeShortcut(req.Text) {
		thread, err := r.subThread(ctx, req)
		if err != nil {
			return err
		}
		if command, ok, problem := thread.Shortcut(req.Text); ok {
			return r.obey(ctx, heard, command, problem)
		}
	}
	if lost, err := r.lostTrust(ctx, heard.Request); lost || err != nil {
		return err
	}
	return r.hearOrInvoke(ctx, heard)
}

func (r *run) subCommand(ctx context.Context, heard session.Heard) error {
	thread, err := r.subThread(ctx, heard.Request)
	if err != nil {
		return err
	}
	command, problem := thread.Parse(heard.Request.Command.Args)
	return r.obey(ctx, heard, command, problem)
}

func (r *run) obey(ctx context.Context, heard session.Heard, c subagent.Command, problem error) error {
	req := heard.Request
	if problem != nil {
		r.whisper(req, sentence(problem))
		return nil
	}
	reply, private, err := r.carryOut(ctx, heard, c)
	switch {
	case err != nil:
		return r.whisperMistake(req, err)
	case private:
		r.post(wire.Post{Thread: req.Thread, Private: wire.Private{Text: prompt.Clip(reply, maxPrivateBytes)}.Answering(req)})
	default:
		r.answer(req, reply)
	}
	return nil
}

// carryOut gives the reply to a command, which is private if any of its runs is.
func (r *run) carryOut(ctx context.Context, heard session.Heard, c subagent.Command) (reply string, private bool, err error) {
	req := heard.Request
	if starts := len(c.Work.Briefs) > 0; r.isLate(heard) && (starts || c.Verb == subagent.Continue) {
		return "", false, mistake{errStale}
	} else if starts {
		reply, err = r.startForPerson(heard, c)
		return reply, c.Private, err
	}
	tasks, err := c.Choose(&r.state, req.From)
	if err != nil {
		return "", false, mistake{err}
	}
	private = slices.ContainsFunc(tasks, func(t *session.Task) bool { return t.Private })
	switch c.Verb {
	case subagent.Continue:
		if err := r.steer(tasks[0], r.originFor(heard), c.Text, true); err != nil {
			return "", false, mistake{err}
		}
		reply = fmt.Sprintf("%s's message went to task #%d.", req.From.Name, tasks[0].ID)
	case subagent.Runs, subagent.History:
		reply = subagent.List(tasks)
	case subagent.Status, subagent.Peek:
		reply, err = r.describeTask(ctx, tasks[0], c.Verb == subagent.Peek)
	case subagent.Open:
		reply, err = r.openTranscript(ctx, req, tasks[0])
	default:
		reply = r.dismiss(req.From, c, tasks)
	}
	return reply, private, err
}

func (r *run) originFor(heard session.Heard) session.Origin {
	req := heard.Request
	if req.Thread.ID == "" { // a slash command, about the sender's latest thread
		req.Thread = r.state.Thread
	}
	return originOf(req, []session.Requester{{Person: req.From, Role: heard.Role}})
}

// startForPerson runs agents in the background with no model in between. The
// same rules hold as for the Agent tool, but there is no turn to hold a card.
func (r *run) startForPerson(heard session.Heard, c subagent.Command) (string, error) {
	req, origin := heard.Request, r.originFor(heard)
	r.record(session.Event{Joined: &origin.Request.Thread})
	c.Work.Background = true
	if err := r.allowedUnasked(r.delegating(&c.Work), req.Thread); err != nil {
		return "", mistake{err}
	}
	ordered, notices, err := r.prepareOrders(&c.Work, origin)
	if err != nil {
		return "", mistake{err}
	}
	for i := range ordered.Orders {
		ordered.Orders[i].Private, ordered.Orders[i].Typed = c.Private, true
	}
	tasks := r.tasksOf(r.orderTasks(ordered))
	return strings.Join(append(notices, req.From.Name+" started:", subagent.List(tasks)), "\n"), nil
}

// dismiss stops runs, takes them off the list, or both.
func (r *run) dismiss(by wire.Person, c subagent.Command, tasks []*session.Task) string {
	var stopped, removed []int
	for _, task := range tasks {
		if task.Live() {
			stopped = append(stopped, task.ID)
		}
		if c.Verb == subagent.Remove || c.Verb == subagent.Clear || c.Verb == subagent.Dismiss && !task.Live() {
			removed = append(removed, task.ID)
		}
	}
	r.stopTasks(by, tasks)
	var did []string
	if len(stopped) > 0 {
		did = append(did, "stopped "+numbers(stopped))
	}
	if len(removed) > 0 {
		r.record(session.Event{Removed: &removed})
		did = append(did, "removed "+numbers(removed))
	}
	if len(did) == 0 {
		return "That had already ended."
	}
	return by.Name + " " + strings.Join(did, " and ") + "."
}

func numbers(ids []int) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = "#" + strconv.Itoa(id)
	}
	return strings.Join(words, ", ")
}

func (r *run) describeTask(ctx context.Context, task *session.Task, peek bool) (text string, err error) {
	switch {
	case task.Status == session.Running:
		text, err = r.outputSoFar(ctx, task)
	case peek:
		text = task.Result
	}
	lines := []string{subagent.Summary(task)}
	if !peek {
		lines = append(lines, "Asked by "+task.Group.Request.From.Name+".")
		if task.Model != nil {
			lines = append(lines, "Model: "+task.Model.String())
		}
		if task.Spent.Tokens > 0 {
			lines = append(lines, describeSpent(task.Spent))
		}
	}
	return strings.TrimSpace(strings.Join(append(lines, prompt.Clip(text, maxPrivateBytes)), "\n")), err
}

// openTranscript posts all that a task did as a file. Chat has no private files,
// so of a private run it gives the text, as it does if NATS takes no file.
func (r *run) openTranscript(ctx context.Context, req wire.Request, task *session.Task) (string, error) {
	var text strings.Builder
	say := func(who, what string) {
		if what = strings.TrimSpace(what); what != "" {
			fmt.Fprintf(&text, "--- %s\n%s\n\n", who, what)
		}
	}
	_, err := r.replay(ctx, session.ChildID(r.hold.Session, task.ID), wholeLog, func(e session.Event) {
		switch {
		case e.Heard != nil:
			say("Told", asTyped(e.Heard.Request))
		case e.Replied != nil:
			say("Said", e.Replied.Message.Text)
			for _, call := range e.Replied.Message.Calls {
				say("Called "+call.Name, string(call.Input))
			}
		case e.Finished != nil:
			say("Result", e.Finished.Result.Text)
		}
	})
	if err != nil {
		return "", err
	}
	say("Outcome", task.Result)
	asText := subagent.Summary(task) + "\n" + prompt.Clip(text.String(), maxPrivateBytes)
	if task.Private || req.Thread.ID == "" || text.Len() == 0 {
		return asText, nil
	}
	file, err := r.textFile(ctx, fmt.Sprintf("task-%d.txt", task.ID), text.String())
	if err != nil {
		r.Log.Warn("a transcript could not be saved", "session", r.hold.Session, "error", err)
		return asText, ctx.Err()
	}
	r.post(wire.Post{Thread: req.Thread, File: file})
	return subagent.Summary(task), nil
}
