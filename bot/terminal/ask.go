package terminal

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/web"
	"github.com/wilco/wilco/dispatcher/wire"
)

// stopWait is how long Ctrl-C waits to hear that the turn has stopped.
const stopWait = 10 * time.Second

// asking is one request, followed from its thread's log until it has been dealt with.
type asking struct {
	opts    Options
	client  *client
	screen  *screen
	prompts *prompts
	typed   bool // answers come from a keyboard
	id      string
	title   string
	command *wire.Command // nil for a message

	sent        bool
	heard       bool // the session has echoed the request
	interrupted bool
	stopSent    bool
	turn        *wire.Progress // the one running in the thread, which may be another's
	step, tasks string         // as last shown

	done   bool
	result error
}

// Ask sends one message or chat command and shows what comes of it. When ctx
// ends it stops the turn. It returns an error unless the request succeeded.
func Ask(ctx context.Context, opts Options) error {
	if strings.TrimSpace(opts.Text) == "" {
		return errors.New(`there is nothing to ask; try wilco ask "what is in this repository?"`)
	}
	opts.Thread = cmp.Or(opts.Thread, strings.ToLower(rand.Text()[:12]))
	if err := web.CheckThread(opts.Thread); err != nil {
		return err
	}
	c, err := newClient(opts)
	if err != nil {
		return err
	}
	for _, command := range opts.First {
		first := opts
		first.Text, first.Out, first.Interactive = command, opts.Err, false
		if err := ask(ctx, c, first, opts.Text); err != nil {
			return err
		}
	}
	return ask(ctx, c, opts, "")
}

// ask sends one request. One that only prepares for another is given that
// one's text, to name the thread by.
func ask(ctx context.Context, c *client, opts Options, prepares string) error {
	file, _ := opts.In.(*os.File)
	typed := file != nil && isatty.IsTerminal(file.Fd())
	s := &screen{out: opts.Out, err: opts.Err}
	a := &asking{opts: opts, typed: typed, client: c, screen: s, id: web.NewRequestID(), title: prepares,
		prompts: &prompts{in: opts.In, screen: s, wary: typed, seen: map[string]bool{}}}
	a.command, _ = bot.ParseCommand(opts.Text, false)

	// The work outlives ctx for long enough to stop the turn.
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopWait, cancel) })()
	err := a.run(work, ctx.Done())
	if err != nil && work.Err() != nil {
		err = fmt.Errorf("the server did not confirm the stop; check with `wilco ask --thread %s /status`", opts.Thread)
	}
	if a.sent && prepares == "" {
		s.note("Continue with: wilco ask --thread " + opts.Thread + " TEXT")
	}
	if err == nil && s.failed != nil {
		return fmt.Errorf("write the answer, which is still in the web chat: %w", s.failed)
	}
	return err
}

func (a *asking) run(ctx context.Context, interrupt <-chan struct{}) error {
	updates := make(chan update)
	go a.client.follow(ctx, a.opts.Thread, updates)
	for !a.done {
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-interrupt:
			interrupt, a.interrupted, a.prompts.waiting = nil, true, nil
			if !a.sent {
				return errors.New("interrupted before anything was sent")
			}
			a.screen.note("Stopping…")
		case line, more := <-a.prompts.input():
			// A terminal has echoed the end of the line.
			a.screen.midLine = a.screen.midLine && (!more || !a.typed)
			err = a.press(ctx, a.prompts.answer(line))
			a.prompts.begin(ctx)
		case u := <-updates:
			err = a.handle(ctx, u)
		}
		if err == nil && a.interrupted && !a.done {
			err = a.stop(ctx)
		}
		if err != nil {
			return err
		}
	}
	return a.result
}

func (a *asking) press(ctx context.Context, press wire.Press) error {
	return a.client.send(ctx, a.opts.Thread, web.Send{ID: web.NewRequestID(), Press: &press})
}

// stop presses Stop as soon as the request has a turn, and leaves another's turn alone.
func (a *asking) stop(ctx context.Context) error {
	switch {
	case a.mine() && !a.stopSent:
		a.stopSent = true
		return a.press(ctx, wire.Press{Action: wire.StopTurn, Target: a.turn.ID})
	case a.foreign() && a.command != nil && a.command.Name == wire.Run:
		return fmt.Errorf("the command is still queued behind another turn; `wilco ask --thread %s /stop` stops the thread's work", a.opts.Thread)
	}
	return nil
}

// mine reports whether the running turn is the request's. A message steers a
// model's turn from the moment it is heard, which is before the turn lists it.
func (a *asking) mine() bool {
	return a.turn != nil && (slices.Contains(a.turn.Requests, a.id) || a.heard && a.command == nil && a.turn.Model != "")
}

