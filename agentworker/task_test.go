package agentworker

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// tree is a thread's sessions with no store, bus or model: the test carries
// their mail, and says what each does next.
type tree struct {
	*rapid.T
	worker   *Worker
	runs     []*run // the thread's own is first
	answers  int
	reported map[string]*run // each answer that was in an outcome, and who is to hear it
}

var answerPattern = regexp.MustCompile(`answer-\d+-end`)

func (tr *tree) session(id string) *run {
	for _, r := range tr.runs {
		if r.hold.Session == id {
			return r
		}
	}
	r := standInRun(tr.worker, id, catalog.BundledAgents())
	tr.runs = append(tr.runs, r)
	return r
}

func (tr *tree) must(err error) {
	if err != nil {
		tr.Fatal(err)
	}
}

// deliver passes a session's mail on. Its receivers read it, but take no step yet.
func (tr *tree) deliver(from *run) bool {
	outbox := from.state.Outbox
	if len(outbox) > 0 {
		from.record(session.Event{Mailed: new(len(outbox))})
	}
	for _, mail := range outbox {
		to := tr.session(mail.To)
		if mail.Outcome != nil {
			for _, answer := range answerPattern.FindAllString(mail.Outcome.Text, -1) {
				tr.reported[answer] = to
			}
		}
		data, err := json.Marshal(mail)
		tr.must(err)
		tr.must(to.openMail(context.Background(), data))
	}
	return len(outbox) > 0
}

// step is the loop's next move, in which reply stands for the model. It is false if the session waits.
func (tr *tree) step(r *run, reply func(*run)) bool {
	switch t := r.state.Turn; {
	case r.readyToReport():
		tr.must(r.reportToParent(context.Background()))
	case t == nil:
		return false
	case t.StoppedBy != nil:
		r.endTurn(wire.Stopped)
	case !r.awaitedUntil().IsZero():
		return false
	case t.Next() >= 0:
		tr.must(r.endWait(context.Background(), t.Next()))
	case len(r.state.Messages()) > 0:
		tellQueued(r)
	case t.Answered:
		r.endTurn(wire.Done)
	default:
		reply(r)
	}
	return true
}

func (tr *tree) answer(r *run) {
	tr.answers++
	r.record(session.Event{Replied: &model.Reply{Message: model.Message{Role: model.Assistant, Text: fmt.Sprintf("answer-%d-end", tr.answers)}}})
}

func (tr *tree) anyReply(r *run) {
	call := func() {
		r.record(session.Event{Replied: &model.Reply{Message: model.Message{Role: model.Assistant, Calls: []model.Call{{ID: newID(), Name: agentTool}}}}})
	}
	switch kind, task := rapid.IntRange(0, 6).Draw(tr.T, "reply"), tr.anyTask(r); {
	case kind <= 1 && session.Depth(r.hold.Session) < 2:
		call()
		r.follow(0, tr.order(r, r.origin(), r.isPrivate()), kind == 0)
	case kind == 2 && task != nil && !r.hiddenFromModel(task) && task.Round > 0:
		call()
		tr.must(r.steer(task, r.origin(), "more", false))
		r.follow(0, []int{task.ID}, true)
	case kind == 3:
		r.fail("It broke.")
	default:
		tr.answer(r)
	}
}

func (tr *tree) anyTask(r *run) *session.Task {
	return r.state.Task(rapid.IntRange(0, len(r.state.Tasks)).Draw(tr.T, "task"))
}

func (tr *tree) order(r *run, origin session.Origin, private bool) []int {
	order := session.Order{Title: "job", Prompt: "go", Agent: &catalog.Agent{Name: "a"}, Private: private}
	orders := slices.Repeat([]session.Order{order}, rapid.IntRange(1, 3).Draw(tr.T, "tasks"))
	return r.orderTasks(session.Ordered{Orders: orders, Chain: rapid.Bool().Draw(tr.T, "chain"), Origin: origin})
}

