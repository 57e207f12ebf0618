package dap

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/clip"
)

// Name is the tool's.
const Name = "dap"

const (
	usualTimeout   = 30_000
	maxTimeout     = 600_000
	maxBreakpoints = 100
	maxInput       = 100_000
	maxFrames      = 100_000
)

// Spec describes the tool to a model.
func Spec() model.Tool {
	return model.Tool{
		Name: Name,
		Description: "Runs one program under a debugger: Delve for Go, or an adapter that is configured. " +
			"launch, continue and the steps run it until it stops, ends or its timeout passes, which pauses it; they give its place and new output. " +
			"It never runs between calls, other commands cannot reach its ports, and the session ends with your turn. " +
			"variables lists a frame's scopes, or what is in a reference; references last until it next runs. " +
			"In Go, evaluate calls a function only as `call f(x)`. clear with no breakpoints clears all.",
		Schema: json.RawMessage(`{"type":"object","properties":{` +
			`"action":{"type":"string","enum":["launch","break","clear","continue","step_over","step_in","step_out","pause","threads","stack","variables","evaluate","output","stop"]},` +
			`"program":{"type":"string","description":"A package's folder or a file, relative to the workspace"},` +
			`"mode":{"type":"string","enum":["source","test","binary"],"description":"For Go; pick tests with args such as -test.run=X"},` +
			`"args":{"type":"array","items":{"type":"string"}},"adapter":{"type":"string"},` +
			`"breakpoints":{"type":"array","description":"For launch, break and clear","items":{"type":"object","properties":{"file":{"type":"string"},"line":{"type":"integer"},"condition":{"type":"string"}},"required":["file","line"]}},` +
			`"expression":{"type":"string"},"thread":{"type":"integer"},"frame":{"type":"integer","description":"0 is the innermost"},` +
			`"reference":{"type":"integer"},"start":{"type":"integer","description":"How many of a list to skip"},` +
			`"timeout":{"type":"integer","description":"Milliseconds; default 30000"}},"required":["action"]}`),
	}
}

// Setting is what a call needs of its session.
type Setting struct {
	Pool *resident.Pool
	// Key is that of the one debug session which the caller may have.
	Key       resident.Key
	Adapters  []Adapter
	AllowHost func(host string, port int) bool
	// Tend runs for as long as a session's site lasts, and may end it.
	Tend func(*resident.Site)
}

type breakpoint struct {
	File      string `json:"file"`
	Line      int    `json:"line"`
	Condition string `json:"condition"`
}

type input struct {
	Action      string       `json:"action"`
	Program     string       `json:"program"`
	Mode        string       `json:"mode"`
	Args        []string     `json:"args"`
	Adapter     string       `json:"adapter"`
	Breakpoints []breakpoint `json:"breakpoints"`
	Expression  string       `json:"expression"`
	Thread      int          `json:"thread"`
	Frame       int          `json:"frame"`
	Reference   int          `json:"reference"`
	Start       int          `json:"start"`
	Timeout     int          `json:"timeout"`
}

// resumes gives the protocol's request for each action that lets the program run on.
var resumes = map[string]string{"continue": "continue", "step_over": "next", "step_in": "stepIn", "step_out": "stepOut"}

var (
	controls = []string{"break", "clear", "stop"}
	looks    = []string{"pause", "threads", "stack", "variables", "evaluate", "output"}
)

func (in input) timeout() time.Duration {
	return time.Duration(cmp.Or(in.Timeout, usualTimeout)) * time.Millisecond
}

func (in input) check() error {
	actions := slices.Concat([]string{"launch"}, slices.Sorted(maps.Keys(resumes)), controls, looks)
	launches := in.Action == "launch"
	switch {
	case !slices.Contains(actions, in.Action):
		return fmt.Errorf("action must be one of %s", strings.Join(actions, ", "))
	case launches && !filepath.IsLocal(in.Program):
		return errors.New(`launch needs a program, as a path relative to the workspace root such as "." or "cmd/server"`)
	case !slices.Contains([]string{fromSource, asTest, asBinary}, in.Mode):
		return errors.New("mode must be source, test or binary")
	case !launches && len(in.Args) > 0:
		return errors.New("args is only for launch")
	case strings.ContainsRune(in.Program+strings.Join(in.Args, ""), 0):
		return errors.New("a program's arguments cannot hold a NUL byte")
	case (in.Action == "evaluate") != (strings.TrimSpace(in.Expression) != ""):
		return errors.New("evaluate needs an expression, and no other action takes one")
	case in.Action == "break" && len(in.Breakpoints) == 0:
		return errors.New("break needs breakpoints")
	case len(in.Breakpoints) > 0 && !launches && in.Action != "break" && in.Action != "clear":
		return errors.New("breakpoints is only for launch, break and clear")
	case len(in.Breakpoints) > maxBreakpoints:
		return fmt.Errorf("breakpoints takes at most %d", maxBreakpoints)
	case slices.ContainsFunc(in.Breakpoints, func(b breakpoint) bool { return b.File == "" || b.Line < 1 }):
		return errors.New("each breakpoint needs a file, and a line from 1")
	case min(in.Thread, in.Frame, in.Reference, in.Start) < 0 || max(in.Frame, in.Start) > maxFrames:
		return fmt.Errorf("thread and reference cannot be negative, and frame and start are from 0 to %d", maxFrames)
	case in.Timeout < 0 || in.Timeout > maxTimeout:
		return fmt.Errorf("timeout must be from 1 to %d milliseconds", maxTimeout)
	}
	return nil
}

