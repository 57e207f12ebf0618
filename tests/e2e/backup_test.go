package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/harness"
)

func (w *world) mustExit(code int, says string, args ...string) {
	w.t.Helper()
	if result := w.wilco.Run(args, ""); result.ExitCode != code || !strings.Contains(result.Output(), says) {
		w.t.Fatalf("wilco %q: want code %d and %q, got %+v", args, code, says, result)
	}
}

func (w *world) backUp() (path string) {
	w.t.Helper()
	path = filepath.Join(w.t.TempDir(), "wilco.backup")
	w.mustExit(0, "Backed up", "backup", path)
	return path
}

// restoreTo replaces the installation with a new one, filled from a backup.
func (w *world) restoreTo(backend harness.Backend, path string) {
	w.t.Helper()
	w.wilco.Kill()
	w.options.Backend = backend
	w.wilco = harness.Prepare(w.t, w.options)
	w.mustExit(0, "Restored.", "restore", path)
	w.mustExit(0, "intact", "audit", "verify")
	if backend != harness.Embedded { // any worker must do
		w.wilco = harness.Prepare(w.t, w.options)
	}
	w.crashAndRestart()
}

func TestAMoveToServersKeepsAWaitingCardAndTheFiles(t *testing.T) {
	w := usual.start(t, setup{config: `permissions: {allow: ["Bash(tee *)"]}`})
	thread := w.Mention(user, "/run echo unpushed | tee notes.txt")
	w.Wait(thread, chat.Text("Done"))
	w.MentionIn(user, thread, "/run touch made && cat notes.txt notes.txt | tr -d '\\n'")
	card := w.Wait(thread, chat.Button("Approve"))
	w.mustExit(1, "stop it, run this again", "backup", "never.backup")
	w.wilco.Terminate()
	path := w.backUp()
	w.mustExit(1, "not empty", "restore", path)

	w.restoreTo(harness.Servers(t), path)
	w.Wait(thread, chat.Text("restored from a backup"))
	w.Press(approver, card, "Approve")
	w.Wait(thread, chat.Text("unpushedunpushed"))
	w.mustFind(0, chat.Button("Approve"))
	w.MentionIn(user, thread, "/run echo $((6*7))x | tee answer.txt") // new work is gated as usual
	w.Wait(thread, chat.Text("42x"))
	w.mustExit(0, "restore", "audit", "--kind", "policy")
	w.mustExit(0, "intact", "audit", "verify")
	w.mustExit(1, "stop every Wilco process", "restore", path)

	w.restoreTo(harness.Embedded, w.backUp()) // and back
	w.MentionIn(user, thread, "/run cat notes.txt answer.txt | tr '\\n' +")
	w.Wait(thread, chat.Text("unpushed+42x+"))
}

func TestAnOlderBackupRepeatsNothingUnasked(t *testing.T) {
	asked, hold := make(chan struct{}, 10), make(chan struct{})
	script := callsThenReport(bash("echo ran >> runs.txt"))
	w := usual.onServers().start(t, setup{config: "mode: auto\napprovals: [{match: Bash(touch *)}]", script: func(req fakemodel.Request) fakemodel.Reply {
		asked <- struct{}{}
		reply := script(req)
		reply.Hold = hold
		return reply
	}})
	// The backup is made while Wilco runs, and holds a turn in progress, a
	// request that has not been admitted, and an approval that has not been read.
	working := w.Mention(user, "deploy")
	w.inTime("waiting for a model request", func() error { <-asked; return nil })
	waiting := w.Mention(user, "/run touch approved")
	card := w.Wait(waiting, chat.Button("Approve"))
	w.wilco.Terminate()
	w.options.Args = []string{"--role", "bot"}
	w.wilco = harness.Start(t, w.options)
	w.Connect(w.wilco.BaseURL())
	w.Press(approver, card, "Approve")
	queued := w.Mention(user, "/run echo ran >> runs.txt")
	path := w.backUp()
	// Slack sends a mention twice, and the bot passes on both unless they overlap.
	if checked := w.wilco.Run([]string{"restore", "--check", path}, ""); checked.ExitCode != 0 || !regexp.MustCompile(`waiting requests: [23],`).MatchString(checked.Stdout) {
		t.Fatalf("want the press and the mention in the backup, got %+v", checked)
	}

	close(hold)
	w.options.Args = nil
	w.restoreTo(harness.Embedded, path)
	w.WaitPrivate(approver, chat.Text("press again"))
	w.Wait(working, chat.Text("restored from a backup"))
	w.Wait(queued, chat.Button("Approve"), chat.Text("may have been done already"))
	again := w.Wait(working, chat.Button("Approve"), chat.Text("may have been done already"))
	w.mustHaveRun(0)
	if _, ran := w.file("approved"); ran {
		t.Error("an approval from before the restore was used")
	}
	w.Press(approver, again, "Approve")
	w.Wait(working, chat.Text("Report:"))
	w.mustHaveRun(1)
}

