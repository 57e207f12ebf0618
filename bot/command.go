package bot

import (
	"slices"
	"strings"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/internal/spelling"
)

// Slash is Wilco's slash command.
const Slash = "/wilco"

// anyWords marks a command that takes the rest of the text, whatever it is.
const anyWords = -1

// CommandInfo describes one chat command.
type CommandInfo struct {
	Name    wire.CommandName
	Args    string // as help shows them
	Summary string
	// words is the most words that may follow the bare name. Any more make the
	// text a sentence that happens to start with it.
	words int
}

// Commands is the one table behind parsing and help.
var Commands = []CommandInfo{
	{wire.Run, "COMMAND", "Run a shell command through the gate, with no model", anyWords},
	{wire.Status, "", "Show what Wilco is doing, with its mode and model", 0},
	{wire.Stop, "", "Stop the work in this thread", 0},
	{wire.Mode, "[MODE]", "Show or set the mode: plan, manual, code-only or auto", 1},
	{wire.Model, "[PROVIDER/ID]", "Show or set the model", 1},
	{wire.Agent, "[NAME]", "Pick an agent for this thread; also list, cycle or off", 1},
	{wire.PlanCommand, "[WHAT|run|status|off]", "Research without changing anything, and propose a plan", anyWords},
	{wire.Sub, "run|runs|peek|abort|…", "Run and manage subagents; alone, it lists its commands", anyWords},
	{wire.Schedule, "add|list|remove", "Run a prompt later or regularly in this channel", anyWords},
	{wire.Browser, "launch|attach|off|status|forget", "Give this thread a browser; forget deletes your saved sign-ins", anyWords},
	{wire.Context, "", "Show what each part of the model's context costs", 0},
	{wire.Compact, "[WHAT TO KEEP]", "Replace the older part of this thread's context with a summary", anyWords},
	{wire.Diff, "", "Show this thread's changes to files", 0},
	{wire.Undo, "", "Revert the last turn's changes to files", 0},
	{wire.Workflows, "[run NAME|stop|resume]", "List, run, stop or resume workflows", anyWords},
	{wire.Memory, "[add TEXT|forget NUMBER]", "List, add or delete the notes kept for this channel and for you", anyWords},
	{wire.Usage, "[all]", "Show tokens, cost and budgets; all is for admins", 1},
	{wire.Console, "", "Send you a private link to the console: approvals, threads, audit and usage", 0},
	{wire.Why, "COMMAND", "Explain what the gate would do with a shell command", anyWords},
	{wire.Grants, "", "List what is allowed for the rest of this thread", 0},
	{wire.Revoke, "NUMBER", "Take a grant back, or all of them", 1},
	{wire.Extensions, "[on|off NAME]", "List the extensions; switching one is for admins", 2},
	{wire.Catalog, "[WORD]", "List the skills, extension commands and all else that loaded; run one by its name", 1},
	{wire.Reload, "", "Read the catalog's folders and repositories again, everywhere (admins)", 0},
	{wire.Trust, "", "Use the repository's own agents, skills, hooks and allow rules (admins)", 1},
	{wire.Untrust, "", "Stop trusting the repository (admins)", 1},
	{wire.Pause, "", "Halt all side effects, everywhere (admins)", 0},
	{wire.Resume, "", "End the pause (admins)", 0},
	{wire.Claim, "CODE", "Become the first admin, with the code that Wilco printed", 1},
	{wire.Help, "", "Show this list", 0},
}

// CommandNames lists the names that nothing else may take.
func CommandNames() (names []string) {
	for _, c := range Commands {
		names = append(names, string(c.Name))
	}
	return names
}

// ParseCommand reads what a person typed after the slash command (slash is
// true), or else after a mention or in a chat box. It returns the command, or
// nil and the text of an ordinary message.
//
// "/name" is always a command. After the slash command a bare name is one when
// what follows fits it; elsewhere, only help, status or stop, standing alone.
func ParseCommand(text string, slash bool) (command *wire.Command, message string) {
	text = strings.TrimSpace(text)
	word, rest := clip.FirstWord(text)
	if strings.EqualFold(word, Slash) {
		text, slash = rest, true
		word, rest = clip.FirstWord(text)
	}
	if text == "" {
		return &wire.Command{Name: wire.Help}, ""
	}
	name, explicit := strings.CutPrefix(strings.ToLower(word), "/")
	i := slices.IndexFunc(Commands, func(c CommandInfo) bool { return string(c.Name) == name })
	if i < 0 || !explicit && !Commands[i].fits(rest, slash) {
		return nil, text
	}
	return &wire.Command{Name: Commands[i].Name, Args: unquote(rest)}, ""
}

