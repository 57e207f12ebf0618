package dap

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/wilco/wilco/internal/framing"
)

type object = map[string]any

type message struct {
	Seq        int
	Type       string
	RequestSeq int `json:"request_seq"`
	Command    string
	Event      string
	Success    bool
	Message    string
	Body       json.RawMessage
}

type stop struct {
	Reason, Description, Text string
	ThreadID                  int
}

// state is what the adapter's events have said.
type state struct {
	initialized, ended bool
	stopped            *stop // nil while the program runs
}

type client struct {
	conn   *framing.Conn
	state  framing.Watched[state]
	output *printed
}

func (c *client) connect(r io.Reader, w io.Writer) { c.conn = framing.Open(r, w, c.handle) }

// call leaves the answer's body in result, unless that is nil.
func (c *client) call(ctx context.Context, command string, result any, arguments object) error {
	seq := c.conn.Next()
	raw, err := c.conn.Call(ctx, seq, object{"seq": seq, "type": "request", "command": command, "arguments": arguments})
	var answer message
	if err == nil {
		err = json.Unmarshal(raw, &answer)
	}
	switch {
	case err != nil:
		return err
	case !answer.Success:
		var body struct {
			Error struct{ Format string }
		}
		_ = json.Unmarshal(answer.Body, &body) // it need not have one
		return errors.New(cmp.Or(body.Error.Format, answer.Message, "the debugger refused "+command))
	case result == nil || answer.Body == nil:
		return nil
	}
	return json.Unmarshal(answer.Body, result)
}

func (c *client) handle(conn *framing.Conn, raw []byte) (answers int, err error) {
	var m message
	if err := json.Unmarshal(raw, &m); err != nil {
		return 0, fmt.Errorf("it sent a message that is not of the protocol: %w", err)
	}
	switch m.Type {
	case "response":
		return m.RequestSeq, nil
	case "request": // such as runInTerminal, which would start a program outside the sandbox
		return 0, conn.Send(context.Background(), object{
			"seq": conn.Next(), "type": "response", "request_seq": m.Seq, "command": m.Command, "success": false, "message": "Wilco does not do this",
		})
	}
	var body struct {
		stop
		Category, Output string
		ExitCode         int
	}
	_ = json.Unmarshal(m.Body, &body) // other events have other shapes
	switch m.Event {
	case "initialized":
		c.state.With(func(s *state) { s.initialized = true })
	case "stopped":
		c.state.With(func(s *state) { s.stopped = &body.stop })
	case "terminated":
		c.state.With(func(s *state) { s.ended = true })
	case "exited":
		fmt.Fprintf(c.output, "[Exit code %d]\n", body.ExitCode)
	case "output":
		if body.Category != "telemetry" && (body.Category != "console" || !isChatter(body.Output)) {
			_, _ = io.WriteString(c.output, body.Output)
		}
	}
	return 0, nil
}

func (c *client) now() (now state) {
	c.state.With(func(s *state) { now = *s })
	return now
}

func (c *client) awaitStop(ctx context.Context) error {
	return c.state.Until(ctx, c.conn, func(s *state) bool { return s.stopped != nil || s.ended })
}
