package agentworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/auditing"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/schedule"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/clip"
)

const (
	shownFirings = 3

	scheduleUsage = "use /wilco schedule list, /wilco schedule remove ID, or /wilco schedule add WHEN [ZONE] PROMPT, " +
		"as in: /wilco schedule add 30 9 * * mon-fri Europe/Berlin sum up yesterday's commits. Or ask me in plain words"
)

var cronTools = []string{"CronCreate", "CronList", "CronDelete"}

func (r *run) scheduleCommand(ctx context.Context, heard session.Heard) (err error) {
	req, text := heard.Request, ""
	by := []session.Requester{{Person: req.From, Role: heard.Role}}
	switch verb, rest := clip.FirstWord(req.Command.Args); strings.ToLower(verb) {
	case "", "list":
		text, err = r.listSchedules(ctx, req.Thread, by)
	case "add":
		if when, words, problem := schedule.Parse(rest, req.At); problem != nil {
			err = schedule.Refusal(problem.Error())
		} else if err = r.checkScheduled(words); err == nil {
			text, err = r.addSchedule(ctx, req.ID, req.Thread, by, schedule.Schedule{When: when, Prompt: words, Made: req.At})
		}
	case "remove", "delete":
		text, err = r.removeSchedule(ctx, req.ID, req.Thread, by, rest)
	default:
		err = schedule.Refusal(scheduleUsage)
	}
	if errors.As(err, new(schedule.Refusal)) {
		r.whisper(req, sentence(err))
		return nil
	} else if err == nil {
		r.answer(req, text)
	}
	return err
}

// checkScheduled refuses what would be taken for one of Wilco's own commands if
// it were typed. Those change rights and modes, and are for people to give.
func (w *Worker) checkScheduled(text string) error {
	if name, _ := scheduledCommand(text); slices.Contains(w.Commands, strings.ToLower(name)) {
		return schedule.Refusal("a schedule cannot give /" + name + ", which is one of Wilco's own commands; say it in words, or name a skill or an extension's command")
	}
	return nil
}

// addSchedule makes the first of the requesters its creator.
func (r *run) addSchedule(ctx context.Context, request string, thread wire.Thread, by []session.Requester, s schedule.Schedule) (string, error) {
	s.Channel, s.AtMost = thread, r.modeIn(thread)
	for i, requester := range by { // groups and standing are asked for afresh, never stored
		if person := (wire.Person{ID: requester.ID, Name: requester.Name}); i == 0 {
			s.Creator = person
		} else {
			s.With = append(s.With, person)
		}
	}
	id, err := schedule.Add(ctx, r.Store, request, s)
	if err != nil {
		return "", err
	}
	r.auditSchedule(thread, s.Creator, "schedule-add", fmt.Sprintf("%s: %s, mode at most %s: %s", id, s.When, s.AtMost, s.Prompt))
	return fmt.Sprintf("Added schedule %s: %s. It runs in this channel as %s, in %s mode or stricter.\nNext: %s\nTo remove it: /wilco schedule remove %s",
		id, s.When, s.Creator.Name, s.AtMost, s.When.ShowNext(s.Made, shownFirings), id), nil
}

func (r *run) removeSchedule(ctx context.Context, request string, thread wire.Thread, by []session.Requester, id string) (string, error) {
	id, err := schedule.Remove(ctx, r.Store, request, thread, id, func(s schedule.Schedule) bool {
		return !slices.ContainsFunc(by, func(who session.Requester) bool { return who.Role < gate.Approver && who.ID != s.Creator.ID })
	})
	if err != nil {
		return "", err
	}
	r.auditSchedule(thread, by[0].Person, "schedule-remove", id)
	return fmt.Sprintf("%s removed schedule %s.", by[0].Name, id), nil
}

