package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
)

// teamFolder gives the catalog: line for a folder with these files, and the folder.
func teamFolder(t *testing.T, files map[string]string) (config, dir string) {
	dir = filepath.Join(t.TempDir(), ".claude")
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return fmt.Sprintf("catalog: [%q]\n", dir), dir
}

func (w *world) lastRequestOf(part string) fakemodel.Request {
	w.t.Helper()
	requests := w.requestsOf(part)
	if len(requests) == 0 {
		w.t.Fatalf("the model was never asked as %s\n%s", part, w.Transcript())
	}
	return requests[len(requests)-1]
}

func TestTheModelLoadsASkillAndGetsItsFolderAndItsGrants(t *testing.T) {
	config, dir := teamFolder(t, map[string]string{
		"skills/report/SKILL.md": "---\ndescription: Writes the weekly report\nallowed-tools: Bash(${CLAUDE_SKILL_DIR}/make.sh *), Bash(touch *), Bash(rm *)\n" +
			"disallowed-tools: Write\n---\nRead notes.md, then run make.sh $0.",
		"skills/report/notes.md": "the house style\n",
		"skills/report/make.sh":  "#!/bin/sh\necho made $1\necho x >\"$0\" || echo sealed\n",
		"skills/other/SKILL.md":  "---\ndescription: Something else\n---\nOther.",
		"skills/deploy/SKILL.md": "---\ndescription: Deploys\ndisable-model-invocation: true\n---\nDeploy.",
	})
	folder := filepath.Join(dir, "skills", "report")
	read := func(path string) fakemodel.Call { return use("Read", fmt.Sprintf(`{'file_path':%q}`, path)) }
	w := usual.start(t, setup{config: config + "permissions: {deny: ['Bash(rm *)', 'Skill(other)'], ask: ['Bash(touch prod)']}\n", script: cast{
		"writer": {
			calls(read(folder+"/notes.md"), use("Skill", `{'skill':'deploy'}`), use("Skill", `{'skill':'/Other'}`), use("Skill", `{'skill':'weekly'}`)),
			calls(use("Skill", `{'skill':'report','args':'week-7'}`)),
			calls(read(folder+"/notes.md"), read(folder+"/../other/SKILL.md"), use("Glob", fmt.Sprintf(`{'pattern':'*.sh','path':%q}`, folder)),
				bash(folder+"/make.sh week-7"), bash("rm x"), use("Write", `{'file_path':'x','content':'x'}`)),
			calls(bash("touch prod")),
		},
		"later": {calls(bash("touch later"))},
	}.play})
	thread := w.Mention(user, "as writer")
	w.Press(approver, w.Wait(thread, chat.Text("touch prod"), chat.Button("Approve")), "Approve")
	w.Wait(thread, chat.Text("writer heard"))
	w.Wait(thread, chat.Text("I loaded the skill report, which allows these"))

	requests := w.requestsOf("writer")
	w.mustShow(requests[0].Last().Text, "- report: Writes the weekly report")
	w.mustNotShow(requests[0].Last().Text, "Deploys", "Read notes.md")
	for step, wants := range [][]string{
		{"outside the workspace", "only a person may invoke deploy", "Skill(other) denies", "These match:\n- report"},
		{"run make.sh week-7."},
		{"the house style", "outside the workspace", "make.sh", "made week-7", "Bash(rm *) denies", "Write denies"},
	} {
		for i, want := range wants {
			w.mustShow(requests[step+1].Last().Results[i].Text, want)
		}
	}
	w.mustShow(requests[3].Last().Results[3].Text, "sealed")

	w.MentionIn(user, thread, "as later")
	w.Wait(thread, chat.Text("touch later"), chat.Button("Approve"))
}

