package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/redis"
	"github.com/wilco/wilco/storage/sqlite"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
	"github.com/wilco/wilco/tests/harness"
)

// The admin is in every channel, and the newcomer in one.
const (
	admin           = chat.Carol
	newcomer        = chat.Alice
	newcomerChannel = 0
)

var consoleParts = []string{
	"Start-up",
	"Threads", "Threads, seeing 1 in 200", "Approvals", "Approvals, seeing 1 in 200", "A thread", "A thread, seeing 1 in 200", "Everyone's usage", "Own usage",
	"Audit log", "Audit log, seeing 1 in 200", "Audit by person", "Audit by person, seeing 1 in 200", "Audit search", "Audit search, seeing 1 in 200",
	"wilco audit --since, the newest 100", "wilco audit --person", "wilco audit --text",
}

// A page is asked for by someone, and has the wanted text at each path of its JSON.
type page struct {
	of   *harness.Console
	path string
	want map[string]any
}

func (p page) time(b *testing.B) float64 {
	var samples []float64
	for range 5 { // the first fills the caches of who sees what
		began := time.Now()
		answer := p.of.Get(p.path)
		samples = append(samples, ms(time.Since(began)))
		for path, want := range p.want {
			if got := gjson.Get(answer, path).String(); got != fmt.Sprint(want) {
				b.Fatalf("%s has %s at %s, want %v", p.path, got, path, want)
			}
		}
	}
	return median(samples)
}

// timeConsole uses the strict Slack, which knows who is in each channel.
func timeConsole(b *testing.B, fleet bool, threads int) []float64 {
	slack, now := fakeslack.Start(b, fakeslack.Options{}), time.Now().UTC()
	for n := range channels {
		slack.SetChannel(channelID(n), true, chat.Wilco, admin)
	}
	slack.SetChannel(channelID(newcomerChannel), true, chat.Wilco, admin, newcomer)
	people := fmt.Sprintf("{admins: [%q], users: ['slack:*'], links: [[%q, %q]]}", slack.ID(admin), slack.ID(newcomer), personID(0))
	options := harness.Options{Env: slack.Env(), Config: "pace_chat: false\npeople: " + people}
	var processes []*harness.Wilco // the first has the console, and the last the worker
	if fleet {
		options.Backend, options.Args = harness.Servers(b), []string{"--role", "bot"}
		defer options.Backend.Redis.Stop() // which holds it all in memory
		processes = append(processes, harness.Prepare(b, options))
		options.Args = []string{"--role", "worker"}
	}
	processes = append(processes, harness.Prepare(b, options))
	front, store := processes[0], openStore(b, options.Backend, processes[0])
	seed(b, store, threads, now)
	must(b, store.Close())
	b.Logf("seeded %d sessions in %.1f s", threads, time.Since(now).Seconds())

	var starts []float64
	for i := range 3 {
		for _, p := range processes {
			if i > 0 {
				p.Terminate()
			}
		}
		began := time.Now()
		for _, p := range processes {
			p.Restart()
		}
		starts = append(starts, ms(time.Since(began)))
	}
	slack.Connect(front.BaseURL())
	signIn := func(who chat.Person) *harness.Console {
		slack.Slash(who, "console")
		return front.Console(chat.On(b, slack).WaitPrivate(who, chat.Text("#code=")).Text)
	}
	figures := []float64{median(starts)}
	for _, p := range pagesOf(signIn(admin), signIn(newcomer), threads, now) {
		figures = append(figures, p.time(b))
	}
	since := now.Add(-100 * 10 * time.Millisecond).Format(time.RFC3339Nano)
	figures = append(figures,
		timeAudit(b, front, 100, "--since", since), timeAudit(b, front, threadsEach, "--person", personID(0)), timeAudit(b, front, threads/rareOne, "--text", "needle"))
	for _, p := range processes {
		p.Terminate()
	}
	return figures
}

func openStore(b *testing.B, backend harness.Backend, w *harness.Wilco) (store storage.Store) {
	err := os.MkdirAll(w.DataDir(), 0o700)
	must(b, err)
	if backend.Redis != nil {
		store, err = redis.Open(b.Context(), backend.Redis.URL())
	} else {
		store, err = sqlite.Open(b.Context(), filepath.Join(w.DataDir(), "wilco.db"))
	}
	must(b, err)
	return store
}

func pagesOf(all, few *harness.Console, threads int, now time.Time) []page {
	type has = map[string]any
	id := func(n int) string { return fmt.Sprintf("slack:%s:1700000000.%06d", channelID(n), n) }
	seen, month := threads-channels, now.Format("2006-01") // the newest that both see
	thread := has{"thread.title": title(seen), "steps.2.result.text": "FAIL", "steps.3.post.answer.markdown": "A test is flaky."}
	byPerson := func(n int) has {
		return has{"records.0.session": id(n), `records.#(people.0!="` + personID(0) + `")#|#`: 0}
	}
	needle := has{"records.#": 1, "records.0.session": id(threads - rareOne)}
	return []page{
		{all, "threads", has{"threads.#": 30, "threads.0.title": title(threads - 1), "threads.29.title": title(threads - 30)}},
		{few, "threads", has{"threads.#": 30, "threads.0.title": title(seen), "threads.29.title": title(threads - 30*channels)}},
		{all, "waiting", has{"cards.#": 50, "more": true, "cards.49.title": title(49 * waitingOne)}},
		{few, "waiting", has{"cards.#": (threads-1)/(waitingOne*channels) + 1, "more": false, "cards.0.title": title(0)}},
		{all, "transcript?session=" + id(seen), thread},
		{few, "transcript?session=" + id(seen), thread},
		{all, "usage?of=all&month=" + month, has{"models.0.requests": threads, "days.#": now.Day(), "people.#": 50}},
		{few, "usage?month=" + month, has{"models.0.usd": threadsEach * usdEach}},
		{all, "audit", has{"records.#": 50, "records.49.tool": "Bash", "records.#(tool).session": id(threads - 1)}},
		{few, "audit", has{"records.0.session": id(seen), `records.#(where!="#` + strings.ToLower(channelID(newcomerChannel)) + `")#|#`: 0}},
		{all, "audit?person=" + personID(0), byPerson(threads - threads/threadsEach)},
		{few, "audit?person=" + personID(0), byPerson(threads - max(channels, threads/threadsEach))},
		{all, "audit?text=needle", needle},
		{few, "audit?text=needle", needle},
	}
}

func timeAudit(b *testing.B, w *harness.Wilco, calls int, flags ...string) float64 {
	began := time.Now()
	result := w.Run(append([]string{"audit", "--format", "jsonl"}, flags...), "")
	if got := strings.Count(result.Stdout, `"tool":"Bash"`); got != calls || result.ExitCode != 0 {
		b.Fatalf("wilco audit %q gave %d calls, want %d: %s", flags, got, calls, result.Stderr)
	}
	return ms(time.Since(began))
}
