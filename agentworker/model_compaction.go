package agentworker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/compact"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
)

const (
	// maxCompactions may follow each other with no reply between them.
	maxCompactions = 3
	// noSummary, after the compact command, is the way out for a thread whose
	// model cannot write one.
	noSummary = "without summary"
)

// askToCompact queues the compact command, which gets a turn of its own.
func (r *run) askToCompact(heard session.Heard) {
	req := heard.Request
	if len(r.state.History) == 0 {
		r.answer(req, "There is no conversation to compact yet.")
		return
	}
	if req.Thread.ID == "" {
		r.answer(req, "I will compact your latest thread in this channel, and say so there.")
		heard.Request.Thread, heard.Request.ReplyTo = r.state.Thread, ""
	}
	heard.Stale = false // it changes nothing outside the thread
	r.hear(heard)
}

func (r *run) beginCompaction(trigger session.Trigger, overflowed bool) {
	t := r.state.Turn
	var spec model.Spec
	if t.Model != nil {
		spec = r.Models.Spec(*t.Model)
	}
	bare := trigger == session.Requested && strings.EqualFold(strings.Join(strings.Fields(t.First.Request.Command.Args), " "), noSummary)
	c := compact.Plan(&r.state, spec, trigger, overflowed || bare)
	if bare {
		c.Summary, c.Written = r.state.Context.Summary, true
	}
	r.record(session.Event{Compacting: &c})
}

// overflowed compacts a history that the provider refused, while that can help.
func (r *run) overflowed(failure *model.Error) {
	history, tries := r.state.History, r.state.Turn.Compactions
	if tries < maxCompactions && (model.Weight(history...) > compact.LeastPiece || tries == 0 && len(history) > 1) {
		r.beginCompaction(session.Overflowed, true)
		return
	}
	r.fail(sentence(failure) + " Compacting cannot make it fit; /wilco context shows what takes the room.")
}

// compact takes a compaction one step further. Each is recorded, so a crash or
// a wait repeats one request at most.
func (r *run) compact(ctx context.Context) error {
	c := *r.state.Turn.Compaction
	r.doing = "Summarising the thread so far"
	if c.Written {
		return r.finishCompaction(ctx, c)
	}
	if !r.settleModel() {
		return nil
	}
	if ok, err := r.withinBudget(ctx); !ok {
		return err
	}
	talk, after, err := r.summaryRequest(ctx, c)
	if talk == nil {
		return err
	}
	var reply model.Reply
	var failure error
	err = r.await(ctx, r.hold.Draining, func(ctx context.Context) { reply, failure = talk.Send(ctx, nil) })
	if r.chargeReply(ctx, reply, failure); err != nil {
		return err
	}
	if failure != nil {
		if !r.interrupted() {
			r.summaryFailed(c, failure)
		}
		return nil
	}
	r.record(session.Event{Summarised: &session.Summarised{Model: r.state.Prefix.Model, Usage: reply.Usage}})
	switch after.Summary = compact.Accept(c, reply); {
	case after.Summary != "":
		r.record(session.Event{Compacting: &after})
	case c.Piece == 0: // it may have gone on working, which it cannot do with a transcript
		c.Piece = c.Room / 2
		r.record(session.Event{Compacting: &c})
	default:
		r.giveUpCompaction(c, errors.New("the model did not write a whole summary"))
	}
	return nil
}

// summaryRequest asks within the conversation where it fits, since the provider
// has that cached, and otherwise hands over a piece of the transcript.
func (r *run) summaryRequest(ctx context.Context, c session.Compaction) (talk model.Conversation, after session.Compaction, err error) {
	var keep, piece string
	if req := r.state.Turn.First.Request; c.Trigger == session.Requested && req.Command.Args != "" {
		keep = prompt.Message(req.From, prompt.Clip(req.Command.Args, c.Room/16))
	}
	if c.Piece == 0 {
		talk, err = r.conversation(ctx)
		r.talk = nil // the request is no part of the history
		after = c
		after.Written = true
	} else {
		piece, after = compact.NextPiece(c, r.state.History)
		talk = r.begin(model.Prefix{Model: r.state.Prefix.Model, System: compact.Summariser})
	}
	if talk != nil {
		talk.Add(model.Message{Role: model.User, Text: strings.TrimSpace(piece + "\n\n" + compact.Ask(c, keep))})
	}
	return talk, after, err
}