func (tr *tree) anyMove() {
	root, heard := tr.runs[0], asker
	heard.Request.ID = newID()
	r := tr.runs[rapid.IntRange(0, len(tr.runs)-1).Draw(tr.T, "session")]
	switch move, task := rapid.IntRange(0, 15).Draw(tr.T, "move"), tr.anyTask(root); {
	case move == 0:
		tr.order(root, root.originFor(heard), rapid.IntRange(0, 3).Draw(tr.T, "privacy") == 3)
	case move == 1 && task != nil:
		_ = root.steer(task, root.originFor(heard), "more", true) // refused if it has not started
	case move == 2:
		tr.settle(tr.answer)
	case move == 3:
		root.hear(heard)
	case move == 4 && task != nil:
		root.stopTasks(heard.Request.From, []*session.Task{task})
	case move == 5:
		root.stop(heard.Request)
	case move <= 9:
		tr.deliver(r)
	default:
		for n := rapid.IntRange(1, 4).Draw(tr.T, "steps"); n > 0 && tr.step(r, tr.anyReply); {
			n--
		}
	}
}

// settle runs the tree until all of it waits.
func (tr *tree) settle(reply func(*run)) {
	for moved, rounds := true, 0; moved; rounds++ {
		if moved = false; rounds > 1000 {
			tr.Fatal("the tree never comes to rest")
		}
		for i := 0; i < len(tr.runs); i++ {
			moved = tr.deliver(tr.runs[i]) || moved
		}
		for _, r := range tr.runs {
			moved = tr.step(r, reply) || moved
		}
	}
}

// heardBy gives all that a session's model has or will be given, and the part that came as news.
func (tr *tree) heardBy(r *run) (all, news, private string) {
	var again journal
	again.see = func(e session.Event) {
		if e.Heard != nil && e.Heard.News != "" {
			news += e.Heard.Request.Text
		}
	}
	for _, entry := range r.batch.Entries {
		if tr.must(again.fold(entry)); entry.Post && strings.Contains(string(entry.Data), `"private"`) {
			private += string(entry.Data)
		}
	}
	all = strings.Join(again.state.Shelved, "")
	for _, message := range again.state.History {
		all += message.Text
		for _, result := range message.Results {
			all += result.Text
		}
	}
	return all, news, private
}

func (tr *tree) judge() {
	for _, r := range tr.runs {
		tr.must(r.broken)
		if s := r.state; s.Turn != nil || len(s.Live) > 0 || s.Child != nil && s.Child.Owes {
			tr.Fatalf("%s waits for ever", r.hold.Session)
		}
		all, news, private := tr.heardBy(r)
		for answer, to := range tr.reported {
			if to == r && (strings.Contains(all, answer) == strings.Contains(private, answer) || strings.Count(news, answer) > 1) {
				tr.Fatalf("%s was to hear %s once, or else the person in private\nall: %s\nnews: %s\nprivate: %s", r.hold.Session, answer, all, news, private)
			}
		}
	}
}

func TestATreeOfTasksEndsAndLosesNoResult(t *testing.T) {
	pinSeed(t)
	worker := standInWorker(t, Settings{Mode: gate.Auto, AgentSettings: AgentSettings{MaxParallelAgents: 2}})
	rapid.Check(t, func(rt *rapid.T) {
		tr := &tree{T: rt, worker: worker, reported: map[string]*run{}}
		root := tr.session(asker.Request.Thread.Session())
		root.record(session.Event{Joined: &asker.Request.Thread})
		for range 40 {
			tr.anyMove()
		}
		if rapid.Bool().Draw(rt, "stop") {
			root.stop(asker.Request)
			for i := 0; i < len(tr.runs); i++ { // parents come before their children
				tr.deliver(tr.runs[i])
			}
			tr.settle(func(r *run) { rt.Fatalf("%s asks its model after a stop", r.hold.Session) })
		}
		tr.settle(tr.answer)
		tr.judge()
	})
}
