// Package firstrun follows a new user through the built binary: init, doctor and serve.
package firstrun

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakediscord"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/fakeslack"
	"github.com/wilco/wilco/tests/harness"
)

// run expects an exit code, some words, and no secret.
func run(t *testing.T, w *harness.Wilco, command string, answers []string, code int, words ...string) {
	t.Helper()
	result := w.Run(strings.Fields(command), strings.Join(answers, "\r\n")+"\r\n")
	t.Log(result.Output())
	if result.ExitCode != code {
		t.Fatalf("wilco %s exited with %d, want %d", command, result.ExitCode, code)
	}
	output := strings.Join(strings.Fields(result.Output()), " ")
	for _, want := range words {
		if !strings.Contains(output, want) {
			t.Errorf("wilco %s did not say %q", command, want)
		}
	}
	for _, secret := range []string{fakeslack.BotToken, fakeslack.AppToken, fakediscord.BotToken, fakemodel.Key, "mistyped"} {
		if strings.Contains(output, secret) {
			t.Errorf("wilco %s printed the secret %q", command, secret)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func files(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(filepath.Join(dir, path)) // a folder has none
		found[path] = string(content)
		return err
	}))
	return found
}

func repository(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "greeting"), []byte("hello\n"), 0o600))
	git := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first")
	git.Dir, git.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	must(t, git.Run())
	return dir
}

func copyGreeting(req fakemodel.Request) fakemodel.Reply {
	if len(req.Results()) > 0 {
		return fakemodel.Reply{Text: "Copied."}
	}
	return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "Bash", Input: `{"command":"cp greeting copy"}`}}}
}

func mainJob(t *testing.T, w *harness.Wilco, c *chat.Chat) {
	t.Helper()
	thread := c.Mention(chat.Alice, "copy the greeting")
	c.Press(chat.Alice, c.Wait(thread, chat.Button("Approve")), "Approve")
	c.Wait(thread, chat.Text("Copied."))
	if text, _ := w.WorkspaceFile("copy"); text != "hello\n" {
		t.Errorf("the copy holds %q", text)
	}
}

func TestFromNothingToSlack(t *testing.T) {
	t.Parallel()
	slack, model := fakeslack.Start(t, fakeslack.Options{}), fakemodel.Start(t, copyGreeting)
	model.Configure(fakemodel.Options{Models: []string{"claude-sonnet-5-5"}})
	w := harness.Prepare(t, harness.Options{Env: []string{"SLACK_API_URL=" + slack.APIURL(), "ANTHROPIC_BASE_URL=" + model.URL}})
	dotEnv := filepath.Join(w.Dir(), ".env")
	must(t, os.WriteFile(dotEnv, []byte("# mine\nOTHER=kept"), 0o644))

	run(t, w, "init", []string{"slack", fakeslack.AppToken, fakeslack.BotToken}, 1, "new_app=1&manifest_json=%7B", "that is Slack's app-level token")
	run(t, w, "init", []string{"Slack ", "“ " + fakeslack.BotToken + "”", `export SLACK_APP_TOKEN="` + fakeslack.AppToken + `"`, "", "mistyped-key"}, 1, "did not accept the API key")
	run(t, w, "init", []string{"web", "", "OPENAI_API_KEY=mistyped-key"}, 1, "not a value for ANTHROPIC_API_KEY")
	run(t, w, "init", []string{"", "", "", "", fakemodel.Key, "", repository(t), "<@" + slack.UserID(chat.Alice) + "|alice>"}, 0, "Enter keeps SLACK_BOT_TOKEN", "Done.")
	want := "# mine\nOTHER=kept\nSLACK_APP_TOKEN=" + fakeslack.AppToken + "\nSLACK_BOT_TOKEN=" + fakeslack.BotToken + "\nANTHROPIC_API_KEY=" + fakemodel.Key + "\n"
	before := files(t, w.Dir())
	if info, err := os.Stat(dotEnv); err != nil || info.Mode().Perm() != 0o600 || before[".env"] != want {
		t.Errorf(".env is %v, and holds:\n%s", info, before[".env"])
	}
	run(t, w, "init", make([]string, 8), 0, "Done.")
	run(t, w, "doctor", nil, 0, "ok slack scopes", "ok slack app token", "ok slack people "+slack.ID(chat.Alice), "ok model", "ok workspace", "ok sandbox")
	if diff := cmp.Diff(before, files(t, w.Dir())); diff != "" || len(model.Requests()) > 0 || slack.Sockets() > 0 {
		t.Errorf("a second init and doctor had an effect:\n%s", diff)
	}

	must(t, os.WriteFile(dotEnv, []byte(want+"WILCO_AUDIT_KEY=the-first-key\n"), 0o600))
	w.Restart()
	slack.Connect(w.BaseURL())
	slack.Configure(func(o *fakeslack.Options) { o.MissingScopes = []string{"files:write"} })
	model.Configure(fakemodel.Options{Models: []string{"another"}})
	must(t, os.WriteFile(filepath.Join(w.Dir(), "wilco.yaml"), []byte(before["wilco.yaml"]+"  approvers: [slack:U404, slack-group:S404]\n"), 0o600))
	run(t, w, "doctor", nil, 1, "ok server running and ready", "FAIL slack scopes the app lacks files:write;", "slack:U404: Slack knows nobody",
		"S404: That user group does not exist", "FAIL model anthropic has no model", "4 of the checks failed")
	model.Configure(fakemodel.Options{})
	mainJob(t, w, chat.On(t, slack))
	if silent := w.Run([]string{"ask", "/run", "true"}, "y\n"); silent.ExitCode != 0 || silent.Stdout != "" {
		t.Errorf("a command that prints nothing gave %+v", silent)
	}

	w.Terminate()
	must(t, os.WriteFile(filepath.Join(w.Dir(), "wilco.yaml"), []byte("peple: x\n"), 0o600))
	must(t, os.WriteFile(dotEnv, []byte(want+"WILCO_AUDITKEY=the-first-key\n"), 0o600))
	before = files(t, w.Dir())
	run(t, w, "doctor", nil, 1, `did you mean "people"?`, "ok slack bot token", "ok store", "did you mean WILCO_AUDIT_KEY?", "FAIL audit key the audit trail was written with a key")
	if !cmp.Equal(before, files(t, w.Dir())) {
		t.Error("doctor changed the files of a stopped server")
	}
}

