package bot

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
)

// maxTodos keeps a progress view within one message on every platform.
const maxTodos = 10

// ViewOf says how a post looks. A turn's elapsed time runs up to the post's At.
func ViewOf(post wire.Post) View {
	var v View
	switch {
	case post.Echo != nil:
		v.add(Small, who(post.Echo.From))
		v.add(Plain, post.Echo.Text)
	case post.Answer != nil:
		v.add(Markdown, post.Answer.Markdown)
	case post.Notice != nil:
		v.say(post.Notice.Text, post.Notice.Problem)
		v.code(Visible(post.Notice.Patch), "diff")
		v.Ping, v.File = post.Notice.Ping, post.Notice.File
	case post.Private != nil:
		v.say(post.Private.Text, post.Private.Problem)
		if post.Private.Help {
			v.help(post.Thread.Platform, post.Private.Off)
		}
	case post.Output != nil:
		v.output(post.Output)
	case post.File != nil:
		v.File = post.File
	case post.Progress != nil:
		v.progress(post.Progress, post.At)
	case post.Card != nil:
		v.card(post.Card)
	case post.Question != nil:
		v.question(post.Question)
	case post.Plan != nil:
		v.plan(post.Plan)
	case post.Workflow != nil:
		v.workflow(post.Workflow)
	case post.Open != nil && post.Open.Trigger != nil:
		v.add(Small, visibleLine(post.Open.Trigger.Source))
		v.add(Plain, Visible(post.Open.Trigger.Title))
	case post.Open != nil:
		v.add(Small, who(post.Open.From)+" asked")
		v.quote(*post.Open)
	}
	return v
}

// add appends a block, unless it would be blank: platforms refuse those.
func (v *View) add(kind BlockKind, text string) {
	if strings.TrimSpace(text) != "" {
		v.Blocks = append(v.Blocks, Block{Kind: kind, Text: text})
	}
}

func (v *View) code(text, language string) {
	if text != "" {
		v.Blocks = append(v.Blocks, Block{Kind: Code, Text: text, Language: language})
	}
}

func (v *View) say(text string, problem bool) {
	if problem && text != "" {
		text = "⚠ " + text
	}
	v.add(Plain, text)
}

// quote shows what a request said.
func (v *View) quote(request wire.Request) {
	if c := request.Command; c != nil {
		v.code(Visible(strings.TrimSpace(string(c.Name)+" "+c.Args)), "")
		return
	}
	v.add(Plain, request.Text)
}

func (v *View) help(platform wire.Platform, off []wire.CommandName) {
	prefix, intro := Slash+" ", "Ask for anything with "+Slash+" TEXT, a mention or a direct message, then reply in the thread."
	if platform == wire.Web {
		prefix, intro = "/", "Type what you want done, or use a command."
	}
	var lines []string
	for _, c := range Commands {
		if !slices.Contains(off, c.Name) {
			lines = append(lines, strings.TrimSpace(prefix+string(c.Name)+" "+c.Args)+" — "+c.Summary)
		}
	}
	v.add(Plain, intro)
	v.add(Plain, strings.Join(lines, "\n"))
	if platform != wire.Web {
		v.add(Small, "In a thread, put the command after a mention: @wilco /mode plan")
	}
}

func (v *View) output(o *wire.Output) {
	v.add(Small, "$ "+Visible(oneLine(o.Command, 200)))
	if strings.TrimSpace(o.Text) == "" {
		v.add(Small, "No output.")
	} else {
		v.code(strings.TrimRight(o.Text, "\r\n"), "")
	}
	if o.Failed {
		v.say("The command failed.", true)
	}
	if v.File = o.Whole; o.Whole != nil {
		v.add(Small, "Clipped here. The file has all of it.")
	}
}

var phaseNames = map[wire.Phase]string{
	wire.Working: "Working", wire.Waiting: "Waiting",
	wire.Done: "Done in", wire.Stopped: "Stopped after", wire.Failed: "Failed after",
}

func (v *View) progress(p *wire.Progress, now time.Time) {
	if p.Phase.Ended() {
		v.add(Small, summary(p, now))
		return
	}
	line := phaseNames[p.Phase]
	if p.Phase == wire.Working { // nothing would keep a waiting turn's clock going
		line += " · " + duration(now.Sub(p.Started))
	}
	if step := oneLine(p.Step, 200); strings.HasPrefix(step, line) {
		line = step
	} else if step != "" {
		line += " · " + step
	}
	v.add(Plain, line)
	v.add(Plain, taskList(p.Todos))
	v.Buttons = []Button{{Label: "Stop", Press: wire.Press{Action: wire.StopTurn, Target: p.ID}}}
}

// outcome says how and when a turn ended.
func outcome(p *wire.Progress, now time.Time) string {
	return phaseNames[p.Phase] + " " + duration(now.Sub(p.Started))
}

func summary(p *wire.Progress, now time.Time) string {
	parts := []string{outcome(p, now)}
	if p.Model != "" {
		parts = append(parts, oneLine(p.Model, 100))
	}
	if p.Steps > 0 {
		parts = append(parts, count(int64(p.Steps), "step"))
	}
	if p.Tokens > 0 {
		parts = append(parts, count(p.Tokens, "token"))
	}
	switch cost := p.CostUSD; {
	case cost == nil || p.Model == "":
	case *cost > 0 && *cost < 0.01:
		parts = append(parts, "under $0.01")
	default:
		parts = append(parts, fmt.Sprintf("$%.2f", *cost))
	}
	return strings.Join(parts, " · ")
}

func taskList(todos []wire.Todo) string {
	next := slices.IndexFunc(todos, func(t wire.Todo) bool { return t.Status != "completed" })
	return checklist(len(todos), next, maxTodos, func(i int) string {
		mark := "○ "
		switch todos[i].Status {
		case "completed":
			mark = "✓ "
		case "in_progress":
			mark = "▸ "
		}
		return mark + oneLine(todos[i].Text, 80)
	})
}
