package bot

import (
	"slices"
	"strings"

	"github.com/wilco/wilco/dispatcher/wire"
)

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