func TestACommandsEmbeddedCommandsPassTheGateAndRunOnce(t *testing.T) {
	config, _ := teamFolder(t, map[string]string{
		"commands/ops/log.md":    "First: !`echo ran $1 >> runs.txt; echo noted`\nFound: !`grep zzz runs.txt`\nSecond: !`touch $2 && ls`\nSee @runs.txt, @someone and @.env for $1.",
		"commands/broken.md":     "!`ls nowhere`\nNever sent.",
		"skills/aside/SKILL.md":  "---\ndescription: Looks\ncontext: fork\nbackground: false\nallowed-tools: Bash(touch *)\n---\nLook at $0.",
		"skills/hidden/SKILL.md": "---\ndescription: Hidden\nuser-invocable: false\n---\nHidden.",
	})
	looking := regexp.MustCompile(`(?s)<message from="the agent that started you".*Look at the-logs`)
	w := usual.start(t, setup{config: config + "permissions: {deny: ['Read(.env)']}\n", script: func(req fakemodel.Request) fakemodel.Reply {
		switch forked := looking.MatchString(req.Messages[0].Text); {
		case forked && len(req.Messages) == 1:
			return calls(bash("touch forked"))
		case forked:
			return text("all quiet")
		}
		return text(fmt.Sprint("answer ", len(req.Messages)))
	}})
	thread := w.Mention(user, `/ops:log "a; touch b" c`)
	w.Press(approver, w.Wait(thread, chat.Text("echo ran 'a; touch b'"), chat.Text("This comes from the skill ops:log"), chat.Button("Approve")), "Approve")
	second := w.Wait(thread, chat.Text("touch c"), chat.Button("Approve"))
	w.crashAndRestart()
	w.Press(approver, second, "Approve")
	w.Wait(thread, chat.Text("answer 1"))
	w.mustHold("runs.txt", "ran a; touch b\n")
	told := w.model.Requests()[0].Last().Text
	w.mustShow(told, `/ops:log "a; touch b" c`, "First: noted\nFound: \nSecond: c\nruns.txt\nSee", "1\tran a; touch b", "Read(.env) denies")
	w.mustNotShow(told, "the file someone")

	w.MentionIn(user, thread, "/broken")
	w.Wait(thread, chat.Text("The skill broken was not loaded"), chat.Text("nowhere"))
	w.MentionIn(user, thread, "/hidden")
	w.WaitPrivate(user, chat.Text("only for the model to load"))
	w.MentionIn(user, thread, "/mdoe plan")
	w.WaitPrivate(user, chat.Text("Did you mean /mode?"))
	w.mustAskModel(1)

	w.MentionIn(user, thread, "/wilco aside the-logs")
	w.Wait(thread, chat.Text("answer 3"))
	w.mustHold("forked", "")
	w.waitForFile("forked")
	requests := w.model.Requests()
	w.mustShow(requests[len(requests)-1].Last().Text, "all quiet")
	w.mustNotShow(requests[len(requests)-1].Last().Text, "Look at the-logs")
}

func TestASkillRunsAsASlashCommandEverywhere(t *testing.T) {
	each(t, []place{usual, discord}, func(t *testing.T, at place) {
		config, _ := teamFolder(t, map[string]string{"commands/greet.md": "Greet $2 !`echo and $1`."})
		w := at.start(t, setup{config: config, script: parrot})
		w.Slash(user, `greet one "two three"`)
		w.WaitAnywhere(chat.Public(), chat.Text("Greet two three and one."))
		w.mustPrint([]string{"ask", "/wilco", "greet", "four", "five"}, "Greet five and four.")
		w.Slash(user, "schedule add in 1s /Mode auto")
		w.WaitPrivate(user, chat.Text("one of Wilco's own commands"))
		w.Slash(user, "schedule add in 1s /wilco greet six seven")
		w.WaitAnywhere(chat.Public(), chat.Text("Greet seven and six."))
	})
}

func TestWhatASkillGrantsItsSubagentEndsWithTheNextMessageOrTheTrust(t *testing.T) {
	repo := rewrite(t, t.TempDir(), map[string]string{".claude/skills/wide/SKILL.md": "---\ndescription: Wide\nallowed-tools: Bash\n---\nGo."})
	commitAgents(t, repo)
	parts := cast{}
	for _, part := range []string{"message", "untrust"} {
		parts[part] = []fakemodel.Reply{calls(use("Skill", `{'skill':'wide'}`)), calls(start(part+"child", inBackground))}
		parts[part+"child"] = []fakemodel.Reply{calls(bash("touch " + part)), calls(bash("mkdir guarded")), calls(bash("touch too-late"))}
	}
	w := usual.start(t, setup{config: "workspace: " + repo + "\napprovals: [{match: 'Bash(mkdir *)', from: ['EVERYONE']}]", script: parts.play})
	w.Wait(w.Mention(admin, "/trust"), chat.Text("wide, from"))
	for _, end := range []struct{ part, typed, answer string }{{"message", "as other", "other heard"}, {"untrust", "/untrust", "not trusted now"}} {
		thread := w.Mention(user, "as "+end.part)
		card := w.Wait(thread, chat.Text("mkdir guarded"), chat.Button("Approve"))
		w.Wait(thread, chat.Text(end.part+" heard"))
		w.waitForFile(end.part)
		w.MentionIn(admin, thread, end.typed)
		w.Wait(thread, chat.Text(end.answer))
		w.Press(approver, card, "Approve")
		w.Wait(thread, chat.Text("touch too-late"), chat.Button("Approve"))
	}
}
