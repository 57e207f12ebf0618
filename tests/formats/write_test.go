package formats

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/testredis"
	"github.com/wilco/wilco/storage"
	st "github.com/wilco/wilco/storage/storagetest"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/fakeslack"
	"github.com/wilco/wilco/tests/harness"
)

// scenarioConfig lets nothing lapse for a century.
const scenarioConfig = `model: anthropic/claude-sonnet-5-5
workspace: project
people: {admins: ["slack:U03"], approvers: ["slack:U02"], users: ["slack:*"]}
permissions: {allow: ["Bash(yes *)"]}
approval_timeout: 876000h
retention: {threads: forever, workspaces: forever, copies: forever, mirrors: forever}
pace_chat: false
`

const projectScript = `mkdir -p project kit/.claude-plugin kit/commands
echo '{"name":"kit"}' >kit/.claude-plugin/plugin.json; echo 'as greeter' >kit/commands/greet.md
cd project; git init -q -b main --template=; echo original >base.txt; echo kept >other.txt
git add .; git -c user.name=a -c user.email=a@example.com commit -qm base`

const (
	largeLine  = "one line of a large output\n"
	largeLines = 5000
)

// parts lists the calls of each part that the model plays, one for each reply.
var parts = map[string][]fakemodel.Call{
	"fixer": {
		{Name: "Read", Input: `{"file_path":"base.txt"}`},
		{Name: "Edit", Input: `{"file_path":"base.txt","old_string":"original","new_string":"mended"}`},
		{Name: "Agent", Input: `{"subagent_type":"general-purpose","description":"the survey","prompt":"as helper"}`},
	},
	"helper":   {{Name: "Read", Input: `{"file_path":"other.txt"}`}},
	"deployer": {{Name: "Bash", Input: `{"command":"echo ran >> runs.txt"}`}},
}

var cue = regexp.MustCompile(`(?m)^as (\w+)`)

// play takes its part from the last message that says "as NAME".
func play(req fakemodel.Request) fakemodel.Reply {
	name, step := "nobody", 0
	for _, message := range req.Messages {
		if found := cue.FindAllStringSubmatch(message.Text, -1); message.Role == "assistant" {
			step++
		} else if found != nil {
			name, step = found[len(found)-1][1], 0
		}
	}
	if step >= len(parts[name]) {
		return fakemodel.Reply{Text: "The " + name + " has finished."}
	}
	call := parts[name][step]
	call.ID = fmt.Sprint("toolu_", name, step)
	return fakemodel.Reply{Thinking: "One step at a time.", Calls: []fakemodel.Call{call}}
}

// TestWrite never replaces a fixture. To redo one that no release has written, delete it first.
func TestWrite(t *testing.T) {
	if !*write {
		t.Skip("needs -write")
	}
	for _, as := range []shape{folder, servers, backup} {
		archive := st.Must(filepath.Abs(as.fixture(storage.FormatVersion)))(t)
		if _, err := os.Stat(archive); err == nil {
			continue
		}
		backend, nats := harness.Embedded, t.TempDir()
		if as == servers {
			backend = harness.Backend{Redis: testredis.Start(t), NATS: harness.NATSIn(t, filepath.Join(nats, natsFolder))}
		}
		s := newSite(t, backend, scenarioConfig)
		s.live()
		s.offline(s.leaveForLater)
		s.Messages = s.slack.Save()
		st.OK(t, os.WriteFile(s.path(chatFile), st.Must(json.Marshal(s.past))(t), 0o600))
		files := []string{"wilco.yaml", "project", chatFile}
		switch as {
		case folder:
			files = append(files, "data")
		case servers:
			backend.NATS.Shutdown()
			backend.NATS.WaitForShutdown()
			st.OK(t, os.WriteFile(s.path(redisFile), dump(t, backend.Redis), 0o600))
			files = append(files, redisFile, "-C", nats, natsFolder)
		case backup:
			s.mustExit(0, "Backed up", "backup", backupFile)
			s.mustNameNoMachine(run(t, s.wilco.Dir(), "tar", "-xzOf", backupFile))
			files = append(files, backupFile)
		}
		fresh := filepath.Join(t.TempDir(), "fresh.tar.gz")
		run(t, s.wilco.Dir(), append([]string{"tar", "--owner=0", "--group=0", "--numeric-owner", "--exclude=data/*token", "--exclude=data/*key", "-czf", fresh}, files...)...)
		s.mustNameNoMachine(run(t, ".", "tar", "-xzOf", fresh))
		st.OK(t, os.MkdirAll(filepath.Dir(archive), 0o755))
		st.OK(t, os.WriteFile(archive, st.Must(os.ReadFile(fresh))(t), 0o644))
	}
}

