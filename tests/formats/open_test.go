package formats

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/storage"
	st "github.com/wilco/wilco/storage/storagetest"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
)

func TestEveryFormatOpensWholeAndGoesOn(t *testing.T) {
	for version := 1; version <= storage.FormatVersion; version++ {
		for _, as := range []shape{folder, servers, backup} {
			t.Run(fmt.Sprint(version, "/", as), func(t *testing.T) {
				t.Parallel()
				s := unpack(t, as, version)
				if as == backup {
					s.mustExit(0, "Restored.", "restore", backupFile)
				}
				s.serve()
				s.Wait(s.Granted, chat.Text("This waited in an inbox."))
				s.Wait(s.Granted, chat.Text("This waited in NATS."))
				s.checkConsole()
				s.checkPauseAndSchedules()
				s.checkCard()
				s.checkHistory()
				s.checkWorkspace()
				s.checkRights(as == backup)
				s.checkAudit()
				st.Equal(t, len(s.model.Refusals()), 0)
			})
		}
	}
}

func sessionOf(thread chat.Thread) string { return "slack:" + thread.Channel + ":" + thread.Root }

// checkConsole comes before anything that would mend an index or add to usage.
func (s *site) checkConsole() {
	s.Slash(user, "console")
	console, finished := s.wilco.Console(s.WaitPrivate(user, chat.Text("#code=")).Text), "?session="+sessionOf(s.Finished)
	s.mustShow(console.Get("threads"), "as fixer", "as deployer", "/run mkdir -p out")
	s.mustShow(console.Get("waiting"), "runs.txt")
	s.mustShow(console.Get("schedules"), "as annalist", "as watchman")
	s.mustShow(console.Get("tasks"+finished), "the survey")
	s.mustShow(console.Get("transcript"+finished+"/1"), "other.txt", "kept", "The helper has finished.")
	transcript := console.Get("transcript" + finished)
	s.mustShow(transcript, "as fixer", "original", "mended", "The fixer has finished.")
	output := console.Get("file" + finished + "&seq=" + gjson.Get(transcript, "steps.#(post.output.whole).seq").Raw)
	st.Equal(s.t, strings.Count(output, largeLine), largeLines)

	month := gjson.Get(transcript, "steps.0.post.at").Time().In(time.UTC).Format("2006-01")
	spent := gjson.Get(console.Get("usage?month="+month), "models.0")
	if spent.Get("requests").Int() != 7 || spent.Get("tokens").Int() == 0 || spent.Get("usd").Float() == 0 {
		s.t.Errorf("want the cost of seven requests in %s, got %s", month, spent.Raw)
	}
}

func (s *site) checkPauseAndSchedules() {
	st.Equal(s.t, len(s.model.Requests()), 0)
	s.Slash(admin, "resume")
	s.WaitAnywhere(chat.Text("The watchman has finished."))
	s.ask(user, s.Granted, "/schedule list", "as annalist", "Europe/Berlin")
}

// checkCard presses the button that the earlier release posted.
func (s *site) checkCard() {
	card := s.Wait(s.Parked, chat.Button("Approve"))
	s.Press(approver, card, "Approve")
	s.Wait(s.Parked, chat.Text("The deployer has finished."))
	s.Wait(s.Parked, chat.Same(card), chat.NoButtons())
	s.Press(admin, card, "Approve")
	s.WaitPrivate(admin, chat.Text("already approved by bob"))
	runs, _ := s.wilco.WorkspaceFile("runs.txt")
	st.Equal(s.t, runs, "ran\n")
	s.mustShow(string(s.requestOf("deployer").Body), "One step at a time.") // whose signature the model checks
}

func (s *site) requestOf(part string) fakemodel.Request {
	requests := s.model.Requests()
	return requests[slices.IndexFunc(requests, func(req fakemodel.Request) bool {
		return slices.Contains(cue.FindAllString(req.Text(), -1), "as "+part)
	})]
}

// checkHistory has a plugin's command go on with the thread.
func (s *site) checkHistory() {
	s.ask(user, s.Finished, "/kit:greet", "The greeter has finished.")
	s.mustShow(s.requestOf("greeter").Text(), "as fixer", "original", "The helper has finished.", "The fixer has finished.", largeLine)
	st.Equal(s.t, len(s.Find(chat.Text("The fixer has finished."))), 1)
	s.ask(user, s.Finished, "/memory", "Deploys wait for Tuesday.", "This waited in NATS.")
}

func (s *site) checkWorkspace() {
	s.ask(user, s.Finished, "/diff", "-original", "+mended")
	s.ask(user, s.Finished, "/undo", "undid", "base.txt")
	s.ask(user, s.Finished, "/run cat base.txt other.txt && git log --format=%s", "original\nkept\nbase")
}

// checkRights expects a restore to void what may have been taken back since.
func (s *site) checkRights(restored bool) {
	if restored {
		s.ask(user, s.Finished, "/mode", "The mode is manual")
		s.Wait(s.Granted, chat.Text("grants are void"))
		return
	}
	s.ask(user, s.Finished, "/mode", "The mode is code-only")
	s.ask(user, s.Granted, "/run mkdir -p out", "Done")
	s.mustExit(0, "ci", "token", "list")
}

// checkAudit finds old records and new ones in one chain.
func (s *site) checkAudit() {
	s.mustExit(0, "intact", "audit", "verify")
	var approved []string
	for line := range strings.Lines(s.mustExit(0, "", "audit", "--outcome", "approved", "--format", "jsonl")) {
		var call struct {
			Input    struct{ Command string }
			Deciders []string
			Result   string
		}
		st.OK(s.t, json.Unmarshal([]byte(line), &call))
		approved = append(approved, fmt.Sprint(call))
	}
	st.Equal(s.t, approved, []string{"{{mkdir -p out} [slack:U02] ok}", "{{echo ran >> runs.txt} [slack:U02] ok}"})
}
