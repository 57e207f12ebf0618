package slackbot

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
)

var picture = chat.File{Name: "shot.txt", Data: []byte("\x89PNG\r\n\x1a\n and so on")}

func (r *rig) mustHold(request wire.Request, i int, want chat.File) {
	r.t.Helper()
	file := request.Files[i]
	blob, err := r.Deps.Bus.OpenBlob(r.t.Context(), file.Blob)
	if err != nil {
		r.t.Fatalf("%+v: %v", file, err)
	}
	defer blob.Close()
	data, err := io.ReadAll(blob)
	if err != nil || !bytes.Equal(data, want.Data) || file.Name != want.Name || file.Size != int64(len(data)) || !strings.HasPrefix(file.Blob, request.Thread.Session()+"/") {
		r.t.Errorf("%+v holds %q, %v", file, data, err)
	}
}

func TestAttachments(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	page, empty := chat.File{Name: "a.html", Data: []byte("<html>mine</html>")}, chat.File{Name: "empty"}
	thread := r.Mention(chat.Alice, "look", picture, page, empty, chat.File{Name: "big", Data: make([]byte, bot.MaxFileBytes+1)})
	got := r.Next()
	for i, want := range []chat.File{picture, page, empty} {
		r.mustHold(got, i, want)
	}
	if got.Files[0].MediaType != "image/png" || !strings.Contains(got.Files[3].Refused, "25 MiB") || len(r.Calls("download")) != 3 {
		t.Errorf("%d downloads gave %+v", len(r.Calls("download")), got.Files)
	}
	r.Reply(chat.Outsider, thread, "", picture) // a stub
	r.mustHold(r.Next(), 0, picture)

	r.Reply(chat.Alice, thread, "many", slices.Repeat([]chat.File{page}, 13)...)
	if files := r.Next().Files; len(files) != bot.MaxFiles+1 || files[9].Blob == "" || !strings.Contains(files[10].Refused, "10 files") {
		t.Errorf("13 files came as %+v", files)
	}
	r.Configure(func(o *fakeslack.Options) { o.MissingScopes = []string{"files:read"} })
	r.Reply(chat.Alice, thread, "signed out", picture)
	if file := r.Next().Files[0]; file.Blob != "" || !strings.Contains(file.Refused, "files:read") {
		t.Errorf("a sign-in page came as %+v", file)
	}
}

func TestFilesThatAreNotWhatTheyClaim(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	foreign := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a foreign host was called") }))
	defer foreign.Close()
	r.SendEvent(map[string]any{
		"type": "app_mention", "channel": fakeslack.MainChannel, "user": r.UserID(chat.Alice), "ts": "1.000001", "text": "<@UWILCO> see",
		"files": []map[string]any{{"name": "doc", "url_private": foreign.URL}, {"name": "a.png", "size": 9, "url_private": r.base() + "/signin"}},
	})
	if files := r.Next().Files; !strings.Contains(files[0].Refused, "upload the file itself") || !strings.Contains(files[1].Refused, "files:read") {
		t.Errorf("they came as %+v", files)
	}
	endless := bot.Attachment{Name: "small", Size: 1, Open: func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(make([]byte, bot.MaxFileBytes+1))), nil
	}}
	request := wire.Request{ID: "r", Thread: address(r.thread()), From: wire.Person{ID: r.ID(chat.Alice), Standing: wire.Member}}
	must(t, r.Deps.Gather(t.Context(), request, bot.Extras{Files: []bot.Attachment{endless}}))
	if file := r.Next().Files[0]; file.Blob != "" || !strings.Contains(file.Refused, "25 MiB") {
		t.Errorf("an understated file came as %+v", file)
	}
}

func TestNothingIsFetchedForStrangersOrOtherThreads(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakeslack.Options{})
	r.Deps.Allowed = func(_ context.Context, p wire.Person) (bool, error) { return p.Name != "dave", nil }
	r.replica()
	r.StopAdmitting()
	thread := r.thread()
	r.Reply(chat.Alice, thread, "between us", picture)
	r.MentionIn(chat.Dave, thread, "look", picture)
	if calls := r.Calls("download", "conversations.replies", "reactions.add"); len(calls) > 0 {
		t.Errorf("the calls were %+v", calls)
	}
	thread = r.Mention(chat.Alice, "go")
	r.Reply(chat.Bob, thread, "before the mention is admitted", picture)
	r.Run(r.Dispatcher.Run)
	got := r.Next()
	for got.From.Name != "bob" {
		got = r.Next()
	}
	r.mustHold(got, 0, picture)
}