// live leaves something of every kind in the store, and stops the server.
func (s *site) live() {
	run(s.t, s.wilco.Dir(), "sh", "-ec", projectScript)
	s.serve()

	s.Finished = s.Mention(approver, "/mode code-only")
	s.Wait(s.Finished, chat.Text("mode to code-only"))
	s.ask(user, s.Finished, "/memory add Deploys wait for Tuesday.", "Deploys wait for Tuesday.")
	s.ask(user, s.Finished, "as fixer", "The fixer has finished.")
	s.MentionIn(user, s.Finished, fmt.Sprintf("/run yes %s | head -n %d", strings.TrimSpace(largeLine), largeLines))
	s.Wait(s.Finished, chat.HasFile())

	s.Granted = s.Mention(user, "/run mkdir -p out")
	s.Press(approver, s.Wait(s.Granted, chat.Button("Allow for this thread")), "Allow for this thread")
	s.Wait(s.Granted, chat.Text("Done"))

	s.Parked = s.Mention(user, "as deployer")
	s.Wait(s.Parked, chat.Button("Approve"))
	s.mustExit(0, "", "token", "create", "ci")

	// The pause keeps a schedule due, whenever the fixture is opened.
	s.ask(admin, s.Granted, "/pause", "Paused")
	s.ask(user, s.Granted, "/schedule add 30 9 1 jan * Europe/Berlin as annalist", "Added schedule", "Europe/Berlin")
	s.ask(user, s.Granted, "/schedule add in 1s as watchman", "Added schedule")
	s.wilco.Terminate()
}

// leaveForLater adds what the binary would have dealt with at once, or signed with the machine's name.
func (s *site) leaveForLater(store storage.Store, bus *dispatcher.Bus) {
	t, ctx := s.t, s.t.Context()
	installer := library.Installer{Registry: library.Library{Store: store, Bus: bus, Dir: s.path("data/library")}, By: "operator@example", Out: io.Discard}
	st.OK(t, installer.Add(ctx, library.Wish{Source: s.path("kit")}))

	note := func(text string) wire.Request {
		return wire.Request{
			ID: text, At: time.Now(), From: wire.Person{ID: s.ID(user), Name: string(user), Standing: wire.Member},
			Thread:  wire.Thread{Platform: wire.Slack, Team: fakeslack.TeamID, Channel: s.Granted.Channel, ID: s.Granted.Root},
			Command: &wire.Command{Name: wire.Memory, Args: "add " + text},
		}
	}
	admitted := note("This waited in an inbox.")
	st.OK(t, dispatcher.Enqueue(ctx, store, bus, admitted.Thread.Session(), admitted.ID, dispatcher.Input{Request: &admitted, Role: gate.User}))
	st.OK(t, bus.Submit(ctx, note("This waited in NATS.")))

	rewrite(t, store, func(row storage.Row) bool { // usage, for one, lasts 400 days
		if row.Record == nil || row.Record.Expires.IsZero() {
			return false
		}
		row.Record.Expires = row.Record.Expires.AddDate(100, 0, 0)
		return true
	})
}

// mustNameNoMachine lets only temporary folders through, which the audit trail records.
func (s *site) mustNameNoMachine(contents string) {
	host, checkout := st.Must(os.Hostname())(s.t), st.Must(filepath.Abs("../.."))(s.t)
	for _, name := range []string{host, checkout, os.Getenv("HOME")} {
		if len(name) > 4 && strings.Contains(contents, name) { // anything shorter turns up by chance
			s.t.Fatalf("the fixture holds %q", name)
		}
	}
}