func (a *asking) foreign() bool { return a.turn != nil && !a.mine() }

func (a *asking) handle(ctx context.Context, u update) error {
	switch {
	case u.err != nil:
		return u.err
	case u.broke:
		a.screen.note("Lost the server. Reconnecting…")
	case u.Ready && !a.sent:
		// Only now, so that all before is known to be history and no preview is missed.
		err := a.client.send(ctx, a.opts.Thread, web.Send{ID: a.id, Text: a.opts.Text, Title: a.title})
		a.sent = err == nil
		return err
	case u.Post != nil:
		return a.post(ctx, u.Seq, *u.Post)
	case u.Preview != "" && a.opts.Interactive && a.sent && !a.foreign():
		a.screen.stream(u.Preview)
	}
	return nil
}

func (a *asking) post(ctx context.Context, seq int64, post wire.Post) error {
	switch {
	case post.Progress != nil:
		a.progress(post)
	case !a.sent:
	case post.Echo != nil:
		a.heard = a.heard || post.Echo.Request == a.id
	case post.Notice != nil:
		a.reply(post, post.Notice.Request, post.Notice.Problem)
	case post.Private != nil:
		a.reply(post, post.Private.Request, post.Private.Problem)
	case post.Question != nil && post.Question.Request != "": // a menu, which nothing waits for
		if post.Question.Request == a.id {
			a.reply(post, a.id, false)
		}
	case a.foreign():
	case post.Answer != nil:
		a.screen.answer(post.Answer.Markdown)
	case post.Output != nil:
		return a.output(ctx, seq, post.Output)
	case post.Plan != nil && post.Plan.Status == wire.Proposed:
		a.screen.note(fmt.Sprintf("Run the plan with: wilco ask --thread %s /plan run", a.opts.Thread))
	case post.File != nil, post.Plan != nil, post.Workflow != nil:
		a.screen.note(textOf(post))
	case (post.Card != nil || post.Question != nil) && !a.interrupted:
		a.screen.endPreview()
		a.prompts.update(ctx, post)
	}
	return nil
}

// reply shows a word from Wilco, which is the whole outcome of a request that starts no turn.
func (a *asking) reply(post wire.Post, request string, problem bool) {
	switch {
	case request != a.id:
		a.screen.note(textOf(post))
	case problem:
		a.done, a.result = true, errors.New(plain(strings.TrimPrefix(textOf(post), "⚠ ")))
	default:
		a.done = true
		a.screen.answer(textOf(post))
	}
}

func (a *asking) progress(post wire.Post) {
	turn := post.Progress
	if a.turn == nil || a.turn.Step != turn.Step || turn.Phase != wire.Working {
		a.screen.endPreview()
	}
	a.turn = turn
	if turn.Phase.Ended() {
		a.turn = nil
	}
	switch {
	case !slices.Contains(turn.Requests, a.id):
	case turn.Phase.Ended():
		a.done = true
		a.screen.note(textOf(post))
		if turn.Tasks > 0 && turn.Phase != wire.Stopped {
			a.screen.note(fmt.Sprintf("Work goes on in the background. Its cards and results come to the web chat; see it with: wilco ask --thread %s /sub runs", a.opts.Thread))
		}
		if turn.Phase == wire.Stopped {
			a.result = errors.New("the turn was stopped")
		} else if turn.Phase != wire.Done && a.result == nil {
			a.result = errors.New("the turn failed")
		}
	case a.prompts.input() == nil && a.screen.streamed == "":
		if blocks := bot.ViewOf(post).Blocks; len(blocks) > 1 && blocks[1].Text != a.tasks {
			a.tasks = blocks[1].Text
			a.screen.note(a.tasks)
		}
		if turn.Step != a.step && turn.Step != "" {
			a.screen.note("· " + turn.Step)
		}
		a.step = turn.Step
	}
}

// output prints all that a command printed, where a chat would show a part.
func (a *asking) output(ctx context.Context, seq int64, output *wire.Output) error {
	if output.Failed {
		a.result = errors.New("the command failed")
	}
	if output.Text == "(no output)" { // Wilco's words, which a file or a pipe must not get
		a.screen.note(output.Text)
		return nil
	}
	var text io.Reader = strings.NewReader(output.Text)
	if output.Whole != nil && output.Whole.Blob != "" {
		var response *http.Response
		err := persist(ctx, func() (err error) {
			response, err = a.client.call(ctx, http.MethodGet, fmt.Sprintf("threads/%s/files/%d", a.opts.Thread, seq), nil)
			return err
		})
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text = response.Body
	}
	for lines := bufio.NewReader(text); ; {
		line, err := lines.ReadString('\n')
		a.screen.write(plain(line))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("the output broke off (%w); all of it is in the web chat", err)
		}
	}
}
