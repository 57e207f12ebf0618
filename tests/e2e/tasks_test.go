package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
)

// notices matches the line that announces a task, but not a model's repeating it.
func notices(words string) []chat.Match {
	return []chat.Match{chat.Text(words), chat.Not(chat.Text("heard"))}
}

func held(words string) (reply fakemodel.Reply, release func()) {
	gate := make(chan struct{})
	return fakemodel.Reply{Text: words, Hold: gate}, func() { close(gate) }
}

// untilShown repeats a command, since the end of one task of a batch gives no signal.
func (w *world) untilShown(thread chat.Thread, words string) {
	w.t.Helper()
	const command = "/sub runs"
	for range 200 {
		w.MentionIn(user, thread, command)
		if w.settle(thread); len(w.Find(chat.Text(words))) > 0 {
			return
		}
	}
	w.t.Fatalf("%s never showed %q\n%s", command, words, w.Transcript())
}

func TestAChildEndsMidTurnAndTheWorkerRestarts(t *testing.T) {
	kid, finish := held("a finding")
	busy, goOn := held("Meanwhile.")
	w := usual.start(t, setup{script: cast{"boss": {calls(start("kid", inBackground)), busy}, "kid": {kid}}.play})
	thread := w.Mention(user, "as boss")
	w.untilShown(thread, "is running")
	finish()
	w.Wait(thread, notices("the kid job) finished")...)
	w.crashAndRestart()
	goOn()
	w.Wait(thread, chat.Text("Done in"))
	w.settle(thread)
	w.mustFind(1, notices("the kid job) finished")...)
	if told := strings.Count(w.lastRequest().Text(), "a finding"); told != 1 {
		t.Errorf("the parent was told the result %d times", told)
	}
}

func TestNoResultOfABatchIsLostToAResumeOrAnAbort(t *testing.T) {
	slow, finishSlow := held("slow result")
	one, finishOne := held("one again")
	w := usual.start(t, setup{script: cast{
		"quick": {text("first result")}, "extra": {text("second result")}, "slow": {slow}, "one": {one}, "two": {text("two again")},
		"stuck": {{Hold: t.Context().Done()}},
	}.play})
	thread := w.Mention(user, "/sub batch --agent explore --task as quick --agent explore --task as slow")
	w.untilShown(thread, "as quick) finished")
	w.MentionIn(user, thread, "#1 as extra")
	w.settle(thread)
	finishSlow()
	w.mustShow(w.Wait(thread, chat.Text("heard"), chat.Text("slow result"), chat.Settled()).Text, "first result", "second result")

	w.MentionIn(user, thread, "#1 as one")
	w.MentionIn(user, thread, "#2 as two")
	w.Wait(thread, chat.Text("heard"), chat.Text("two again"))
	finishOne()
	w.mustNotShow(w.Wait(thread, chat.Text("heard"), chat.Text("one again"), chat.Settled()).Text, "two again", "first result")

	w.MentionIn(user, thread, "/sub batch --agent worker --task as quick --agent worker --task as stuck")
	w.untilShown(thread, "(worker: as quick) finished")
	w.MentionIn(bystander, thread, "<< 4")
	notice := w.Wait(thread, chat.Text("as quick) finished"), chat.Text("as stuck) was stopped"), chat.Not(chat.Text("#1")))
	if !slices.Contains(notice.Pings, w.ID(user)) {
		t.Errorf("the notice pings %v", notice.Pings)
	}
	w.Reply(user, thread, "as next")
	w.Wait(thread, chat.Text("next heard"), chat.Text("first result"))
}

func TestAPrivateRunHearsOfItsOwnTasks(t *testing.T) {
	w := usual.start(t, setup{config: "mode: auto", script: cast{
		"secret": {calls(behind("echo $((6*7)) | tee made.txt"))},
	}.play})
	thread := w.Mention(user, "> as secret")
	w.WaitPrivate(user, chat.Text("as secret) finished"), chat.Text("secret heard"), chat.Text("42"))
	w.MentionIn(user, thread, "/undo")
	w.mustNotShow(w.Wait(thread, chat.Text("undid")).Text, "secret", "tee")
}

func TestAChildThatItsTasksKeepWakingStillMeetsItsLimits(t *testing.T) {
	w := usual.start(t, setup{config: "mode: auto", script: func(req fakemodel.Request) fakemodel.Reply {
		if name, step := partOf(req); name == "loop" && step%2 == 0 {
			return calls(behind(fmt.Sprint("sleep 0.2; echo ", step)))
		}
		return cast{"boss": {calls(start("loop", `,'max_turns':5`))}}.play(req)
	}})
	w.Wait(w.Mention(user, "as boss"), chat.Text("boss heard"), chat.Text("limit of 5 turns"))
	if got := len(w.requestsOf("loop")); got != 5 {
		t.Errorf("a child with 5 turns took %d", got)
	}
}

func TestABackgroundCommandLeavesRoomForItsParentAndKeepsUndoOff(t *testing.T) {
	w := usual.start(t, setup{config: "mode: auto\nmax_turns: 1", script: cast{
		"boss": {calls(behind(lingering)), text("It is under way.")},
		"end":  {calls(use("TaskStop", `{'task_id':'1'}`))},
	}.play})
	thread := w.Mention(user, "as boss")
	gone := w.watchLingerer()
	w.Wait(thread, chat.Text("Done in"))
	w.MentionIn(user, thread, "/undo")
	w.WaitPrivate(user, chat.Text("still at work"))
	w.Reply(user, thread, "as end")
	gone()
}