// Call is a use of the tool.
type Call interface {
	tools.Action
	// Debugging says what the gate is to judge.
	Debugging() *gate.Debugging
}

type call struct {
	input
	Setting
	adapter Adapter
	command string
	// judged is the session that the gate's decision is about. It is nil for a launch, or if there is none.
	judged *session
}

// Parse validates a call.
func Parse(raw json.RawMessage, setting Setting) (Call, error) {
	if len(raw) > maxInput {
		return nil, fmt.Errorf("the input of dap is over %d bytes", maxInput)
	}
	in, err := tools.Decode[input](Spec(), raw)
	if err != nil {
		return nil, err
	}
	in.Mode = cmp.Or(in.Mode, fromSource)
	if err := in.check(); err != nil {
		return nil, fmt.Errorf("invalid input for %s: %w", Name, err)
	}
	c := &call{input: in, Setting: setting}
	if in.Action == "launch" {
		if c.adapter, err = pick(setting.Adapters, in); err != nil {
			return nil, err
		}
		c.command = commandLine(slices.Concat(c.adapter.Runs, []string{c.programWord()}, in.Args)...)
	} else if s, done, err := c.use(context.Background(), nil); err == nil {
		c.judged, c.adapter, c.command = s, s.adapter, s.command
		done()
	}
	return c, nil
}

// programWord is the program as it is usually typed.
func (c *call) programWord() string {
	name := path.Clean(c.Program)
	isFileToRead := len(c.adapter.Runs) > 0 && (!c.adapter.isDelve || path.Ext(name) == ".go")
	if name == "." || isFileToRead && name[0] != '-' {
		return name
	}
	return "./" + name
}

func (c *call) use(ctx context.Context, start func(context.Context, *resident.Site) (*session, error)) (*session, func(), error) {
	return resident.Use(ctx, c.Pool, resident.Kind[*session]{Key: c.Key, Idle: idle, Start: start})
}

// code lists what the model wrote that the adapter may run.
func (c *call) code() []string {
	expressions := []string{c.Expression}
	for _, b := range c.Breakpoints {
		expressions = append(expressions, b.Condition)
	}
	return slices.DeleteFunc(expressions, func(e string) bool { return !c.adapter.mayRunCode(e) })
}

func (c *call) Debugging() *gate.Debugging {
	d := &gate.Debugging{Does: gate.Looks}
	switch {
	case c.Action == "launch":
		d.Does, d.Command, d.Adapter = gate.Resumes, c.command, commandLine(c.adapter.Command...)
	case c.judged == nil: // it can only say so
		return d
	case resumes[c.Action] != "", c.Action == "variables" && !c.adapter.isDelve: // showing a value may call its methods
		d.Does = gate.Resumes
	case slices.Contains(controls, c.Action):
		d.Does = gate.Controls
	}
	if len(c.code()) > 0 {
		d.Does = gate.Injects
	}
	return d
}

func (c *call) Title() string {
	text := "Debugger: " + c.Action + " " + c.Expression
	if c.Action == "launch" {
		text = "Debug " + c.command
	}
	return clip.Line(text, 120)
}

func (c *call) Preview(env *tools.Env) (tools.Preview, error) {
	body := "# Under the debugger " + c.adapter.Name + "\n" + c.command
	if c.Action == "launch" {
		if err := c.checkProgram(env); err != nil {
			return tools.Preview{}, err
		}
	} else {
		body += "\n# Now: " + c.Action
	}
	if code := c.code(); len(code) > 0 {
		body += "\n# Runs this code inside the program:\n" + strings.Join(code, "\n")
	}
	return tools.Preview{Body: body, Language: "bash"}, nil
}

// checkProgram refuses a link, since the rules and the card have seen another name.
func (c *call) checkProgram(env *tools.Env) error {
	rel, err := env.Inside(c.Program)
	if err == nil && rel != path.Clean(c.Program) {
		err = fmt.Errorf("%s is a link; launch %s itself", c.Program, rel)
	}
	return err
}
