package web

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

const (
	pressPatience = 10 * time.Second
	diffPatience  = time.Minute // the workspace may have to be rebuilt
	replyPoll     = 100 * time.Millisecond
)

// reply is what a worker said to a request of the console's.
type reply struct {
	Text    string `json:"text,omitempty"`
	Problem bool   `json:"problem,omitempty"`
	Patch   string `json:"patch,omitempty"`
}

// press takes a button of a post that the viewer sees down the path of any other press.
// It is tied to that post because a card's id alone would be routed to any thread.
func (v *viewer) press() (reply, error) {
	body, err := readJSON[struct {
		Session string     `json:"session"`
		Seq     int64      `json:"seq"`
		Press   wire.Press `json:"press"`
	}](v.w, v.r, 4*bot.MaxFormText+1<<10)
	if err != nil {
		return reply{}, err
	}
	request := wire.Request{ID: NewRequestID(), Press: &body.Press, ReplyTo: wire.ViaConsole}
	if err := (Send{ID: request.ID, Press: request.Press}).check(); err != nil {
		return reply{}, refusal{http.StatusBadRequest, err.Error()}
	}
	post, err := v.postAt(v.r.Context(), body.Session, body.Seq)
	if err != nil {
		return reply{}, err
	} else if may, err := v.seesButton(body.Session, post, body.Press.Target); err != nil {
		return reply{}, err
	} else if !may {
		return reply{}, v.unseen()
	}
	if request.Thread = post.Thread; post.Plan != nil { // which starts a turn, whose private words belong in chat
		request.ReplyTo = ""
	}
	if err := v.lookUp(post.Thread.Team, request.IsVote()); err != nil {
		return reply{}, err
	}
	answer, err := v.ask(request, body.Session, body.Seq, pressPatience, func(later wire.Post) bool {
		return post.Card == nil || later.Card != nil && later.Card.ID == post.Card.ID
	})
	return reply{Text: answer.Text, Problem: answer.Problem}, err
}

func (v *viewer) seesButton(session string, post wire.Post, target string) (bool, error) {
	view := bot.ViewOf(post)
	if !slices.ContainsFunc(view.Buttons, func(b bot.Button) bool { return b.Press.Target == target }) && (view.Menu == nil || view.Menu.Press.Target != target) {
		return false, nil
	} else if post.Card != nil {
		return v.sees(placeOfCard(post)), nil
	}
	_, ok, err := v.config.Overview.Thread(v.r.Context(), session, v.ID, v.sees)
	return ok && post.Thread.Session() == session, err
}

// diff is the diff command, answered to the viewer alone.
func (v *viewer) diff() (reply, error) {
	_, thread, err := v.open()
	if err != nil {
		return reply{}, err
	}
	after, err := position(v.r.FormValue("after"))
	if err != nil {
		return reply{}, err
	}
	request := wire.Request{ID: NewRequestID(), Thread: thread.Thread, Command: &wire.Command{Name: wire.Diff}, ReplyTo: wire.ViaConsole}
	answer, err := v.ask(request, thread.Thread.Session(), after, diffPatience, func(wire.Post) bool { return false })
	if err != nil || answer.Diff == "" {
		return reply{Text: answer.Text}, err
	}
	blob, err := v.deps.Bus.OpenBlob(v.r.Context(), answer.Diff)
	if err != nil {
		return reply{}, err
	}
	defer blob.Close()
	patch, err := io.ReadAll(blob)
	return reply{Text: answer.Text, Patch: bot.Visible(string(patch))}, err
}

// ask submits a request as the viewer's, and waits for its private answer, or
// for a post that shows that it needs none.
func (v *viewer) ask(request wire.Request, session string, after int64, patience time.Duration, settles func(wire.Post) bool) (wire.Private, error) {
	ctx, cancel := context.WithTimeout(v.r.Context(), patience)
	defer cancel()
	for sent := false; ; {
		entries, err := v.deps.Store.Read(ctx, session, after, true)
		for _, entry := range entries {
			post := decodePost(entry)
			if after = entry.Seq; post.Private != nil && post.Private.Request == request.ID {
				return *post.Private, nil
			} else if sent && settles(*post) && !slices.ContainsFunc(entries, answers(request)) {
				return wire.Private{}, nil
			}
		}
		switch {
		case sent && ctx.Err() != nil:
			return wire.Private{Problem: true, Text: "Wilco has your request, but no worker has answered it yet."}, nil
		case err != nil:
			return wire.Private{}, err
		case len(entries) == storage.Page:
		case !sent:
			sent, request.From, request.At = true, v.Person, time.Now()
			if err := v.deps.Bus.Submit(ctx, request); err != nil {
				return wire.Private{}, err
			}
		default:
			time.Sleep(replyPoll)
		}
	}
}

func answers(request wire.Request) func(storage.Entry) bool {
	return func(entry storage.Entry) bool {
		private := decodePost(entry).Private
		return private != nil && private.Request == request.ID
	}
}
