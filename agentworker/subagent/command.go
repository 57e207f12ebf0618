// Package subagent reads what people type to run and manage subagents, and puts
// tasks into words for people and for models.
package subagent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
)

// Verb is what a command does.
type Verb string

// The verbs.
const (
	Run      Verb = "run"
	Batch    Verb = "batch"
	Chain    Verb = "chain"
	Continue Verb = "continue"
	Runs     Verb = "runs"
	History  Verb = "history"
	Status   Verb = "status"
	Peek     Verb = "peek"
	Open     Verb = "open"
	Abort    Verb = "abort"
	Remove   Verb = "remove"
	Clear    Verb = "clear"
	// Dismiss aborts the runs that are live and removes the others.
	Dismiss Verb = "<<"
)

// Usage lists the commands.
const Usage = `/wilco sub run [AGENT] TASK
/wilco sub batch --agent AGENT --task TASK --agent AGENT --task TASK …  (or a line each: AGENT TASK)
/wilco sub chain …  (likewise; each gets the last one's result)
/wilco sub continue ID MESSAGE
/wilco sub runs | history | status [ID] | peek [ID] | open [ID]
/wilco sub abort [IDS|all] | remove [IDS|all] | clear [all]
Before a task: --main (sees what was said), --fork (sees everything), --worktree, --remote, --private, --model MODEL`

// Command is a request about subagents.
type Command struct {
	Verb    Verb
	Work    tools.Delegate // to start
	Private bool
	Text    string   // for Continue
	Runs    []string // numbers or names; none means the latest
	All     bool
}

// Thread is what reading a command depends on.
type Thread struct {
	IsAgent      func(name string) bool
	IsRun        func(id string) bool
	DefaultAgent string
	Symbols      map[string]string
}

// Parse reads the text after "sub".
func (t Thread) Parse(text string) (Command, error) {
	word, rest := clip.FirstWord(text)
	c := Command{Verb: Verb(strings.ToLower(word))}
	if c.Verb == "rm" {
		c.Verb = Remove
	}
	switch c.Verb {
	case Run:
		return t.run(c, tools.Brief{}, rest)
	case Batch, Chain:
		return t.several(c, rest)
	case Continue:
		id, message := clip.FirstWord(rest)
		if c.Runs, c.Text = []string{id}, afterDashes(message); c.Text == "" {
			return c, errors.New("say which run and what to tell it, as in: /wilco sub continue 2 also update the docs")
		}
		return c, nil
	case Runs, History, Status, Peek, Open, Abort, Remove, Clear:
		return c.of(rest), nil
	}
	return c, errors.New("these are the subagent commands:\n" + Usage)
}

func (c Command) of(runs string) Command {
	c.Runs = strings.Fields(strings.ReplaceAll(runs, ",", " "))
	if len(c.Runs) == 1 && strings.EqualFold(c.Runs[0], "all") {
		c.Runs, c.All = nil, true
	}
	return c
}

// run reads [AGENT] [OPTIONS] [--] TASK, with the options on either side of the agent.
func (t Thread) run(c Command, brief tools.Brief, text string) (_ Command, err error) {
	if text, err = c.options(&brief, text); err != nil {
		return c, err
	}
	// A word before a lone -- is meant as an agent, so a wrong one is an error.
	word, rest := clip.FirstWord(text)
	next, _ := clip.FirstWord(rest)
	if name := strings.TrimSuffix(word, ":"); brief.Agent == "" && !isDashes(word) && (t.IsAgent(name) || isDashes(next) && next == "--") {
		brief.Agent = name
		if text, err = c.options(&brief, rest); err != nil {
			return c, err
		}
	}
	brief.Agent, brief.Prompt = cmp.Or(brief.Agent, t.DefaultAgent), afterDashes(text)
	if brief.Prompt == "" {
		return c, errors.New("say what the agent is to do, as in: /wilco sub run explore find the retry logic")
	}
	c.Work.Briefs = append(c.Work.Briefs, brief)
	return c, c.Work.Check()
}

// option matches --name as typed, and as a phone's keyboard rewrites it.
var option = lazyre.New(`^(?:--|—|–)([a-zA-Z]+)$`)

// options takes the leading options off the text.
func (c *Command) options(brief *tools.Brief, text string) (string, error) {
	for {
		word, rest := clip.FirstWord(text)
		match := option.FindStringSubmatch(word)
		if match == nil {
			return text, nil
		}
		switch name := strings.ToLower(match[1]); name {
		case "main":
			brief.Context = "selected"
		case "isolated", "fork":
			brief.Context = name
		case "worktree", "remote":
			brief.Isolation = name
		case "private":
			c.Private = true
		case "model":
			brief.Model, rest = clip.FirstWord(rest)
		case "agent":
			brief.Agent, rest = clip.FirstWord(rest)
		case "task":
			return unquote(rest), nil
		default:
			return "", fmt.Errorf("there is no option %.40s; put -- before a task that starts with one. The commands:\n%s", word, Usage)
		}
		text = rest
	}
}

var agentOption = lazyre.New(`(?i)(?:^|\s)(?:--|—|–)agent\s`)

// several reads options for all, then tasks: one for each --agent, or else for each line.
func (t Thread) several(c Command, text string) (_ Command, err error) {
	c.Work.Chain = c.Verb == Chain
	var shared tools.Brief
	var items []string
	if starts := agentOption.FindAllStringIndex(text, tools.MaxBatch+1); starts != nil {
		for i, start := range starts {
			end := len(text)
			if i+1 < len(starts) {
				end = starts[i+1][0]
			}
			items = append(items, text[start[0]:end])
		}
		if text, err = c.options(&shared, text[:starts[0][0]]); err == nil && strings.TrimSpace(text) != "" {
			err = fmt.Errorf("%.40q comes before the first --agent, so it belongs to no task", text)
		}
	} else if text, err = c.options(&shared, text); err == nil {
		items = slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	}
	if err == nil && len(items) == 0 {
		err = errors.New("give the tasks:\n" + Usage)
	}
	for i := 0; i < len(items) && err == nil; i++ {
		c, err = t.run(c, shared, items[i])
	}
	return c, err
}

func isDashes(word string) bool { return word == "--" || word == "—" || word == "–" }

func afterDashes(text string) string {
	if word, rest := clip.FirstWord(text); isDashes(word) {
		return rest
	}
	return strings.TrimSpace(text)
}

var quoted = lazyre.New(`(?s)^["“]([^"“”]*)["”]$|^['‘]([^'‘’]*)['’]$`)

func unquote(text string) string { return quoted.ReplaceAllString(text, "$1$2") }
