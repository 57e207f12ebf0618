package agentworker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/internal/clip"
)

// straightQuotes undoes what keyboards do to typed JSON.
var straightQuotes = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`)

// workflowsCommand lists, runs, stops and resumes.
func (r *run) workflowsCommand(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	reply, err := r.obeyWorkflows(ctx, heard)
	if err == nil {
		r.answer(req, reply)
	}
	return r.whisperMistake(req, err)
}

func (r *run) obeyWorkflows(ctx context.Context, heard session.Heard) (string, error) {
	req := heard.Request
	verb, rest := clip.FirstWord(req.Command.Args)
	word, args := clip.FirstWord(rest)
	runs := slices.DeleteFunc(slices.Clone(r.state.Tasks), func(t *session.Task) bool { return t.Workflow == nil })
	call := &tools.Workflow{Name: word}
	switch verb = strings.ToLower(verb); {
	case verb == "" || verb == "list":
		known, err := r.catalogIn(ctx, req.Thread)
		if err != nil {
			return "", err
		}
		saved, err := inspect(ctx, known.Workflows)
		return listWorkflows(saved) + "\n" + subagent.List(runs), err
	case verb == "stop" || verb == "resume":
		runs = slices.DeleteFunc(runs, func(t *session.Task) bool {
			return t.Live() != (verb == "stop") || word != "" && t != r.state.FindTask(word)
		})
		if len(runs) == 0 {
			return "", mistake{fmt.Errorf("this thread has no such run to %s; see them with /wilco workflows", verb)}
		} else if verb == "stop" {
			return r.dismiss(req.From, subagent.Command{Verb: subagent.Abort}, runs), nil
		}
		call = tools.Resuming(runs[len(runs)-1].ID)
	case verb != "run" || word == "":
		return "", mistake{errors.New("type /wilco workflows, or add run NAME [ARGS], stop [ID] or resume [ID]")}
	case json.Valid([]byte(args)):
		call.Args = json.RawMessage(args)
	case json.Valid([]byte(straightQuotes.Replace(args))):
		call.Args = json.RawMessage(straightQuotes.Replace(args))
	case args != "":
		call.Args, _ = json.Marshal(args) // a string always encodes
	}
	if r.isLate(heard) {
		return "", mistake{errStale}
	}
	origin := r.originFor(heard)
	r.record(session.Event{Joined: &origin.Request.Thread})
	ids, err := r.startWorkflow(ctx, call, origin, nil)
	return req.From.Name + " started:\n" + subagent.List(r.tasksOf(ids)), err
}