func TestUndoTakesBackOnlyWhatAResumedChildDid(t *testing.T) {
	w := usual.start(t, setup{config: "mode: auto", script: cast{
		"boss": {calls(start("kid", ""))}, "kid": {calls(bash("echo one > n.txt"))},
		"more": {calls(use("SendMessage", `{'to':1,'message':'as again'}`))}, "again": {calls(bash("echo two >> n.txt"))},
	}.play})
	thread := w.Mention(user, "as boss")
	w.Wait(thread, chat.Text("Done in"))
	w.Reply(user, thread, "as more")
	w.WaitN(2, chat.Text("Done in"))
	w.MentionIn(user, thread, "/undo")
	w.Wait(thread, chat.Text("undid"))
	w.mustHold("n.txt", "one\n")
}

func TestAChildFindsItsOwnCompactedHistory(t *testing.T) {
	saved, fill := regexp.MustCompile(`output://history-[\w-]+`), filling(says("Counted some sheep."))
	w := usual.start(t, setup{config: windowOf(16_000), script: func(req fakemodel.Request) fakemodel.Reply {
		switch results := req.Last().Results; {
		case slices.Contains(req.Tools, "Agent"):
			return cast{"boss": {calls(start("kid", ""))}}.play(req)
		case !isCompacted(req):
			return fill(req)
		case len(results) > 0 && !strings.Contains(results[0].Text, "1400"):
			return text("Found: " + results[0].Text)
		}
		return calls(use("Grep", `{'pattern':'^as kid','output_mode':'content','path':'`+saved.FindString(req.Text())+`'}`))
	}})
	w.mustShow(w.Wait(w.Mention(user, "as boss"), chat.Text("boss heard"), chat.Settled()).Text, ":as kid")
}

func TestChildrenInAFleetSeeOneSetOfFiles(t *testing.T) {
	look := calls(bash("cat deps/* | xargs; echo kid > deps/z$RANDOM$RANDOM"))
	w := usual.onServers().start(t, setup{role: "bot", config: withRepository(t, ""), script: cast{
		"boss": {
			calls(start("installer", "")),
			calls(use("Agent", `{'subagent_type':'worker','chain':[{'prompt':'as kid'},{'prompt':'as kid'},{'prompt':'as kid'}]}`)),
			calls(start("kid", ""), start("kid", ""), start("kid", "")),
			calls(bash("cat deps/* | xargs")),
		},
		"installer": {calls(bash("mkdir deps; echo lib > deps/lib"))}, "kid": {look},
	}.play})
	w.workerWithOwnDisk()
	w.workerWithOwnDisk()
	answer := w.Wait(w.Mention(user, "as boss"), chat.Text("boss heard"), chat.Settled())
	w.mustShow(answer.Text, "lib"+strings.Repeat(" kid", 6))
}

func TestAskPromptsForAChildAndRunsAPlan(t *testing.T) {
	w := usual.start(t, setup{script: cast{
		"boss": {calls(start("kid", ""))}, "kid": {calls(bash(countRun + "; echo all-green"))},
		"later": {calls(start("stuck", inBackground)), text("It is under way.")}, "stuck": {{Hold: t.Context().Done()}},
		"planner": {propose("Small"), calls(tick("1", "seen"), tick("2", "seen too"))},
	}.play})
	ask := func(input, thread, words string) string {
		t.Helper()
		result := w.wilco.Run([]string{"ask", "--thread", thread, words}, input)
		if result.ExitCode != 0 {
			t.Errorf("ask %q gave %+v", words, result)
		}
		return result.Stdout + "|" + result.Stderr
	}
	w.mustShow(ask("y\n", "a", "as boss"), "task #1 general-purpose", "kid heard: all-green")
	w.mustShow(ask("", "a", "/sub peek"), "kid heard: all-green")
	w.mustHaveRun(1)
	w.mustShow(ask("", "b", "/plan as planner"), "Write the file", "/plan run")
	w.mustShow(ask("", "b", "/plan run"), "Finished: 2 of 2")
	w.mustShow(ask("", "c", "as later"), "It is under way.", "goes on in the background")
}

func TestWhoeverAskedForAPlanIsARequesterOfIt(t *testing.T) {
	w := usual.start(t, setup{script: cast{"planner": {text("Which file?"), propose("Small"), calls(bash(countRun))}}.play})
	thread := w.Mention(approver, "/plan as planner")
	w.Wait(thread, chat.Text("Done in"))
	w.Reply(user, thread, "that one")
	w.Press(user, w.Wait(thread, chat.Button("Run")), "Run")
	w.mustShow(w.Wait(thread, chat.Button("Approve")).Text, "alice", "bob")
}

func TestTheModeCanBeSeenAndSetWhilePlanning(t *testing.T) {
	w := usual.start(t, setup{config: "mode: auto", script: cast{}.play})
	thread := w.Mention(user, "/plan")
	w.Wait(thread, chat.Text("started planning"))
	w.MentionIn(user, thread, "/mode manual")
	w.Wait(thread, chat.Text("mode to manual"), chat.Text("While it is planning"))
	w.MentionIn(user, thread, "/agent plan")
	w.MentionIn(user, thread, "/plan off")
	w.Wait(thread, chat.Text("The mode is manual. The agent plan keeps it in plan mode"))
}
