// Package tools holds the agent's built-in tools. None of them asks for
// permission: the caller gates every call before it runs.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/plainjson"
	"github.com/wilco/wilco/internal/redact"
)

// Call is a valid use of a tool: an Action, a *TodoWrite, a *ToolSearch or
// an *AskUserQuestion.
type Call interface {
	// Title is one line, such as "Edit src/a.go".
	Title() string
}

// Action is a call that runs against a workspace. Those that only read may run
// concurrently.
type Action interface {
	Call
	// Preview changes nothing. It fails if the call cannot succeed.
	Preview(env *Env) (Preview, error)
	// Run reports a failed call in the Result. Its error is a cancellation, a
	// NotStartedError, a LostError, sandbox.ErrLost or a failure of the blob
	// store, and comes with any output so far.
	Run(ctx context.Context, env *Env) (Result, error)
}

// Sandboxed is a call that may rely on the sandbox, as Bash does.
type Sandboxed interface {
	StartsProcess() bool
}

// Respelled is a call whose input can say the same thing in several ways.
type Respelled interface {
	// Canonical is the one way, which is all that a guard then has to know.
	Canonical() json.RawMessage
}

// Preview is exactly what an approver sees.
type Preview struct {
	Body     string
	Language string // bash, diff or json
	// Depends sums up what else an approval rests on. If it changes, the call asks again.
	Depends string
}

// Result is what came of an action.
type Result struct {
	Text    string // valid UTF-8
	IsError bool
	Images  []model.Image
	Whole   *wire.File // all of a clipped output
	Share   *wire.File // to be posted in the thread
}

// Env is what an action works with. Its functions are called concurrently.
type Env struct {
	Dir     string // the workspace: absolute, with no symbolic links
	Session string
	Blobs   Blobs
	// Unreadable names the files and folders that Grep and Glob leave out. It
	// may be nil.
	Unreadable func(rel string) bool
	// Shell runs a command in the workspace root. It is given the script, the
	// time-out and the output; granting hosts is its own business.
	Shell func(context.Context, sandbox.Command) (sandbox.Exit, error)
	// Redact is applied to output before any of it is cut or stored. It may be nil.
	Redact *redact.Redactor
	// Watch gets a command's output as it comes, redacted. It may be nil.
	Watch io.Writer
	Web   *Web
	// MayFetch is asked about each redirect that leaves the approved host. If it
	// is nil, none is followed.
	MayFetch func(url string) error
}

// Blobs stores large outputs, images and shared files.
type Blobs interface {
	PutBlob(ctx context.Context, name string, r io.Reader) error
	// OpenBlob fails with fs.ErrNotExist for an unknown name.
	OpenBlob(ctx context.Context, name string) (io.ReadCloser, error)
}

// input is a tool's arguments as the model wrote them.
type input interface {
	check() (Call, error)
}

// remark holds keys that say why a call is made, and change nothing.
type remark struct {
	Description string `json:"description,omitempty"`
	Explanation string `json:"explanation,omitempty"`
}

var everyTool = slices.Concat(builtIn, loaders, structured)

// Parse validates a call. Its errors are written for the model.
func Parse(name string, input json.RawMessage) (Call, error) {
	i := slices.IndexFunc(everyTool, func(t tool) bool { return t.name == name })
	if i < 0 {
		var names []string
		for _, t := range builtIn {
			names = append(names, t.name)
		}
		return nil, fmt.Errorf("there is no tool %q; the tools are %s", oneLine(name), strings.Join(names, ", "))
	}
	call, err := everyTool[i].parse(input)
	if err != nil {
		return nil, fmt.Errorf("invalid input for %s: %w", name, err)
	}
	return call, nil
}

func (t tool) parse(raw json.RawMessage) (Call, error) {
	in := t.newInput()
	if err := decode(raw, &in, t.schema); err != nil {
		return nil, err
	}
	return in.check()
}

// InputOf is the input of a call that has one key.
func InputOf(key, value string) json.RawMessage {
	input, _ := json.Marshal(map[string]string{key: value}) // strings always encode
	return input
}

// conclude turns an action's own failure into a result for the model, and
// passes on the errors that are the caller's to handle.
func conclude(ctx context.Context, result Result, err error) (Result, error) {
	result.Text = validText(result.Text)
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case !errors.Is(err, errBlobStore) && !errors.Is(err, sandbox.ErrLost):
		result.Text, err = withNote(result.Text, validText(err.Error())), nil
	}
	result.IsError = true
	return result, err
}

// previewInput shows a call that is best described by its own arguments.
func previewInput(in input) (Preview, error) {
	body, err := plainjson.Indent(in)
	return Preview{Body: string(body), Language: "json"}, err
}
