package slackbot

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
)

func TestLongAnswerArrivesOnceAndInOrder(t *testing.T) {
	var lines []string
	for i := range 500 {
		lines = append(lines, fmt.Sprintf("%03d <!channel> && <@U01> <<>> 🎉", i))
	}
	for name, fault := range map[string]fakeslack.Fault{
		"every second write gets a 429": {Effect: fakeslack.RateLimited, Every: 2},
		"a 500 with no effect":          {Effect: fakeslack.ServerError, Method: "chat.postMessage", Every: 2, Times: 1},
		"a 500 after the effect":        {Effect: fakeslack.AppliedThen500, Method: "chat.postMessage", Every: 2},
		"a revoked token":               {Effect: fakeslack.Refused, Code: "token_revoked", Method: "chat.postMessage", Times: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, fakeslack.Options{PageSize: 2})
			r.replica()
			thread := r.thread()
			injected := r.Inject(fault)
			r.post(thread, answer("```\n"+strings.Join(lines, "\n")+"\n```"), answer("[the end](https://example.com/x)"))
			r.chat.Wait(thread, chat.Text("the end"))
			said := r.said(thread)
			if strings.Join(said, "\n") != strings.Join(lines, "\n")+"\nthe end" || len(said) < 4 || injected.Hits() == 0 {
				t.Errorf("%d messages, %d faults\n%s", len(said), injected.Hits(), r.Transcript())
			}
			for _, m := range r.chat.Find() {
				if len(m.Pings)+len(m.Unfurls) > 0 {
					t.Errorf("live: %v %v", m.Pings, m.Unfurls)
				}
			}
		})
	}
}

func TestAnotherReplicaFinishesAnInterruptedSend(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakeslack.Options{})
	_, stop := r.replica()
	thread := r.thread()
	held := r.Inject(fakeslack.Fault{Effect: fakeslack.AppliedThenHeld, Method: "chat.postMessage", Containing: "Approve"})
	r.post(thread, r.progress(wire.Working, 0), r.card("ls", wire.Pending))
	held.Wait()
	stop()
	held.Remove()
	r.replica()
	r.post(thread, r.card("ls", wire.Denied), answer("fine"), r.progress(wire.Done, 0))
	r.chat.Wait(thread, chat.Text("Denied by bob"), chat.NoButtons())
	r.chat.Wait(thread, chat.Text("Done in"), chat.NoButtons())
	if said := r.said(thread); len(said) != 3 || !strings.HasPrefix(said[0], "Done in") || said[2] != "fine" {
		t.Error(r.Transcript())
	}
}

func TestWholeScriptComesBeforeTheButtons(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	thread := r.thread()
	const line = "a <b && c &lt; <!here> ``` *d*\n"
	script := strings.Repeat(line, 400)
	r.post(thread, r.card(script, wire.Pending))
	card := r.chat.Wait(thread, chat.Button("Approve"), chat.Button("Deny"))
	before := r.said(thread)
	if strings.Count(strings.Join(before, "\n"), line) != 400 || !slices.Equal(card.Pings, []string{r.ID(chat.Bob)}) {
		t.Error(r.Transcript())
	}
	r.post(thread, r.card(script, wire.Expired))
	r.chat.Wait(thread, chat.Same(card), chat.NoButtons(), chat.Text("Expired"))
	if after := r.said(thread); len(after) != len(before) || strings.Count(strings.Join(after, "\n"), line) != 400 {
		t.Error(r.Transcript())
	}
}

