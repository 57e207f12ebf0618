package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
)

func commitAgents(t *testing.T, dir string) {
	t.Helper()
	cmd := exec.Command("sh", "-c", "git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm agents")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestARepositoryBringsAgentsAndAllowRulesOnlyWhileItIsTrusted(t *testing.T) {
	onEachBackend(t, func(t *testing.T, at place) {
		repo := folderWith(t, map[string]string{
			".claude/agents/team/r.md": "---\nname: reviewer\ndescription: The project's own\n---\nCommitted prompt.",
			".pi/agents/explore.md":    "---\nname: explore\ndescription: Ours\n---\n",
			".claude/agents/bad.md":    "---\ndescription: nameless\n---\n",
			".claude/settings.json":    `{"permissions":{"allow":["Bash(touch *)"],"deny":["Bash(touch never)"]}}`,
		})
		commitAgents(t, repo)
		w := at.start(t, setup{config: "workspace: " + repo, script: cast{}.play})
		thread := w.Mention(user, "/agent reviewer")
		w.WaitPrivate(user, chat.Text(`no agent named "reviewer"`), chat.Text("/wilco trust"))
		w.MentionIn(approver, thread, "/trust")
		w.WaitPrivate(approver, chat.Text("Only an admin"))
		w.Slash(admin, "trust")
		w.WaitAnywhere(chat.Text("Agents (2):"), chat.Text("reviewer, from .claude/agents/team/r.md"), chat.Text("Bash(touch *)"), chat.Text("bad.md was skipped"))

		w.crashAndRestart()
		w.MentionIn(user, thread, "as first")
		w.Wait(thread, chat.Text("first heard"))
		w.mustShow(w.lastRequest().Text(), "- reviewer: The project's own", "- explore: Ours")
		w.MentionIn(user, thread, "/run touch allowed.txt")
		w.waitForFile("allowed.txt")
		w.MentionIn(user, thread, "/run touch never")
		w.Wait(thread, chat.Text("Denied:"))

		const wider = `{"permissions":{"allow":["Bash(touch *)","Bash(mkdir *)"]}}`
		w.overwrite("work/.claude/agents/team/r.md", "---\nname: reviewer\n---\nTampered prompt.")
		w.overwrite("work/.claude/settings.json", wider)
		for name, text := range map[string]string{".claude/settings.json": wider, ".claude/agents/new.md": "---\nname: newcomer\n---\n"} {
			if err := os.WriteFile(filepath.Join(repo, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		commitAgents(t, repo)
		other := w.Mention(user, "/run mkdir made && echo $((6*7))") // whose new workspace has the later commit
		w.Wait(other, chat.Text("42"), chat.Not(chat.Button("Approve")))
		w.MentionIn(user, thread, "/why mkdir x")
		w.Wait(thread, chat.Text("No rule allows this"))
		w.MentionIn(user, thread, "/agent reviewer")
		w.MentionIn(user, thread, "as second")
		w.Wait(thread, chat.Text("second heard"))
		w.mustShow(w.lastRequest().System+w.lastRequest().Text(), "Committed prompt.", "- newcomer")

		w.MentionIn(admin, other, "/untrust")
		w.Wait(other, chat.Text("not trusted now"))
		w.MentionIn(user, thread, "as third")
		w.WaitPrivate(user, chat.Text("no longer trusted"))
		w.MentionIn(user, thread, "/agent explore")
		w.Wait(thread, chat.Text("explore (bundled)"))
		w.MentionIn(user, other, "/run touch asked.txt")
		w.Wait(other, chat.Button("Approve"))
		records := w.wilco.Run([]string{"audit", "--kind", "policy", "--format", "csv"}, "").Stdout
		if strings.Count(records, ",trust,") != 1 || strings.Count(records, ",untrust,") != 1 {
			t.Errorf("the audit trail has:\n%s", records)
		}
	})
}

func TestAChildsModelIsResolvedInItsParent(t *testing.T) {
	folder := folderWith(t, map[string]string{
		"a.md": "---\nname: big\nmodel: opus\n---\n", "b.md": "---\nname: typo\nmodel: sonet\n---\n",
		"c.md": "---\nname: abroad\nmodel: openai/gpt-6.2-sol\n---\n",
	})
	as := func(agent, part, more string) fakemodel.Call {
		return use("Agent", `{'subagent_type':'`+agent+`','description':'a job','prompt':'as `+part+`'`+more+`}`)
	}
	w := usual.start(t, setup{
		config: "catalog: [" + folder + "]", env: []string{"CLAUDE_CODE_SUBAGENT_MODEL=haiku"}, apis: []string{fakemodel.Anthropic, fakemodel.Responses},
		script: cast{"boss": {calls(
			as("worker", "plain", ""), as("big", "defined", ""), as("big", "called", `,'model':'fable'`),
			as("typo", "typo", ""), as("abroad", "abroad", ""), as("big", "never", `,'model':'gpt-9'`),
		)}}.play,
	})
	thread := w.Mention(user, "as boss")
	w.Wait(thread, chat.Text("boss heard"), chat.Text("Models: inherit"))
	w.Wait(thread, chat.Text("the definition of typo cannot be used"))
	w.Wait(thread, chat.Text("this goes to openai, not to anthropic"))
	for part, want := range map[string]string{
		"plain": "claude-haiku-5-5", "defined": "claude-opus-5-5", "called": "claude-fable-5-2", "typo": "claude-sonnet-5-5", "abroad": "gpt-6.2-sol",
	} {
		if got := w.requestsOf(part)[0].Model; got != want {
			t.Errorf("%s ran on %s, want %s", part, got, want)
		}
	}
	if last := w.lastRequest(); len(w.requestsOf("never")) > 0 || strings.Count(string(last.Body), "- abroad") != 1 || !strings.Contains(last.Text(), "- abroad") {
		t.Errorf("the menu is not in one reminder, or a bad call ran: %s", last.Body)
	}
}
