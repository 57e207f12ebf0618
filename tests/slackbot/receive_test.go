package slackbot

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/bot/slack"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
)

func TestTokenMistakesNameTheirRemedy(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakeslack.Options{})
	for want, tokens := range map[string][2]string{
		"are swapped":                 {fakeslack.AppToken, fakeslack.BotToken},
		"SLACK_BOT_TOKEN is not set":  {"", fakeslack.AppToken},
		"SLACK_APP_TOKEN is not set":  {fakeslack.BotToken, ""},
		"SLACK_BOT_TOKEN was refused": {"xoxb-wrong", fakeslack.AppToken},
		"SLACK_APP_TOKEN was refused": {fakeslack.BotToken, "xapp-wrong"},
	} {
		config := r.config()
		config.BotToken, config.AppToken, config.SigningSecret = tokens[0], tokens[1], ""
		if _, err := slack.New(t.Context(), config, r.Deps); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "wrong") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyWhatIsMeantForWilcoArrivesAndOnlyOnce(t *testing.T) {
	inBothModes(t, fakeslack.Options{}, onlyWhatIsMeantForWilco)
}

func onlyWhatIsMeantForWilco(t *testing.T, r *rig) {
	r.replica()
	r.replica()
	const typed = "curl example.com && echo '<b>' &amp; https://example.com/?a=1&b=2"
	thread := r.Mention(chat.Alice, "/run "+typed)
	r.Redeliver()
	first := r.Next()
	if *first.Command != (wire.Command{Name: wire.Run, Args: typed}) || first.From.Name != "alice" || first.From.Standing != wire.Member {
		t.Errorf("the mention came as %+v, %+v", first, first.Command)
	}
	r.Edit(thread.Root, "@wilco something else")
	r.MentionIn(chat.OtherBot, thread, "hello")
	r.Reply(chat.Bob, thread, "@carol what do you think?")
	r.SendEvent(map[string]any{"type": "never_heard_of", "user": map[string]any{}})
	r.Reply(chat.Guest, thread, "go on")
	r.Reply(chat.Outsider, thread, "@carol and @wilco look")
	if got := r.Next(); got.Text != "go on" || !got.Ambient || got.From.Standing != wire.Guest || got.Thread != first.Thread {
		t.Errorf("the reply came as %+v", got)
	}
	if got := r.Next(); got.Ambient || got.From.Standing != wire.Outsider {
		t.Errorf("the outsider's mention came as %+v", got)
	}
	direct := r.DM(chat.Bob, "hi", chat.File{Name: "a.txt", Data: []byte("a")})
	if got := r.Next(); !got.Thread.Direct || got.Ambient || got.Thread.ID != direct.Root || got.Files[0].Blob == "" {
		t.Errorf("the DM came as %+v", got)
	}
	for _, d := range r.Deliveries() {
		if !d.Acked {
			t.Errorf("not acknowledged: %+v", d)
		}
	}
}

func TestSlashCommandGetsOneThread(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	r.Inject(fakeslack.Fault{Effect: fakeslack.AppliedThenDropped, Method: "chat.postMessage", Times: 1})
	r.Slash(chat.Alice, "stop the flaky job @here")
	request := r.Next()
	roots := r.chat.Find(chat.Text("stop the flaky job @here"))
	if len(roots) != 1 || request.Thread.ID != roots[0].ID || request.Command != nil || len(roots[0].Pings) > 0 {
		t.Errorf("request %+v\n%s", request, r.Transcript())
	}
	r.Slash(chat.Bob, "")
	r.chat.WaitPrivate(chat.Bob, chat.Text("/wilco run COMMAND"))
	r.SlashIn(chat.Carol, fakeslack.UnjoinedChannel, "fix a && b")
	r.chat.WaitPrivate(chat.Carol, chat.Text("/invite @wilco"), chat.Text("fix a && b"))
}

func TestNothingIsAcknowledgedSilentlyWithoutNATS(t *testing.T) {
	inBothModes(t, fakeslack.Options{}, withoutNATS)
}