// misspelt gives the command that a short message was meant to be, as /mdoe for /mode.
func misspelt(message string) wire.CommandName {
	word, rest := clip.FirstWord(message)
	name, explicit := strings.CutPrefix(word, "/")
	if !explicit || len(name) < 4 || len(name) > 20 || strings.Contains(name, "/") || len(strings.Fields(rest)) > 1 {
		return ""
	}
	names := make([]string, len(Commands))
	for i, c := range Commands {
		names[i] = string(c.Name)
	}
	if nearest, edits := spelling.Nearest(name, names); edits == 1 {
		return wire.CommandName(nearest)
	}
	return ""
}

// asksWhy matches the words that make "why" the start of a question.
var asksWhy = lazyre.New(`^((is|are|was|were|do|does|did|has|have|had|ca|can|could|wo|will|would|should|might|must|may)(n['’]?t)?|am|cannot|not|no|so|on|the|an?|th(is|at|ese|ose)|my|our|it|i|we|you|they)$`)

// aboutNotes tells the memory command from "memory leak in the API".
var aboutNotes = lazyre.New(`(?i)^(list$|$|(add|forget|delete|remove)\b)`)

var aboutBrowser = lazyre.New(`(?i)^(|launch|off|status|forget|attach(\s+\S+)?)$`)

func (c CommandInfo) fits(args string, slash bool) bool {
	if !slash { // where "resume" more likely means "carry on"
		return args == "" && slices.Contains([]wire.CommandName{wire.Help, wire.Status, wire.Stop}, c.Name)
	}
	if next, _ := clip.FirstWord(strings.ToLower(args)); c.Name == wire.Why && asksWhy.MatchString(next) {
		return false
	} else if c.Name == wire.Schedule { // anything else asks for one in plain words
		return slices.Contains([]string{"", "add", "list", "remove", "delete"}, next)
	}
	if next, _ := clip.FirstWord(strings.ToLower(args)); c.Name == wire.Extensions && !slices.Contains([]string{"", "list", "on", "off"}, next) {
		return false
	}
	if c.Name == wire.Browser { // not "browser tests are failing"
		return aboutBrowser.MatchString(args)
	}
	if c.Name == wire.Memory {
		return aboutNotes.MatchString(args)
	}
	return c.words == anyWords || len(strings.Fields(args)) <= c.words
}

// modes complete the mode command. The gate takes other spellings too.
var modes = []string{"plan", "manual", "code-only", "auto"}

// Complete offers the commands that what follows the slash command could become.
// The text itself comes first, so that accepting the default changes nothing.
func Complete(typed string) []string {
	var offers []string
	if strings.TrimSpace(typed) != "" {
		offers = append(offers, typed)
	}
	start := strings.ToLower(strings.TrimSpace(typed))
	offer := func(text string) {
		if text != start && strings.HasPrefix(text, start) {
			offers = append(offers, text)
		}
	}
	for _, c := range Commands {
		if offer(string(c.Name)); c.Name == wire.Mode && start != "" {
			for _, mode := range modes {
				offer(string(c.Name) + " " + mode)
			}
		}
	}
	return offers
}

// shells are the only words dropped from a fence's first line. Slack has no
// language tags, so any other word there is the start of the command.
var shells = []string{"bash", "sh", "shell", "zsh", "console"}

// unquote strips one code span or fence that encloses the whole text.
func unquote(text string) string {
	ticks := text[:len(text)-len(strings.TrimLeft(text, "`"))]
	inner, closed := strings.CutSuffix(text[len(ticks):], ticks)
	if ticks == "" || !closed || strings.Contains(inner, ticks) {
		return text
	}
	if len(ticks) >= 3 {
		tag, body, _ := strings.Cut(inner, "\n")
		if strings.TrimSpace(body) != "" && slices.Contains(shells, strings.TrimSpace(tag)) {
			inner = body
		}
	}
	return strings.TrimSpace(inner)
}
