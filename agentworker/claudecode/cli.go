package claudecode

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/internal/clip"
)

const (
	maxLine = 64 << 20
	// backlog keeps the CLI from blocking on its output while Wilco writes to it.
	backlog = 64
)

// setting corrects what the CLI tells the model about where it is.
const setting = "You are running under Wilco, in a team's chat. Your tools are Wilco's: one that is called Read here is " + toolPrefix + "Read. " +
	"They act in the thread's workspace, and not in the working directory that the environment names, which is empty. " +
	"Give paths relative to the workspace's root."

// errAstray means that the CLI's conversation is no longer the log's.
var errAstray = errors.New("it did something that it was not asked to")

type object = map[string]any

// A cli is one running Claude Code. Only a Send talks to it.
type cli struct {
	site    *resident.Site
	process *sandbox.Process
	prefix  model.Prefix
	door    *door
	lines   <-chan gjson.Result
	stderr  clip.Start

	known   mark     // the history that it holds
	waiting *request // nil once it has been answered
}

// Close leaves it to the site to kill the process, which has nothing to save.
func (*cli) Close() error { return nil }

// readLines passes on what needs an answer or ends a turn, until a line is not JSON.
func readLines(ctx context.Context, output io.Reader) <-chan gjson.Result {
	lines := make(chan gjson.Result, backlog)
	go func() {
		defer close(lines)
		scanner := bufio.NewScanner(output)
		scanner.Buffer(nil, maxLine)
		for scanner.Scan() && json.Valid(scanner.Bytes()) {
			switch line := gjson.Parse(scanner.Text()); line.Get("type").Str {
			case "control_request", "control_response", "result":
				select {
				case lines <- line:
				case <-ctx.Done():
					return
				}
			}
		}
	}()
	return lines
}

// write leaves a failure to be noticed by the wait that follows.
func (c *cli) write(line object) {
	if json.NewEncoder(c.process.Stdin).Encode(line) != nil {
		c.site.End()
	}
}

// load gives a new CLI the history, which ends with the user's turn.
func (c *cli) load(ctx context.Context, turns []model.Turn) error {
	c.write(object{"type": "control_request", "request_id": "start", "request": object{
		"subtype": "initialize", "sdkMcpServers": []string{serverName}, "appendSystemPrompt": c.prefix.System + "\n\n" + setting,
	}})
	for i, turn := range turns {
		last := i == len(turns)-1
		// It queues the user's turns but not the model's, which would overtake them.
		if c.say(turn, last); turn.Role == model.User && !last {
			if err := c.awaitEnd(ctx); err != nil {
				return err
			}
		}
	}
	return c.awaitRequest(ctx, nil)
}

// say adds a turn to the conversation. If ask is set, the model is to answer it.
func (c *cli) say(turn model.Turn, ask bool) {
	blocks := make([]json.RawMessage, len(turn.Blocks))
	for i, block := range turn.Blocks {
		blocks[i] = json.RawMessage(block.Raw)
	}
	id, message := uuid.NewString(), object{"role": turn.Role, "content": blocks}
	line := object{"type": turn.Role, "message": message, "uuid": id, "session_id": "", "parent_tool_use_id": nil}
	if turn.Role == model.User {
		line["shouldQuery"], line["client_composed"] = ask, true // so that @file and /command stay text
	} else {
		message["id"], message["type"], message["model"] = "msg_"+id, "message", c.prefix.Model.ID
	}
	c.write(line)
}

// awaitEnd waits until the CLI has finished its turn.
func (c *cli) awaitEnd(ctx context.Context) error {
	made, _, err := c.await(ctx, nil)
	if made != nil {
		return errAstray
	}
	return err
}

// awaitRequest hands over the results as the CLI asks for them, until it wants the model.
func (c *cli) awaitRequest(ctx context.Context, results []model.Result) error {
	made, end, err := c.await(ctx, results)
	switch {
	case err != nil:
		return err
	case made == nil:
		return fmt.Errorf("it stopped, saying %.300q", cmp.Or(end.Get("result").Str, end.Get("errors.0").Str, end.Get("subtype").Str))
	}
	c.waiting = made
	return made.refused
}

// await serves the control channel until the CLI makes a request or ends its turn.
func (c *cli) await(ctx context.Context, results []model.Result) (made *request, end gjson.Result, err error) {
	for {
		select {
		case <-ctx.Done():
			return nil, end, context.Cause(ctx)
		case made = <-c.door.requests:
			return made, end, nil
		case line, open := <-c.lines:
			switch kind := line.Get("type").Str; {
			case !open:
				return nil, end, cmp.Or(context.Cause(ctx), c.whyGone())
			case kind == "result":
				return nil, line, nil
			case kind == "control_request":
				response, err := respond(line.Get("request"), c.prefix, results)
				if err != nil {
					return nil, end, err
				}
				c.write(object{"type": "control_response", "response": object{"subtype": "success", "request_id": line.Get("request_id").Str, "response": response}})
			case line.Get("response.subtype").Str != "success":
				return nil, end, fmt.Errorf("it would not start: %.300q", line.Get("response.error").Str)
			}
		}
	}
}

// whyGone tells an exit, which comes before the end of the output, from a bad line.
func (c *cli) whyGone() error {
	select {
	case <-c.process.Done():
	default:
		return errors.New("it wrote something other than its protocol")
	}
	exit, err := c.process.Wait()
	if err != nil {
		return err
	}
	return fmt.Errorf("it exited with code %d: %q", exit.Code, strings.TrimSpace(string(c.stderr.Kept)))
}
