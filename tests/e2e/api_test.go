package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/wilco/wilco/bot/web"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
	"github.com/wilco/wilco/tests/harness"
)

func (w *world) newToken(name string) string {
	w.t.Helper()
	result := w.wilco.Run([]string{"token", "create", name}, "")
	if result.ExitCode != 0 {
		w.t.Fatalf("%+v", result)
	}
	return strings.TrimSpace(result.Stdout)
}

// askWith runs wilco ask as on another machine, which has no data folder.
func (w *world) askWith(token, stdin string, args ...string) string {
	remote := harness.Prepare(w.t, harness.Options{Env: []string{"WILCO_URL=" + w.wilco.BaseURL(), "WILCO_TOKEN=" + token}})
	return remote.Run(append([]string{"ask"}, args...), stdin).Output()
}

func TestANamedTokenStartsFollowsAndStopsItsOwnThreads(t *testing.T) {
	onEachBackend(t, func(t *testing.T, at place) {
		w := at.start(t, setup{
			config: "approvers_channel: slack:" + fakeslack.MainChannel,
			script: cast{"worker": {calls(bash(countRun))}}.play,
		})
		ci, other, api := w.newToken("ci"), w.newToken("other"), w.wilco.BaseURL()+"/api/"
		w.mustExit(1, "Revoke it first", "token", "create", "CI")
		post := func(token, path, body string) (accepted web.Accepted) {
			if err := json.Unmarshal([]byte(w.call(http.StatusAccepted, http.MethodPost, api+path, token, body)), &accepted); err != nil {
				t.Fatal(err)
			}
			return accepted
		}
		follow := func(token string, a web.Accepted) string {
			return w.call(http.StatusOK, http.MethodGet, api+"threads/"+a.Thread+"/events?until="+a.Request, token, "")
		}
		body := fmt.Sprintf(`{"id":%q,"text":"as worker"}`, web.NewRequestID())
		started := post(ci, "threads", body)
		if again := post(ci, "threads", body); again != started {
			t.Errorf("a repeat gave %v after %v", again, started)
		}
		w.WaitAnywhere(chat.Button("Approve"), chat.Text("token ci"))
		seen := follow(other, post(other, "threads/"+started.Thread+"/stop", ""))
		w.mustShow(seen, "Nothing is running")
		w.mustNotShow(seen, "as worker")
		w.mustShow(w.askWith(ci, "", "--thread", started.Thread, "/status"), "has the role user", "On a request from token ci")
		w.mustShow(w.askWith(ci, "", "--thread", started.Thread, "/mode auto"), "Only an approver")
		w.mustExit(0, "Show this list", "ask", "--thread", started.Thread, "/help") // for the operator alone, as a sign-in link is
		post(ci, "threads/"+started.Thread+"/stop", "")
		seen = follow(ci, started)
		w.mustShow(seen, `"phase":"stopped"`, "Only an approver")
		w.mustNotShow(seen, `"help":true`)
		w.mustAskModel(1)
		w.mustHaveRun(0)

		w.mustShow(w.askWith(ci, "", "/schedule add in 1s as worker"), "Added schedule")
		w.WaitN(2, chat.Text("token ci"), chat.Text("runs.txt"))

		for _, path := range []string{"threads", "tokens"} {
			w.call(http.StatusForbidden, http.MethodGet, api+path, ci, "")
		}
		w.call(http.StatusForbidden, http.MethodPost, api+"links", ci, "")
		w.mustExit(0, "", "token", "revoke", "ci")
		w.call(http.StatusUnauthorized, http.MethodPost, api+"threads", ci, body)
		w.mustShow(w.askWith(ci, "", "hello"), "refused the token in WILCO_TOKEN")
		w.mustNotShow(w.wilco.Run([]string{"token", "list"}, "").Stdout, "ci", other)
		w.mustExit(0, "create api:ci", "audit", "--kind", "policy")
	})
}

func TestALinkedTokenHasItsPersonsRights(t *testing.T) {
	each(t, []place{usual, discord}, func(t *testing.T, at place) {
		w := at.start(t, setup{})
		w.people = fmt.Sprintf("people: {approvers: [%q], links: [[%q, \"api:bob-laptop\"], [%q, \"api:nobody\"]]}\n", w.Group("oncall", approver), w.ID(approver), w.ID(user))
		w.restartWith("")
		token := w.newToken("bob-laptop")
		w.mustExit(0, w.ID(approver), "token", "list")
		w.mustShow(w.askWith(token, "y\n", "/run "+countRun), "Done")
		w.mustHaveRun(1)
		w.mustShow(w.askWith(w.newToken("nobody"), "", "/status"), "who has none here")
	})
}
