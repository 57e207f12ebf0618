package tools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

const defaultWaitMS = 30_000

// TaskOutput reads a task's result, or its output so far.
type TaskOutput struct {
	Task string
	Wait time.Duration // for it to end
}

// TaskStop stops a task and everything under it.
type TaskStop struct{ Task string }

// SendMessage steers or resumes a task, or with no Task reports to the parent.
type SendMessage struct {
	Task, Text string
	Background bool // do not wait for a task that it resumes
}

// AskMaster ends a child's work with a question for its parent.
type AskMaster struct{ Question string }

// Title names the task.
func (t *TaskOutput) Title() string { return "TaskOutput " + oneLine(t.Task) }

// Title names the task.
func (t *TaskStop) Title() string { return "TaskStop " + oneLine(t.Task) }

// Title names the receiver.
func (s *SendMessage) Title() string { return "SendMessage " + oneLine(cmp.Or(s.Task, "main")) }

// Title shows the question.
func (a *AskMaster) Title() string { return "ask_master " + oneLine(a.Question) }

// Canonical has none of pi's keys.
func (a *AskMaster) Canonical() json.RawMessage { return InputOf("question", a.Question) }

// taskWord is a task's number or name, which models write with and without quotes.
type taskWord string

func (w *taskWord) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*w = taskWord(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(w))
}

func (w taskWord) required(key string) (string, error) {
	word := strings.TrimSpace(string(w))
	if word == "" {
		return "", fmt.Errorf("%s is required: a task's number or name", key)
	}
	return word, nil
}

func isParent(word string) bool {
	return strings.EqualFold(word, "main") || strings.EqualFold(word, "parent")
}

type taskOutputInput struct {
	Task    taskWord `json:"task_id"`
	Block   *bool    `json:"block"`
	Timeout int64    `json:"timeout"`
	remark
}

func (in *taskOutputInput) check() (Call, error) {
	task, err := in.Task.required("task_id")
	if in.Timeout < 0 || in.Timeout > maxTimeoutMS {
		err = fmt.Errorf("timeout must be from 1 to %d milliseconds", maxTimeoutMS)
	}
	call := &TaskOutput{Task: task}
	if in.Block == nil || *in.Block {
		call.Wait = time.Duration(cmp.Or(in.Timeout, defaultWaitMS)) * time.Millisecond
	}
	return call, err
}

type taskStopInput struct {
	Task taskWord `json:"task_id"`
	remark
}

func (in *taskStopInput) check() (Call, error) {
	task, err := in.Task.required("task_id")
	return &TaskStop{task}, err
}

type messageInput struct {
	To         taskWord `json:"to"`
	Message    string   `json:"message"`
	Background bool     `json:"run_in_background"`
	Summary    string   `json:"summary"` // other agents' key
	remark
}

func (in *messageInput) check() (Call, error) {
	task, err := in.To.required("to")
	if isParent(task) {
		task = ""
	}
	return &SendMessage{Task: task, Text: in.Message, Background: in.Background}, errors.Join(err, checkText("message", in.Message, 1, maxPromptChars))
}

type askMasterInput struct {
	Question string `json:"question"`
	Message  string `json:"message"` // pi's keys
	Context  string `json:"context"`
	remark
}

func (in *askMasterInput) check() (Call, error) {
	question := cmp.Or(in.Question, in.Message)
	return &AskMaster{strings.TrimSpace(question + "\n\n" + in.Context)}, checkText("question", question, 1, maxResultBytes)
}

// orchestration is the tools that act on a session's tree and its plan.
var orchestration = []tool{{
	name: "Agent",
	description: "Hand work to another agent, with its own context; you get its final answer. A reminder lists agents and models. " +
		"Calls in one reply run side by side. tasks (a batch) and chain (each gets the last result) take lists of objects with these same keys.",
	schema: `{"type":"object","properties":{"subagent_type":{"type":"string"},"description":{"type":"string"},"prompt":{"type":"string"},` +
		`"name":{"type":"string"},"model":{"type":"string"},"thinking":{"type":"string"},` +
		`"context":{"type":"string","enum":["isolated","selected","fork"],"description":"Sees only prompt (default), also what was said, or everything"},` +
		`"isolation":{"type":"string","enum":["worktree","remote"],"description":"Own copy of your files, or own new checkout"},` +
		`"run_in_background":{"type":"boolean","description":"You are told when it ends"},` +
		`"timeout":{"type":"integer","description":"Milliseconds"},"max_turns":{"type":"integer"},"max_context":{"type":"integer"},` +
		`"tasks":{"type":"array","items":{"type":"object"}},"chain":{"type":"array","items":{"type":"object"}}}}`,
	newInput: func() input { return new(delegateInput) },
}, {
	name:        "TaskOutput",
	deferred:    true,
	description: "Read a background task's result, or its output so far. You are told when a task ends, so do not poll.",
	schema: `{"type":"object","properties":{"task_id":{"type":"string"},"block":{"type":"boolean","description":"Wait for it to end; default true"},` +
		`"timeout":{"type":"integer","description":"Milliseconds to wait; default 30000"}},"required":["task_id"]}`,
	newInput: func() input { return new(taskOutputInput) },
}, {
	name:        "TaskStop",
	deferred:    true,
	description: "Stop a background agent or command, and all that it started.",
	schema:      `{"type":"object","properties":{"task_id":{"type":"string"}},"required":["task_id"]}`,
	newInput:    func() input { return new(taskStopInput) },
}, {
	name:     "SendMessage",
	deferred: true,
	description: "Steer an agent that you started, or resume one that has ended and wait for its answer. " +
		`With to "main", report to the agent that started you and go on.`,
	schema: `{"type":"object","properties":{"to":{"type":"string","description":"A task's number or name, or main"},"message":{"type":"string"},` +
		`"run_in_background":{"type":"boolean","description":"Resume it without waiting"}},"required":["to","message"]}`,
	newInput: func() input { return new(messageInput) },
}, {
	name: "ask_master",
	description: "End your work with a question for the agent that started you, which may then resume you. " +
		"Only for a decision that you cannot make: give the options and your advice.",
	schema:   `{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}`,
	newInput: func() input { return new(askMasterInput) },
}}