func TestASlowDownloadLosesDoublesAndReordersNothing(t *testing.T) {
	options := fakeslack.Options{AckTimeout: 2 * time.Second, RetryDelays: []time.Duration{0, 100 * time.Millisecond, time.Second}}
	inBothModes(t, options, func(t *testing.T, r *rig) {
		r.replica()
		thread := r.Mention(chat.Alice, "go")
		r.Next()
		r.post(thread, r.card("ls", wire.Pending))
		card := r.chat.Wait(thread, chat.Button("Deny"))
		held := r.Inject(fakeslack.Fault{Effect: fakeslack.Held, Method: "download"})
		slow := r.Say(chat.Alice, thread, "first", picture)
		r.replica()
		r.Reply(chat.Bob, thread, "second")
		r.Press(chat.Bob, card, "Deny")
		if got := r.Next(); got.Press == nil {
			t.Fatalf("before the press came %+v", got)
		}
		r.Mention(chat.Carol, "elsewhere")
		if got := r.Next(); got.Text != "elsewhere" || len(r.Reactions(slow.ID)) == 0 {
			t.Fatalf("during the download came %+v", got)
		}
		held.Remove()
		r.mustHold(r.Next(), 0, picture)
		if got := r.Next(); got.Text != "second" {
			t.Errorf("second came %+v", got)
		}
		r.Reply(chat.Bob, thread, "third")
		if got := r.Next(); got.Text != "third" || len(r.Calls("download")) != 1 {
			t.Errorf("after %d downloads came %+v", len(r.Calls("download")), got)
		}
	})
}

// Messages that wait behind a download on different replicas keep their order too.
func TestThoseWhoWaitKeepTheirOrderAcrossReplicas(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakeslack.Options{})
	thread, release := address(r.thread()), make(chan struct{})
	slow := bot.Attachment{Name: "slow", Open: func(context.Context) (io.ReadCloser, error) {
		<-release
		return http.NoBody, nil
	}}
	var replicas [2]bot.Lines
	var gathering sync.WaitGroup
	defer gathering.Wait()
	for i, text := range []string{"first", "second", "third"} {
		turn, done := replicas[i%2].Join(thread.Session())
		extras := bot.Extras{Turn: turn}
		if i == 0 {
			extras.Files = []bot.Attachment{slow}
		}
		request := wire.Request{ID: text, Text: text, At: time.Now(), Thread: thread, From: wire.Person{ID: r.ID(chat.Alice), Standing: wire.Member}}
		gathering.Go(func() {
			defer done()
			if err := r.Deps.Gather(t.Context(), request, extras); err != nil {
				t.Error(err)
			}
		})
		for deadline := time.Now().Add(chat.Patience); i < 2 && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			if record, _ := r.Deps.Store.Get(t.Context(), "doorway:"+thread.Session()); bytes.Contains(record.Data, []byte(text)) {
				break
			}
		}
	}
	close(release)
	if got := []string{r.Next().Text, r.Next().Text, r.Next().Text}; !slices.Equal(got, []string{"first", "second", "third"}) {
		t.Errorf("they came as %q", got)
	}
}

func TestADownloadCutOffByAShutdownIsDoneAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakeslack.Options{AckTimeout: 500 * time.Millisecond, RetryDelays: slices.Repeat([]time.Duration{300 * time.Millisecond}, 100)})
	_, stop := r.replica()
	held := r.Inject(fakeslack.Fault{Effect: fakeslack.Held, Method: "download", Times: 1})
	r.DM(chat.Alice, "look", picture)
	held.Wait()
	stop()
	r.replica()
	r.mustHold(r.Next(), 0, picture)
}

func TestHistory(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{PageSize: 20})
	thread := r.Alert("Disk full & <rising>")
	for i := range 60 {
		r.Reply(chat.Bob, thread, fmt.Sprint("note ", i))
	}
	r.MentionIn(chat.Alice, thread, "/mode plan") // which must not use the history up
	r.Next()
	r.Inject(fakeslack.Fault{Effect: fakeslack.RateLimited, Method: "conversations.replies", Every: 2, Times: 1})
	r.MentionIn(chat.Alice, thread, "investigate")
	earlier := r.Next().Earlier
	if len(earlier) != bot.MaxEarlier+1 {
		t.Fatalf("the history is %+v", earlier)
	}
	root, note, newest := earlier[0], earlier[1], earlier[len(earlier)-2]
	if !root.Bot || root.Text != "Disk full & <rising>\nSeverity: critical" || !strings.Contains(note.Text, "left out") ||
		newest.Text != "note 59" || newest.Author != "bob ("+r.ID(chat.Bob)+")" || newest.Bot {
		t.Errorf("the history is %+v", earlier)
	}
	r.MentionIn(chat.Alice, thread, "again")
	if got := r.Next(); len(got.Earlier) > 0 {
		t.Errorf("the history came twice: %+v", got)
	}

	r.Configure(func(o *fakeslack.Options) { o.MissingScopes = []string{"channels:history"} })
	r.MentionIn(chat.Alice, r.thread(), "and this?")
	if got := r.Next(); got.Text != "and this?" || len(got.Earlier) != 1 || !strings.Contains(got.Earlier[0].Text, "could not read") {
		t.Errorf("without the scope came %+v", got)
	}
	r.chat.WaitPrivate(chat.Alice, chat.Text("channels:history"))
}