// listSchedules shows the channel's own and no other's. All API tokens share the
// web chat's channel, so each sees only what it made.
func (r *run) listSchedules(ctx context.Context, thread wire.Thread, by []session.Requester) (string, error) {
	schedules, err := schedule.List(ctx, r.Store, thread)
	var entries []string
	for _, s := range schedules {
		if !slices.ContainsFunc(by, func(who session.Requester) bool { return who.Platform() == wire.Token && who.ID != s.Creator.ID }) {
			entries = append(entries, fmt.Sprintf("%s: %s, as %s, in %s mode or stricter. Next: %s\n%s",
				s.ID, s.When, s.Creator.Name, s.AtMost, s.When.ShowNext(time.Now(), 1), prompt.Clip(s.Prompt, 300)))
		}
	}
	if entries == nil {
		return "This channel has no schedules. To make one, ask me in plain words, or use /wilco schedule add WHEN [ZONE] PROMPT.", err
	}
	return strings.Join(entries, "\n\n"), err
}

// auditSchedule names the channel itself, since a slash command's session is in none.
func (r *run) auditSchedule(thread wire.Thread, by wire.Person, change, detail string) {
	r.audit(auditing.Policy(by, change, detail))
	r.records[len(r.records)-1].Channel = thread.ChannelKey()
}

// proposedTime reads times as of the turn's start, so that they do not move while a card waits.
func (r *run) proposedTime(call *tools.CronCreate) (schedule.When, error) {
	t := r.state.Turn
	if t.First.Request.From.Platform() == wire.Webhook {
		return schedule.When{}, errors.New("a webhook cannot own a schedule; a person has to ask for it")
	} else if err := cmp.Or(schedule.CheckPlace(r.state.Thread), r.checkScheduled(call.Prompt)); err != nil {
		return schedule.When{}, err
	}
	when, err := call.When(t.Started)
	if now := time.Now(); err == nil && len(when.Next(now, 1)) == 0 {
		err = fmt.Errorf("that time, %s, has passed; it is now %s", when.Show(when.At), when.Show(now))
	}
	return when, err
}

// previewSchedule sets what an approval of CronCreate covers. The next times are
// returned apart, since they change as the card waits.
func (r *run) previewSchedule(p *pending) (upcoming string, err error) {
	call, ok := p.tool.(*tools.CronCreate)
	if !ok {
		return "", nil
	}
	when, err := r.proposedTime(call)
	p.preview = tools.Preview{Body: fmt.Sprintf("%s\n\nWhen: %s\nRuns: in this channel, as %s, in %s mode or stricter",
		call.Prompt, when, r.state.Turn.First.Request.From.Name, r.mode())}
	return "\nNext: " + when.ShowNext(time.Now(), shownFirings), err
}

// runCronTool needs no intent on record: a change is made once for each call,
// however often a crash repeats it.
func (r *run) runCronTool(ctx context.Context, p *pending) (err error) {
	if !p.decision.ReadOnly {
		if held, err := r.heldByPause(ctx); held {
			return err
		}
	}
	r.recordDecision(p)
	if err := r.commit(ctx); err != nil {
		return err
	}
	t, thread, text := r.state.Turn, r.state.Thread, ""
	switch call := p.tool.(type) {
	case *tools.CronCreate:
		if when, problem := r.proposedTime(call); problem != nil {
			err = schedule.Refusal(problem.Error())
		} else {
			text, err = r.addSchedule(ctx, auditing.CallID(&r.state, p.index), thread, t.Requesters, schedule.Schedule{When: when, Prompt: call.Prompt, Made: time.Now()})
		}
	case *tools.CronDelete:
		text, err = r.removeSchedule(ctx, auditing.CallID(&r.state, p.index), thread, t.Requesters, call.ID)
	default:
		text, err = r.listSchedules(ctx, thread, t.Requesters)
	}
	if errors.As(err, new(schedule.Refusal)) {
		r.refuseCall(p.index, sentence(err))
		return nil
	} else if err != nil {
		return err
	}
	if !p.decision.ReadOnly {
		r.notify(text)
	}
	r.finishCall(p.index, tools.Result{Text: text})
	return nil
}