func TestProgressPreviewsThenSummarisesAndPings(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{EditsUnfurl: true, NoStreams: true})
	thread := r.thread()
	session := address(thread).Session()
	r.post(thread, r.progress(wire.Working, 0))
	message := r.chat.Wait(thread, chat.Button("Stop"))
	r.Await("the preview", func() bool {
		r.Deps.Bus.Hint(session, wire.Live{Turn: "t1", Text: "see <!chan"})
		r.Deps.Bus.Hint(session, wire.Live{Turn: "t1", Text: "nel> https://example.com", Offset: 10})
		return len(r.chat.Find(chat.Same(message), chat.Text("see <!channel> https://example.com"))) > 0
	})
	r.post(thread, r.progress(wire.Done, 2*time.Minute))
	summary := r.chat.Wait(thread, chat.Same(message), chat.Text("a/model"), chat.NoButtons())
	ping := r.chat.Wait(thread, chat.Not(chat.Same(message)), chat.Text("Done in 2m"))
	if len(summary.Pings)+len(summary.Unfurls) > 0 || !slices.Equal(ping.Pings, []string{r.ID(chat.Alice)}) {
		t.Error(r.Transcript())
	}
}

func TestStuckProgressHoldsUpNothing(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	thread := r.thread()
	held := r.Inject(fakeslack.Fault{Effect: fakeslack.Held, Containing: "Working"})
	limited := r.Inject(fakeslack.Fault{Effect: fakeslack.RateLimited, Method: "chat.update"})
	r.post(thread, r.progress(wire.Working, 0), r.card("ls", wire.Pending), r.card("ls", wire.Denied), answer("fine"), r.progress(wire.Done, 0))
	r.chat.Wait(thread, chat.Text("fine"))
	held.Remove()
	limited.Remove()
	r.chat.Wait(thread, chat.Text("Denied"))
	r.chat.Wait(thread, chat.Text("Done in"))
	if len(r.said(thread)) != 3 {
		t.Error(r.Transcript())
	}
}

// fiftyThreads spreads them over five channels.
func (r *rig) fiftyThreads() (threads []chat.Thread) {
	for i := range 50 {
		channel := fmt.Sprintf("C9%d", i%5)
		r.SetChannel(channel, false, chat.Alice, chat.Wilco)
		threads = append(threads, r.Say(chat.Alice, chat.Thread{Channel: channel}, "root").Thread)
	}
	return threads
}

// With Slack's real limits in force, a card that meets no 429 was not delayed.
func TestFiftyBusyThreadsLeaveRoomForCards(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{RateLimits: true})
	r.replica()
	threads := r.fiftyThreads()
	for _, thread := range threads {
		r.post(thread, r.progress(wire.Working, 0))
	}
	r.chat.WaitN(15, chat.Button("Stop"))
	for _, outcome := range []wire.Outcome{wire.Pending, wire.Denied} {
		for _, thread := range threads[40:] {
			r.post(thread, r.card("ls", outcome))
		}
	}
	r.chat.WaitN(10, chat.Text("Denied"))
	if refusals := r.Refusals(); len(refusals) > 0 {
		t.Errorf("%d calls were refused, the first %s: %s", len(refusals), refusals[0].Method, refusals[0].Detail)
	}
}

func TestFilesAndRemedies(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	thread := r.thread()
	long := strings.Repeat("é", 20_001)
	must(t, r.Deps.Bus.PutBlob(t.Context(), "blob", strings.NewReader("all of it")))
	r.post(thread, r.progress(wire.Waiting, 0), answer(long),
		wire.Post{Output: &wire.Output{Command: "ls", Text: "all", Whole: &wire.File{Name: "output.txt", Blob: "blob", Size: 9}}},
		wire.Post{File: &wire.File{Name: "gone.txt", Blob: "gone", Size: 1}})
	files := r.chat.WaitN(2, chat.HasFile())
	if string(files[0].Files[0].Data) != long || string(files[1].Files[0].Data) != "all of it" {
		t.Error(r.Transcript())
	}
	r.chat.WaitPrivate(chat.Alice, chat.Text("no longer stored"))

	r.Configure(func(o *fakeslack.Options) { o.MissingScopes = []string{"files:write"} })
	r.post(thread, answer(long), answer("after"))
	r.chat.WaitPrivate(chat.Alice, chat.Text("files:write"))
	r.chat.Wait(thread, chat.Text("after"))

	r.Archive(fakeslack.MainChannel)
	r.post(thread, answer("one"), answer("two"), wire.Post{Private: &wire.Private{To: wire.Person{ID: r.ID(chat.Bob)}, Text: "psst"}})
	r.chat.WaitAnywhere(chat.Text("psst"))
	if told := r.chat.Find(chat.Text("archived")); len(told) != 1 || !strings.HasPrefix(told[0].Thread.Channel, "D") {
		t.Error(r.Transcript())
	}
}

