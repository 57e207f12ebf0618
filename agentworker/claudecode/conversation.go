// Package claudecode lets the Claude Code CLI stand where a session's model does.
//
// The CLI holds the conversation and writes each model request, but has no tools
// of its own, no workspace and no key. Each Send lets one of its requests through
// to the provider and returns the reply, whose calls then take the path of any
// other. The CLI's requests for permission and for results wait until the next
// Send, which answers them from the log. So the CLI can be killed at any time:
// the next one is given the history.
package claudecode

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
)

const (
	// idle is short because each CLI takes much memory, and little time to start.
	idle = 5 * time.Minute
	// patience is how long the CLI has to come up with its next request.
	patience = 3 * time.Minute
)

// A mark stands for a prefix and the first messages of a history.
type mark [sha256.Size]byte

func markAfter[T model.Prefix | model.Message](before mark, next T) mark {
	data, _ := json.Marshal(next) // as the log does
	return sha256.Sum256(append(before[:], data...))
}

type conversation struct {
	program  Program
	prefix   model.Prefix
	pool     *resident.Pool
	key      resident.Key
	messages []model.Message
	marks    []mark // of each length of the history, from zero
}

// Begin starts nothing until Send, whose caller holds the key's workspace.
func (p Program) Begin(prefix model.Prefix, pool *resident.Pool, key resident.Key) model.Conversation {
	return &conversation{program: p, prefix: prefix, pool: pool, key: key, marks: []mark{markAfter(mark{}, prefix)}}
}

func (c *conversation) Add(m model.Message) {
	c.messages, c.marks = append(c.messages, m), append(c.marks, markAfter(c.latest(), m))
}

func (c *conversation) latest() mark { return c.marks[len(c.marks)-1] }

func (c *conversation) Send(ctx context.Context, onText func(string)) (model.Reply, error) {
	running, done, err := c.ready(ctx)
	if err != nil {
		return model.Reply{}, cmp.Or(ctx.Err(), err)
	}
	defer done()
	request := running.waiting
	reply, events, err := c.program.relay.Send(ctx, request.header, request.body, onText)
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Failure == model.StaleThinking {
		failure.Failure = model.Transient // the next CLI is given no thinking
		running.site.End()
	}
	if err != nil { // the request goes on waiting, so only Wilco ever retries
		return reply, err
	}
	reply.Message.Native = nil // it is bound to this CLI's requests
	for i, call := range reply.Message.Calls {
		reply.Message.Calls[i].Name = strings.TrimPrefix(call.Name, toolPrefix)
	}
	if reply.Stop != model.EndTurn && reply.Stop != model.ToolUse { // it would go on in a way of its own
		running.site.End()
		return reply, nil
	}
	request.answer <- events
	running.waiting, running.known = nil, markAfter(c.latest(), reply.Message)
	return reply, nil
}

// ready gives a CLI whose request for the whole history is waiting. One that has
// parted ways with the log is replaced, once.
func (c *conversation) ready(ctx context.Context) (*cli, func(), error) {
	for {
		isNew := false
		running, done, err := resident.Use(ctx, c.pool, resident.Kind[*cli]{Key: c.key, Idle: idle,
			Start: func(_ context.Context, site *resident.Site) (*cli, error) {
				isNew = true
				return c.program.start(site, c.prefix)
			},
		})
		if err != nil {
			return nil, nil, noRoom(err)
		}
		if err = c.bringLevel(ctx, running, isNew); err == nil {
			running.known = c.latest()
			return running, done, nil
		}
		running.site.End()
		if done(); errors.Is(err, sandbox.ErrLost) && isNew {
			return nil, nil, noRoom(err)
		} else if isNew || ctx.Err() != nil {
			return nil, nil, &model.Error{Cause: err, Public: fmt.Sprintf(
				"Claude Code did not work as Wilco needs it to (%v). Ask again; if it repeats, %s.", err, installation)}
		}
	}
}

// noRoom is for what is the worker's trouble, and not the CLI's.
func noRoom(err error) error {
	return &model.Error{Failure: model.Transient, Cause: err, Public: fmt.Sprintf("Claude Code could not be started: %v.", err)}
}

func (c *conversation) bringLevel(ctx context.Context, running *cli, isNew bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it made no request in %v", patience))
	defer cancel()
	defer context.AfterFunc(ctx, running.site.End)() // which frees a blocked write
	if isNew {
		return running.load(ctx, c.program.relay.Encode(withPrefixedCalls(c.messages)))
	}
	switch known := slices.Index(c.marks, running.known); {
	case known < 0:
		return errAstray
	case running.waiting == nil:
		return c.goOn(ctx, running, c.messages[known:])
	case known < len(c.messages):
		return errAstray
	}
	return nil
}

// goOn tells a CLI what has happened since its last reply.
func (c *conversation) goOn(ctx context.Context, running *cli, news []model.Message) error {
	var results []model.Result
	var said []model.Message
	for _, m := range news {
		if m.Role != model.User {
			return errAstray
		}
		if results, m.Results = append(results, m.Results...), nil; m.Text != "" || m.Images != nil {
			said = append(said, m)
		}
	}
	switch {
	case results == nil && said == nil:
		return errAstray
	case results == nil:
		if err := running.awaitEnd(ctx); err != nil {
			return err
		}
	case slices.ContainsFunc(said, holdsData):
		return errAstray // in mid-turn the CLI would pass it on as the system's word
	}
	for _, turn := range c.program.relay.Encode(said) {
		running.say(turn, true)
	}
	if err := running.awaitRequest(ctx, results); err != nil {
		return err
	} else if !carries(running.waiting.body, news) {
		return errAstray
	}
	return nil
}

func holdsData(m model.Message) bool { return m.Images != nil || strings.Contains(m.Text, "<quoted") }

// withPrefixedCalls gives a history as the CLI would have had it.
func withPrefixedCalls(history []model.Message) []model.Message {
	history = slices.Clone(history)
	for i := range history {
		m := &history[i]
		m.Native, m.Calls = nil, slices.Clone(m.Calls)
		for j := range m.Calls {
			m.Calls[j].Name = toolPrefix + m.Calls[j].Name
		}
	}
	if len(history) == 0 || history[len(history)-1].Role != model.User { // the provider paused
		history = append(history, model.Message{Role: model.User, Text: "Go on."})
	}
	return history
}