func (r *run) summaryFailed(c session.Compaction, err error) {
	switch failure := r.noteFailure(err); {
	case r.retryLater(failure):
	case failure.Failure == model.Overflow && c.Piece == 0:
		r.beginCompaction(c.Trigger, true)
	case failure.Failure == model.Overflow && c.Piece/2 >= compact.LeastPiece:
		c.Piece, c.Room = c.Piece/2, c.Piece
		r.record(session.Event{Compacting: &c})
	case failure.Failure == model.StaleThinking && c.Piece == 0:
		c.Piece = c.Room / 2
		r.record(session.Event{Compacting: &c})
	default:
		r.giveUpCompaction(c, failure)
	}
}

// giveUpCompaction ends the turn only if it cannot go on as it is.
func (r *run) giveUpCompaction(c session.Compaction, cause error) {
	r.record(session.Event{Compacting: &session.Compaction{Trigger: c.Trigger, Failed: true}})
	why := "I could not compact this thread, so its history is kept as it was. " + sentence(cause)
	if c.Trigger == session.NearlyFull || c.Trigger == session.TaskDone {
		r.notifyOfProblem(why + " I am going on, and will try again later.")
		return
	}
	if c.Trigger == session.Overflowed {
		why = "This thread no longer fits the model's context. " + why
	}
	r.fail(why + "\nAsk again, choose another model with /wilco model, or keep only people's messages and the latest steps with /wilco compact " + noSummary + ".")
}

var compactedBecause = map[session.Trigger]string{
	session.NearlyFull: "The model's context was nearly full",
	session.Overflowed: "This thread no longer fits the model's context",
	session.TaskDone:   "A task is done",
}

// finishCompaction saves what leaves the history where the model can search it,
// and starts an epoch without it.
func (r *run) finishCompaction(ctx context.Context, c session.Compaction) error {
	name, transcript := fmt.Sprint("history-", r.state.Epochs), compact.Transcript(r.state.History[:c.Cut])
	if r.isChild() { // a thread's sessions share their outputs, but only with whoever is given the name
		name = "history-" + newID()
	}
	var failure error
	err := r.await(ctx, r.hold.Draining, func(ctx context.Context) {
		failure = r.Bus.PutBlob(ctx, session.Root(r.hold.Session)+"/"+name, strings.NewReader(transcript))
	})
	if err != nil || r.interrupted() {
		return err
	} else if failure != nil {
		r.Log.Warn("a transcript could not be saved", "session", r.hold.Session, "error", failure)
		r.giveUpCompaction(c, errors.New("the blob store did not take its transcript; the server's log says why"))
		return nil
	}
	before, notice := r.state.Tokens(), wire.Notice{}
	because := compactedBecause[c.Trigger]
	if req := r.state.Turn.First.Request; c.Trigger == session.Requested {
		because, notice.Request = req.From.Name+" asked", req.ID
	}
	instead, whole := compact.Instead(&r.state, c, "output://"+name, asRead)
	r.record(session.Event{Epoch: &session.Epoch{Prefix: r.state.Prefix, Drop: c.Cut, Instead: instead}})
	if c.Trigger != session.Requested { // otherwise the next turn does it
		r.remindOfPlan()
	}
	notice.Text = fmt.Sprintf("%s, so I compacted the thread from about %s to %s tokens.", because, compact.Grouped(before), compact.Grouped(r.state.Tokens()))
	if !whole {
		notice.Text += " What people wrote here is too long to keep whole."
	}
	notice.Text += " I can still look up what was left out."
	if !r.isChild() { // whose history is not the thread's
		r.post(wire.Post{Notice: &notice})
	}
	return nil
}
