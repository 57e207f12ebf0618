package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/internal/clip"
)

const (
	// ToolName is that of a Round in logs and audit records. No model can call it.
	ToolName = "Hooks"

	parallelHandlers = 8
)

// Order is the input of a Round's call. It names the occasion and copies nothing
// of it, so a large call is not stored again.
type Order struct {
	Event    string           `json:"event"`
	Occasion session.Occasion `json:"occasion"`
	Hooks    []Ref            `json:"hooks"`
	// AsBash shows them a debugger's launch as its command.
	AsBash bool `json:"as_bash,omitempty"`
}

// Round is the action that runs some handlers side by side.
type Round struct {
	Order
	// The rest is filled in when it is gated.
	Handlers []Handler // those of Hooks that are still in the catalog
	Input    Input     // without paths, and with ToolInput as the call has it
	Result   *string   // of the call, if it has run
	History  []model.Message
	Place    binding.Place
	// Scratch is the session's own folder for the transcript, out of the agent's reach.
	Scratch string
	// ReadOnly takes writing and the network from commands.
	ReadOnly bool
	// Start runs a command in the workspace.
	Start func(context.Context, sandbox.Command) (*sandbox.Process, error)
}

// Title is the status message that a hook has, if there is one.
func (r *Round) Title() string {
	if i := slices.IndexFunc(r.Handlers, func(h Handler) bool { return h.Status != "" }); i >= 0 {
		return r.Event + " hooks: " + clip.Line(r.Handlers[i].Status, maxNameChars)
	}
	return r.Event + " hooks"
}

// HasCommands reports whether the round depends on the sandbox.
func (r *Round) HasCommands() bool {
	return slices.ContainsFunc(r.Handlers, func(h Handler) bool { return h.Type == "command" })
}

// Preview lists the handlers.
func (r *Round) Preview(*tools.Env) (tools.Preview, error) {
	var lines []string
	for _, h := range r.Handlers {
		lines = append(lines, "# "+h.Ref.Name+", from "+h.Path, strings.Join(append([]string{h.Command}, h.Args...), " "))
	}
	return tools.Preview{Body: strings.Join(lines, "\n"), Language: "bash"}, nil
}

// Run gives each handler's Answer, as JSON.
func (r *Round) Run(ctx context.Context, env *tools.Env) (tools.Result, error) {
	in, dir := r.Input, r.Place.Dirs.Workspace
	in.Cwd, in.TranscriptPath = dir, filepath.Join(r.Scratch, "transcript.jsonl")
	var shown fields
	room := transcriptBytes
	if in.ToolName != "" {
		shown, room = toolInput(in.ToolName, in.ToolInput, dir), callTranscriptBytes
		if in.ToolInput = encode(shown); r.Result != nil {
			in.ToolResponse = toolResponse(in.ToolName, shown, *r.Result)
		}
	} else if r.Event == SubagentStop {
		in.AgentTranscriptPath = in.TranscriptPath
	}
	if r.HasCommands() {
		defer func() { _ = os.RemoveAll(r.Scratch) }()
		if err := errors.Join(os.MkdirAll(r.Scratch, 0o700), os.WriteFile(in.TranscriptPath, transcript(r.History, &in, room), 0o600)); err != nil {
			return tools.Result{Text: "Its transcript could not be written: " + err.Error(), IsError: true}, nil
		}
	}
	stdin, answers := append(encode(in), '\n'), make([]Answer, len(r.Hooks))
	var group errgroup.Group
	group.SetLimit(parallelHandlers)
	for i, ref := range r.Hooks {
		group.Go(func() error {
			a, err := r.consult(ctx, ref, stdin, env)
			if a.Ref = ref; a.Input != nil {
				a.Input = changedInput(in.ToolName, shown, a.Input, dir)
			}
			answers[i] = a.tidy(env.Redact)
			return err
		})
	}
	err := group.Wait()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return tools.Result{}, err
	}
	return tools.Result{Text: string(encode(answers)), IsError: slices.ContainsFunc(answers, func(a Answer) bool { return a.Failure != "" })}, nil
}

// consult fails only if the sandbox was lost.
func (r *Round) consult(ctx context.Context, ref Ref, stdin []byte, env *tools.Env) (Answer, error) {
	i := slices.IndexFunc(r.Handlers, func(h Handler) bool { return h.Ref.ID == ref.ID })
	if i < 0 || r.Handlers[i].Gone {
		return Answer{Failure: "it is no longer in the catalog."}, nil
	}
	h := &r.Handlers[i]
	grant := h.grant(r.Place)
	var end ending
	var err error
	switch h.Type {
	case "command":
		end, err = r.runCommand(ctx, h, grant, stdin)
	case "http":
		end, err = post(ctx, h, grant, stdin, env.Web.Guarded())
	default:
		err = fmt.Errorf("only command and http hooks are run, and its type is %s", h.Type)
	}
	if errors.Is(err, sandbox.ErrLost) {
		return Answer{}, err
	} else if err != nil {
		// What it had printed by then may still deny, but changes nothing.
		said := ending{stdout: end.stdout}.read(r.Event)
		return Answer{Block: said.Block, Failure: err.Error() + "."}, nil
	}
	return end.read(r.Event), nil
}

// grant lays what is bound over the defaults of a plugin's options.
func (h *Handler) grant(place binding.Place) *binding.Grant {
	key := h.Binding("hooks", h.Plugin)
	bound, env := place.Bindings[key], map[string]string{}
	for name, value := range h.Options {
		_, given := bound.Env[strings.ToUpper(name)]
		if binding.IsName(name) && !given && !slices.Contains(bound.Secrets, strings.ToUpper(name)) {
			env[name] = value
		}
	}
	maps.Copy(env, bound.Env)
	bound.Env = env
	place.Bindings = map[string]binding.Binding{key: bound}
	return place.Grant(h.Origin, "hooks", h.Plugin)
}

// Answers reads the result of a Round's call, however that ended.
func Answers(call session.Call) (answers []Answer) {
	if json.Unmarshal([]byte(call.Result.Text), &answers) == nil && !call.Unseen {
		return answers
	}
	why := "it did not run. " + strings.TrimPrefix(call.Result.Text, "Not run: ")
	if call.Unseen {
		why = "it was cut off, and has not been run again."
	}
	var order Order
	_ = json.Unmarshal(call.Input, &order) // Wilco wrote it
	answers = nil
	for _, ref := range order.Hooks {
		answers = append(answers, Answer{Ref: ref, Failure: clip.Chars(why, maxFailureChars), CutOff: call.Unseen})
	}
	return answers
}