func TestAfterARestoreOnlyEarlierWorkMakesItsSubagentsAsk(t *testing.T) {
	hold := make(chan struct{})
	w := usual.start(t, setup{config: "mode: auto", script: func(req fakemodel.Request) fakemodel.Reply {
		if strings.Contains(req.Text(), "Another agent started you") {
			return callsThenReport(bash("echo ran >> runs.txt"))(req)
		}
		reply := callsThenReport(fakemodel.Call{Name: "Agent", Input: `{"description":"d","prompt":"do it","subagent_type":"general-purpose"}`})(req)
		reply.Hold = hold
		return reply
	}})
	earlier := w.Mention(user, "delegate")
	w.Wait(earlier, chat.Text("Thinking"))
	w.wilco.Terminate()
	close(hold)
	w.restoreTo(harness.Embedded, w.backUp())
	w.Wait(earlier, chat.Button("Approve"), chat.Text("may have been done already"))
	w.mustHaveRun(0)
	w.Wait(w.Mention(user, "delegate"), chat.Text("Report:"))
	w.mustHaveRun(1)
}

func TestARestoreRevivesNoGrantOrLooseModeAndSaysWhatItForgets(t *testing.T) {
	w := usual.start(t, setup{})
	granted := w.Mention(user, "/run mkdir -p out")
	w.Press(approver, w.Wait(granted, chat.Button(allowInThread)), allowInThread)
	w.Wait(granted, chat.Text("Done"))
	loose, tight := w.Mention(approver, "/mode auto"), w.Mention(user, "/mode plan")
	w.MentionIn(approver, granted, "/mode auto")
	w.Wait(granted, chat.Text("mode to auto"))
	w.Wait(loose, chat.Text("mode to auto"))
	w.Wait(tight, chat.Text("mode to plan"))
	w.wilco.Terminate()

	w.restoreTo(harness.Embedded, w.backUp())
	w.mustShow(w.wilco.Output(), "Repeat any pause, tighter mode", "will start unpaused")
	for _, thread := range []chat.Thread{granted, loose} {
		w.MentionIn(user, thread, "/run mkdir -p out")
		w.Wait(thread, chat.Button("Approve"))
	}
	w.Wait(granted, chat.Text("grants are void"), chat.Text("mode is back to manual"))
	w.MentionIn(approver, loose, "/mode auto")
	w.MentionIn(user, loose, "/mode")
	w.Wait(loose, chat.Text("The mode is auto"))
	w.MentionIn(user, tight, "/mode")
	w.Wait(tight, chat.Text("The mode is plan"))

	w.Slash(admin, "pause")
	w.WaitPrivate(admin, chat.Text("Paused"))
	w.wilco.Terminate()
	w.restoreTo(harness.Embedded, w.backUp())
	w.mustShow(w.wilco.Output(), "will start paused")
}

func TestCommitsDiffAndUndoOutliveAMoveAndALostDisk(t *testing.T) {
	w := usual.start(t, setup{config: withRepository(t, "")})
	thread := w.Mention(user, "/run echo first >base.txt; git commit -qam mine")
	w.Wait(thread, chat.Text("Done in"))
	w.runIn(thread, "echo second >base.txt; rm doomed.txt")
	w.wilco.Terminate()
	w.restoreTo(harness.Servers(t), w.backUp())
	w.MentionIn(user, thread, "/diff")
	w.Wait(thread, chat.Text("2 files changed"), chat.Text("+second"))
	w.MentionIn(user, thread, "/undo")
	w.Wait(thread, chat.Text("undid"), chat.Text("doomed.txt"))
	w.settle(thread)

	w.wilco.Kill()
	w.wilco = harness.Prepare(t, w.options)
	w.crashAndRestart()
	w.MentionIn(user, thread, "/run echo $(cat base.txt doomed.txt; git log --format=%s; git status --short) end")
	w.Wait(thread, chat.Text("first x mine base end"))
}

func TestABadBackupWritesNothing(t *testing.T) {
	w := usual.start(t, setup{})
	w.wilco.Terminate()
	whole := w.wilco.Run([]string{"backup", "-"}, "").Stdout
	w.wilco = harness.Prepare(t, w.options)
	if err := os.WriteFile(filepath.Join(w.wilco.Dir(), "cut"), []byte(whole[:len(whole)-9]), 0o600); err != nil {
		t.Fatal(err)
	}
	w.mustExit(1, "cut short", "restore", "cut")
	w.mustExit(1, "not a Wilco backup", "restore", "wilco.yaml")
	w.mustExit(1, "nothing to back up", "backup", "new")
	if _, err := os.Stat(w.wilco.DataDir()); err == nil {
		t.Error("the data folder was made")
	}
}