func withoutNATS(t *testing.T, r *rig) {
	bus, err := dispatcher.Embed(t.Context(), filepath.Join(t.TempDir(), "nats"))
	must(t, err)
	r.Deps.Bus = bus
	r.replica()
	bus.Close()
	r.Slash(chat.Alice, "fix it")
	r.chat.WaitPrivate(chat.Alice, chat.Text("try again"), chat.Text("fix it"))
	r.Mention(chat.Bob, "hello")
	if slices.ContainsFunc(r.Deliveries(), func(d fakeslack.Delivery) bool { return d.Type == "app_mention" && d.Attempt == 0 && d.Acked }) {
		t.Error("a mention that was not stored was acknowledged")
	}
}

func TestPressesCarryFreshGroups(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakeslack.Options{})
	r.groups = []string{r.Group("ops", chat.Bob)}
	r.replica()
	thread := r.Mention(chat.Bob, "go")
	r.Next()
	offering := r.card("ls", wire.Pending)
	offering.Card.Offer = []string{"Bash(ls)"}
	r.post(thread, offering, wire.Post{Question: &wire.Question{
		ID: "q1", Text: "Which?", Multi: true, Outcome: wire.Pending, Options: []wire.Option{{Label: "a"}, {Label: "b"}, {Label: "c"}},
	}})
	card := r.chat.Wait(thread, chat.Button("Approve"))
	r.Press(chat.Bob, card, "Approve")
	first := r.Next()
	if first.Press.Action != wire.Approve || first.Press.Target != "c1" || !slices.Equal(first.From.Groups, r.groups) {
		t.Errorf("the press came as %+v, %+v", first, first.Press)
	}

	fault := r.Inject(fakeslack.Fault{Effect: fakeslack.ServerError, Method: "usergroups.users.list"})
	r.Press(chat.Bob, card, "Approve")
	if got := r.Next(); len(got.From.Groups) > 0 {
		t.Error("a failed lookup kept a group")
	}
	r.chat.WaitPrivate(chat.Bob, chat.Text("would not confirm"))
	fault.Remove()

	r.Press(chat.Bob, card, "Approve")
	r.Next()
	r.Group("ops")
	r.Press(chat.Bob, card, "Allow for this thread")
	if got := r.Next(); len(got.From.Groups) > 0 || got.Press.Action != wire.Grant {
		t.Errorf("a removed approver's press came as %+v", got)
	}
	r.Choose(chat.Alice, r.chat.Wait(thread, chat.Text("Which?")), "a", "c")
	if got := r.Next(); !slices.Equal(got.Press.Options, []int{0, 2}) {
		t.Errorf("the choice came as %+v", got.Press)
	}
}

func TestSocketsComeBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakeslack.Options{})
	adapter, stop := r.replica()
	for _, upset := range []func(){func() { r.Disconnect("refresh_requested") }, r.DropSockets} {
		opened := len(r.Calls("apps.connections.open"))
		upset()
		r.Await("two new sockets", func() bool { return len(r.Calls("apps.connections.open")) >= opened+2 && r.Sockets() == 2 })
		r.Mention(chat.Alice, "still there?")
		r.Next()
		must(t, adapter.Ready())
	}
	if stop(); adapter.Ready() == nil {
		t.Error("ready with no socket")
	}
}

func TestASilentSocketLosesNothing(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{AckTimeout: 300 * time.Millisecond, RetryDelays: make([]time.Duration, 12)})
	r.SilenceSocket()
	for _, text := range []string{"one", "two", "three", "four"} {
		r.DM(chat.Alice, text)
		if got := r.Next(); got.Text != text {
			t.Errorf("got %q, want %q", got.Text, text)
		}
	}
	if !slices.ContainsFunc(r.Deliveries(), func(d fakeslack.Delivery) bool { return !d.Acked }) {
		t.Error("nothing went to the silent socket")
	}
}

func TestAMentionWhileWilcoIsDownComesOnceWithItsOwnTime(t *testing.T) {
	inBothModes(t, fakeslack.Options{AckTimeout: time.Second, RetryDelays: slices.Repeat([]time.Duration{300 * time.Millisecond}, 100)}, func(t *testing.T, r *rig) {
		_, stop := r.replica()
		stop()
		thread := r.Mention(chat.Alice, "anyone?")
		back := time.Now()
		r.replica()
		if got := r.Next(); got.Text != "anyone?" || !got.At.Before(back) {
			t.Errorf("the mention came as %+v", got)
		}
		r.Redeliver()
		r.Reply(chat.Alice, thread, "next")
		if got := r.Next(); got.Text != "next" {
			t.Errorf("then came %+v", got)
		}
	})
}

