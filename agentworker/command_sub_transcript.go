package agentworker

import (
	"context"
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/dispatcher/wire"
)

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