func TestAnUnclearUploadIsNotRepeated(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	thread := r.thread()
	dropped := r.Inject(fakeslack.Fault{Effect: fakeslack.AppliedThenDropped, Method: "files.completeUploadExternal", Times: 1})
	r.post(thread, answer(strings.Repeat("a", 20_001)), answer("after"))
	r.chat.Wait(thread, chat.Text("after"))
	if len(r.chat.Find(chat.HasFile())) != 1 || dropped.Hits() != 1 {
		t.Error(r.Transcript())
	}
}

func TestProgressGoesFirstUnlessTheAnswerIsQuick(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	slow, carded := r.thread(), r.thread()
	r.post(slow, r.progress(wire.Working, time.Second), answer("late"))
	r.post(carded, r.progress(wire.Working, 0), r.card("ls", wire.Pending))
	for thread, last := range map[chat.Thread]chat.Match{slow: chat.Text("late"), carded: chat.Button("Approve")} {
		r.chat.Wait(thread, last)
		if said := r.said(thread); len(said) != 2 || !strings.Contains(said[0], "Working") {
			t.Errorf("the progress message is not first in %q", said)
		}
	}
}

func TestProgressStaysOutOfAQuickAnswerThatIsHeldUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakeslack.Options{})
	r.Deps.Unpaced = true
	r.replica()
	thread := r.thread()
	failed := r.Inject(fakeslack.Fault{Effect: fakeslack.AppliedThen500, Method: "chat.postMessage", Containing: "Some words", Times: 1})
	// A start in the future counts from when the bot reads it, so that the answer is quick.
	r.post(thread, r.progress(wire.Working, -time.Minute), answer(strings.Repeat("Some words.\n\n", 150)+"the end"))
	r.chat.Wait(thread, chat.Text("the end"))
	r.chat.Wait(thread, chat.Button("Stop"))
	said := r.said(thread)
	if at := slices.IndexFunc(said, func(text string) bool { return strings.Contains(text, "Working") }); len(said) < 3 || failed.Hits() != 1 || at != 0 && at != len(said)-1 {
		t.Errorf("the progress message is number %d of %d", at+1, len(said))
	}
}

func TestARefusedAlertIsAuditedOnceWhenDelayedAndWhenDropped(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	refused := r.Inject(fakeslack.Fault{Effect: fakeslack.Refused, Code: "not_in_channel", Method: "chat.postMessage"})
	channel := wire.Thread{Platform: wire.Slack, Channel: fakeslack.MainChannel}
	alert := func(title string, age time.Duration) wire.Post {
		return wire.Post{At: time.Now().Add(-age), Open: &wire.Request{
			ID: title, Thread: channel, From: wire.Person{ID: "webhook:ops"}, Trigger: &wire.Trigger{Title: title, Alert: &wire.Alert{Firing: 1}},
		}}
	}
	r.Post(channel, alert("old", 73*time.Hour), alert("new", 0))
	r.Await("a second try", func() bool { return refused.Hits() > 2 })
	refused.Remove()
	r.Next() // which comes after every record
	var list strings.Builder
	rows, err := audit.List(t.Context(), r.Deps.Store, audit.Query{Filter: audit.Filter{Kind: "refused-alert"}}, &list)
	if want := regexp.MustCompile(`(?s)dropped .*old.*not_in_channel.*delayed .*new`); err != nil || rows != 2 || !want.MatchString(list.String()) {
		t.Errorf("%v\n%s", err, list.String())
	}
}