func TestStandings(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{Enterprise: "E1"})
	thread := r.Mention(chat.Alice, "go")
	r.Next()
	r.post(thread, r.card("ls", wire.Pending))
	card := r.chat.Wait(thread, chat.Button("Approve"))
	for user, want := range map[fakeslack.User]wire.Standing{
		{Name: "sister", Team: "T09", Enterprise: "E1"}:               wire.Member,
		{Name: "visitor", Team: "T09", Enterprise: "E1", Guest: true}: wire.Guest,
		{Name: "partner", Team: "T08", Enterprise: "E2"}:              wire.Outsider,
		{Name: "stranger", Team: "T07"}:                               wire.Outsider,
		{Name: "narrow", SingleChannelGuest: true}:                    wire.Guest,
		{Name: "gone", Deactivated: true}:                             wire.Outsider,
	} {
		r.AddUser(user)
		r.Press(user.Name, card, "Approve")
		if got := r.Next().From.Standing; got != want {
			t.Errorf("%s is a %s, want %s", user.Name, got, want)
		}
	}
}

func TestForms(t *testing.T) {
	inBothModes(t, fakeslack.Options{}, func(t *testing.T, r *rig) {
		r.replica()
		thread := r.Mention(chat.Alice, "go")
		first := r.Next()
		r.post(thread, r.card("ls", wire.Pending), wire.Post{Question: &wire.Question{ID: "q1", Text: "Which?", Outcome: wire.Pending}})
		card := r.chat.Wait(thread, chat.Button("Deny with reason"))
		r.Inject(fakeslack.Fault{Effect: fakeslack.Refused, Code: "expired_trigger_id", Method: "views.open", Times: 1})
		r.Press(chat.Bob, card, "Deny with reason")
		r.chat.WaitPrivate(chat.Bob, chat.Text("press the button again"))
		const typed = "use <a> && b\nnot c"
		for label, want := range map[string]wire.Press{
			"Deny with reason": {Action: wire.Deny, Target: "c1", Text: typed}, "Other…": {Action: wire.Choose, Target: "q1", Text: typed},
		} {
			r.Press(chat.Bob, r.chat.Wait(thread, chat.Button(label)), label)
			r.replica() // which may get the submission
			problems := r.Submit(chat.Bob, typed)
			if got := r.Next(); len(problems) > 0 || !reflect.DeepEqual(*got.Press, want) || got.Thread != first.Thread || got.From.Name != "bob" {
				t.Errorf("%s gave %+v, %+v, %v", label, got, got.Press, problems)
			}
		}
		r.Press(chat.Bob, card, "Deny with reason")
		r.StopAdmitting()
		r.Deps.Bus.Close()
		if problems := r.Submit(chat.Bob, typed); len(problems) != 1 || !strings.Contains(problems[0], "try again") {
			t.Errorf("without NATS the form showed %q", problems)
		}
	})
}

func TestPickUpNeedsNoWorkerAndNoPost(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	r.StopAdmitting()
	r.Inject(fakeslack.Fault{Effect: fakeslack.RateLimited, Method: "chat.postMessage"})
	aside := r.Say(chat.Bob, r.thread(), "not for the bot")
	thread := r.Mention(chat.Alice, "go")
	more := r.Say(chat.Alice, thread, "and this")
	r.Await("two reactions", func() bool { return len(r.Reactions(thread.Root))+len(r.Reactions(more.ID)) == 2 })
	if calls := r.Calls("reactions.add"); len(calls) != 2 || len(r.Reactions(aside.ID)) > 0 {
		t.Errorf("the reactions were %+v", calls)
	}
	r.Configure(func(o *fakeslack.Options) { o.MissingScopes = []string{"reactions:write"} })
	thread = r.Mention(chat.Alice, "again")
	r.Await("a status", func() bool { return r.Status(thread) != "" })
	r.Slash(chat.Alice, "fix it")
	r.chat.WaitPrivate(chat.Alice, chat.Text("Received"))
}
