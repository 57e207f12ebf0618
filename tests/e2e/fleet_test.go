package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/redis"
	st "github.com/wilco/wilco/storage/storagetest"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/fakeslack"
	"github.com/wilco/wilco/tests/harness"
)

func get(t testing.TB, url string, headers ...string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// metric is 0 for one that has not been counted yet.
func metric(t testing.TB, wilco *harness.Wilco, name string) float64 {
	t.Helper()
	_, page := get(t, wilco.BaseURL()+"/metrics")
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)$`).FindStringSubmatch(page)
	if match == nil {
		return 0
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

// firstReplyHangs gives a script, and a wait for its first request.
func firstReplyHangs(t *testing.T, later string) (asked func() error, _ script) {
	var first sync.Once
	arrived := make(chan struct{})
	return func() error { <-arrived; return nil }, func(fakemodel.Request) fakemodel.Reply {
		reply := fakemodel.Reply{Text: later}
		first.Do(func() {
			reply.Hold = t.Context().Done()
			close(arrived)
		})
		return reply
	}
}

func TestOnePersonCannotStarveTheRest(t *testing.T) {
	onEachBackend(t, func(t *testing.T, at place) {
		hold := make(chan struct{})
		w := at.start(t, setup{config: "max_turns: 4", script: func(req fakemodel.Request) fakemodel.Reply {
			if strings.Contains(req.Text(), "slow") {
				return fakemodel.Reply{Hold: hold, Text: "Slow answer."}
			}
			return fakemodel.Reply{Text: "Quick answer."}
		}})
		w.Wait(w.Mention(user, "slow 1"), chat.Text("Thinking"))
		second := w.Mention(user, "slow 2")
		w.Wait(second, chat.Text("place 1"))
		third := w.Mention(user, "slow 3")
		w.Wait(third, chat.Text("place 2"))
		if got := metric(t, w.wilco, "wilco_queue_depth"); got < 2 {
			t.Errorf("the queue depth is %v", got)
		}

		w.Wait(w.Mention(bystander, "quick"), chat.Text("Quick answer."))
		w.MentionIn(user, third, "stop") // needs no room
		w.Wait(third, chat.Text("alice stopped"))
		close(hold)
		w.Wait(second, chat.Text("Slow answer."))
		w.mustAskModel(3)
	})
}

func TestAWorkerWithRoomTakesOverTheQueue(t *testing.T) {
	asked, script := firstReplyHangs(t, "From the new worker.")
	w := usual.onServers().start(t, setup{config: "max_turns: 1", script: script})
	w.Mention(user, "first")
	w.inTime("waiting for a model request", asked)
	queued := w.Mention(bystander, "second")
	w.Wait(queued, chat.Text("place 1"))
	w.another("worker")
	w.Wait(queued, chat.Text("From the new worker."))
}

func TestATurnThatQueuesForItsWorkspacesWorkerKeepsItsPlace(t *testing.T) {
	hold := make(chan struct{})
	w := usual.onServers().start(t, setup{config: "mode: auto\nmax_turns: 4", script: cast{
		"boss": {calls(behind(lingering)), text("It is under way.")}, "slow": {{Hold: hold, Text: "At last."}},
	}.play})
	thread := w.Mention(user, "as boss")
	w.watchLingerer() // which keeps the workspace here
	w.Wait(thread, chat.Text("Done in"))
	w.Wait(w.Mention(user, "as slow"), chat.Text("Thinking")) // and this is the person's whole share
	w.MentionIn(user, thread, "/run echo $((6*7))x")
	w.Wait(thread, chat.Text("place 1"))
	store := st.Must(redis.Open(t.Context(), w.options.Backend.Redis.URL()))(t)
	defer store.Close()
	id := "slack:" + thread.Channel + ":" + thread.Root
	events := func() int {
		return len(slices.DeleteFunc(st.ReadAll(t, store, id, false), func(e storage.Entry) bool { return e.Post }))
	}
	before := events()

	w.another("worker")
	time.Sleep(time.Second) // nothing signals that nothing happens; it looks at the queue four times
	st.Equal(t, events(), before)
	close(hold)
	w.Wait(thread, chat.Text("42x"))
}

func TestAMentionKeepsItsAttachmentsWhileRedisIsAway(t *testing.T) {
	w := usual.onServers().start(t, setup{script: callsThenReport(fakemodel.Call{Name: "Read", Input: `{"file_path":"attachments/note.txt"}`})})
	w.options.Backend.Redis.Stop()
	thread := w.Mention(user, "look", chat.File{Name: "note.txt", Data: []byte("sent in the dark")})
	w.wilco.WaitOutput("a request waits for the store")
	w.options.Backend.Redis.Restart()
	w.Wait(thread, chat.Text("Report:"), chat.Text("sent in the dark"))
}

func TestAThreadStaysWithTheWorkerThatHasItsWorkspace(t *testing.T) {
	w := usual.onServers().start(t, setup{config: "mode: auto"})
	thread := w.Mention(user, "/run touch $HOME/only-here")
	w.Wait(thread, chat.Text("Done"))
	options := w.options
	options.Args = []string{"--role", "worker"}
	other := harness.Start(t, options)
	for i := range 8 {
		w.MentionIn(user, thread, fmt.Sprintf("/run echo $((%d+100)) $(ls $HOME)", i))
		w.Wait(thread, chat.Text(fmt.Sprintf("%d only-here", i+100)))
	}
	if got := metric(t, other, `wilco_calls_total{outcome="ok"}`); got != 0 {
		t.Errorf("the other worker ran %v calls", got)
	}
}

func TestATurnThatKeepsCrashingWorkersIsSetAside(t *testing.T) {
	asked := make(chan struct{}, 10)
	w := usual.start(t, setup{script: func(req fakemodel.Request) fakemodel.Reply {
		if strings.Contains(req.Text(), "harmless") {
			return fakemodel.Reply{Text: "Fine now."}
		}
		asked <- struct{}{}
		return fakemodel.Reply{Hold: t.Context().Done()}
	}})
	thread := w.Mention(user, "poison")
	for range 4 {
		w.inTime("waiting for a model request", func() error { <-asked; return nil })
		w.crashAndRestart()
	}
	w.Wait(thread, chat.Text("set its work aside"))
	w.Reply(user, thread, "something harmless")
	w.Wait(thread, chat.Text("Fine now."))
	w.mustAskModel(5)
}

func TestASessionWhoseLogKeepsCrashingWorkersIsSetAside(t *testing.T) {
	w := usual.onServers().start(t, setup{script: says("Hello.")})
	thread := w.Mention(user, "hello")
	w.Wait(thread, chat.Text("Done"))
	w.wilco.Terminate()
	store := st.Must(redis.Open(t.Context(), w.options.Backend.Redis.URL()))(t)
	defer store.Close()
	for range 7 { // leases whose holders wrote nothing
		st.Must(store.Acquire(t.Context(), st.Work("slack:"+thread.Channel+":"+thread.Root), "crashed", 0))(t)
	}
	w.crashAndRestart()
	w.Wait(thread, chat.Text("set its work aside"), chat.Text("start a new thread"))
	w.Wait(w.Mention(user, "hello"), chat.Text("Hello."))
}

func TestARollingRestartIsInvisible(t *testing.T) {
	asked, script := firstReplyHangs(t, "Handed over.")
	w := usual.onServers().start(t, setup{role: "bot", script: script})
	old := w.another("worker")
	thread := w.Mention(user, "go")
	w.inTime("waiting for a model request", asked)
	w.another("worker")
	old.Terminate()
	w.Wait(thread, chat.Text("Handed over."))
	w.Wait(thread, chat.Text("Done"))
	w.mustFind(2, chat.In(thread))
}

func TestProbesMetricsAndLogs(t *testing.T) {
	w := usual.onServers().start(t, setup{env: []string{"WILCO_LOG_FORMAT=json"}, script: callsThenReport(bash(countRun))})
	thread := w.Mention(user, "go")
	w.Press(approver, w.Wait(thread, chat.Button("Approve")), "Approve")
	w.Wait(thread, chat.Text("Done"))
	w.wilco.WaitOutput(fmt.Sprintf(`"session":"slack:%s:%s"`, thread.Channel, thread.Root))
	for _, name := range []string{
		`wilco_turn_seconds_count{outcome="done"}`, `wilco_approval_seconds_count{outcome="approved"}`, "wilco_session_slots",
		`wilco_tokens_total{kind="output",model="anthropic/claude-sonnet-5-5"}`, `wilco_cost_usd_total{model="anthropic/claude-sonnet-5-5"}`,
	} {
		if metric(t, w.wilco, name) <= 0 {
			t.Errorf("%s is not counted", name)
		}
	}
	awaitReadiness(t, w.wilco, http.StatusOK)
	w.options.Backend.Redis.Stop()
	if status, body := get(t, w.wilco.BaseURL()+"/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "store") {
		t.Errorf("/readyz without Redis: %d %s", status, body)
	}
	if status, _ := get(t, w.wilco.BaseURL()+"/healthz"); status != http.StatusOK {
		t.Errorf("/healthz without Redis: %d", status)
	}
}

func TestReadinessNoticesADeadChatSocket(t *testing.T) {
	w := usual.start(t, setup{})
	awaitReadiness(t, w.wilco, http.StatusOK)
	slack := w.Platform.(*fakeslack.Server)
	slack.WaitSockets(2) // one that is still being opened would outlive the drop
	held := slack.Inject(fakeslack.Fault{Effect: fakeslack.Held, Method: "apps.connections.open"})
	slack.DropSockets()
	awaitReadiness(t, w.wilco, http.StatusServiceUnavailable)
	held.Remove()
	awaitReadiness(t, w.wilco, http.StatusOK)
}

func TestMetricsCountErrors(t *testing.T) {
	w := usual.start(t, setup{overflows: true, script: fakemodel.Sequence(fakemodel.Reply{Status: 400, ErrorMessage: "no good"})})
	w.Wait(w.Mention(user, "go"), chat.Text("no good"))
	for _, name := range []string{`wilco_model_errors_total{provider="anthropic"}`, `wilco_turn_seconds_count{outcome="failed"}`} {
		if got := metric(t, w.wilco, name); got != 1 {
			t.Errorf("%s is %v", name, got)
		}
	}
}

func TestMetricsNeedTheirToken(t *testing.T) {
	t.Parallel()
	url := harness.Start(t, harness.Options{Env: []string{"WILCO_METRICS_TOKEN=let-me-scrape"}}).BaseURL() + "/metrics"
	for header, want := range map[string]int{"": 401, "Bearer wrong": 401, "Bearer let-me-scrape": 200} {
		if status, _ := get(t, url, "Authorization", header); status != want {
			t.Errorf("%q: got %d, want %d", header, status, want)
		}
	}
}

func TestABotStaysReadyWithoutTheStore(t *testing.T) {
	w := usual.onServers().start(t, setup{role: "bot"})
	awaitReadiness(t, w.wilco, http.StatusOK)
	w.options.Backend.Redis.Stop()
	if status, body := get(t, w.wilco.BaseURL()+"/readyz"); status != http.StatusOK {
		t.Errorf("/readyz: %d %s", status, body)
	}
}

// awaitReadiness polls, since nothing tells when a bot has read Slack's greeting.
func awaitReadiness(t *testing.T, w *harness.Wilco, want int) {
	t.Helper()
	for deadline := time.Now().Add(chat.Patience); ; time.Sleep(20 * time.Millisecond) {
		if status, body := get(t, w.BaseURL()+"/readyz"); status == want {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("/readyz: %d %s, want %d", status, body, want)
		}
	}
}