func TestFromNothingToDiscordOnServers(t *testing.T) {
	t.Parallel()
	discord, model := fakediscord.Start(t, fakediscord.Options{NoContentIntent: true}), fakemodel.Start(t, copyGreeting)
	model.Configure(fakemodel.Options{Models: []string{"gpt-6.2-sol"}})
	servers := harness.Servers(t)
	w := harness.Prepare(t, harness.Options{Backend: servers, Env: []string{"DISCORD_API_URL=" + discord.URL(), "OPENAI_BASE_URL=" + model.URL + "/v1"}})

	run(t, w, "init", []string{"discord", "Bot " + fakediscord.BotToken, "openai", fakemodel.Key, "", repository(t), "404"}, 1,
		"Still to do: replies in threads", "authorize?client_id="+fakediscord.AppID, "nobody in Discord has this id")
	run(t, w, "doctor", nil, 1, "FAIL discord intent", "ok discord server", "ok redis", "ok nats", "ok model openai/gpt-6.2-sol", "warn admins", "1 of the checks")
	expectEmpty(t, servers)
	discord.Configure(func(o *fakediscord.Options) { o.NoContentIntent = false })

	w.Restart()
	discord.Connect(w.BaseURL())
	c := chat.On(t, discord)
	c.Slash(chat.Alice, "claim "+w.ClaimCode())
	c.WaitPrivate(chat.Alice, chat.Text("now Wilco's admin"))
	run(t, w, "doctor --role bot", nil, 0, "ok admins "+discord.ID(chat.Alice))
	mainJob(t, w, c)
}

func expectEmpty(t *testing.T, servers harness.Backend) {
	t.Helper()
	options, err := redis.ParseURL(servers.Redis.URL())
	must(t, err)
	client := redis.NewClient(options)
	defer client.Close()
	keys, err := client.DBSize(t.Context()).Result()
	must(t, err)
	conn, err := nats.Connect(servers.NATS.ClientURL())
	must(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	must(t, err)
	account, err := js.AccountInfo(t.Context())
	must(t, err)
	if keys > 0 || account.Streams > 0 {
		t.Errorf("doctor made %d keys and %d streams", keys, account.Streams)
	}
}

func TestTheCommandLineExplainsItself(t *testing.T) {
	t.Parallel()
	w := harness.Prepare(t, harness.Options{})
	run(t, w, "--version", nil, 0, "wilco version ")
	run(t, w, "__complete serve --role w", nil, 0, "bot worker")
	run(t, w, "completion bsh", nil, 1, "wilco completion has bash, zsh")
	run(t, w, "token create", nil, 1, "this takes NAME; see wilco token create --help")
	before := files(t, w.Dir())
	run(t, w, "plugin list", nil, 0, "There are no plugins")
	if diff := cmp.Diff(before, files(t, w.Dir())); diff != "" {
		t.Errorf("listing the plugins made files:\n%s", diff)
	}
}
