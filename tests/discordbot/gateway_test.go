package discordbot

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/bot/discord"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakediscord"
)

func TestNoGatewayFaultLosesOrRepeatsAMessage(t *testing.T) {
	t.Parallel()
	greeted := func(greeting fakediscord.Greeting) func(*rig) {
		return func(r *rig) { r.Greet(greeting); r.DropConnections() }
	}
	for name, c := range map[string]struct {
		fault      func(*rig)
		identifies int
	}{
		"op 7":              {func(r *rig) { r.Reconnect() }, 1},
		"op 7 before hello": {greeted(fakediscord.ReconnectBeforeHello), 1},
		"op 7 after hello":  {greeted(fakediscord.ReconnectAfterHello), 1},
		"early ack":         {greeted(fakediscord.AckBeforeReady), 1},
		"no hello":          {greeted(fakediscord.NoHello), 1},
		"close 4000":        {func(r *rig) { r.CloseConnections(4000) }, 1},
		"op 9 resumable":    {func(r *rig) { r.InvalidateSession(true) }, 1},
		"op 9":              {func(r *rig) { r.InvalidateSession(false) }, 2},
		"close 4009":        {func(r *rig) { r.CloseConnections(4009) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := start(t, options{})
			thread := r.joined()
			c.fault(r)
			r.Reply(chat.Alice, thread, "during")
			r.Connect("")
			r.Reply(chat.Alice, thread, "after")
			same(t, r.texts(2), []string{"during", "after"})
			same(t, r.Gateway().Identifies, c.identifies)
		})
	}
}

func TestASilentLinkFailsReadinessAndIsResumed(t *testing.T) {
	r, p := start(t, options{HeartbeatInterval: 500 * time.Millisecond})
	thread := r.joined()
	r.eventually("readiness", func() bool { return p.Ready() == nil })
	r.Silence()
	r.Reply(chat.Alice, thread, "anyone there?")
	r.awaitUnready(p, "gateway")
	same(t, r.Next().Text, "anyone there?")
	r.eventually("readiness", func() bool { return p.Ready() == nil })
	same(t, r.Gateway().Identifies, 1)
}

func TestAHeartbeatIsSentOnRequest(t *testing.T) {
	r, _ := start(t, options{HeartbeatInterval: time.Hour})
	for i := range 3 {
		r.RequestHeartbeat()
		r.Await("a heartbeat", func() bool { return r.Gateway().Heartbeats > i })
	}
}

func TestAFatalCloseGivesTheRemedyAndDeliveryGoesOn(t *testing.T) {
	t.Parallel()
	for code, remedy := range map[int]string{4004: "Reset Token", 4011: "too many servers", 4013: "upgrade Wilco"} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			r, p := start(t, options{})
			thread := r.joined()
			r.CloseConnections(code)
			r.awaitUnready(p, remedy)
			same(t, len(r.said(thread)), 0)
			same(t, r.Gateway().Dials, 1)
		})
	}
}

func TestWithoutTheContentIntentMentionsStillWork(t *testing.T) {
	t.Parallel()
	for _, known := range []bool{true, false} {
		t.Run(fmt.Sprint("known at start-up: ", known), func(t *testing.T) {
			r := newRig(t, options{NoContentIntent: known})
			adapter, err := discord.New(t.Context(), r.config(), r.Deps)
			must(t, err)
			r.Configure(func(o *options) { o.NoContentIntent = true })
			stop := r.Run(adapter.Run)
			r.Connect("")
			thread := r.joined()
			r.Reply(chat.Alice, thread, "unseen")
			r.Reply(chat.Alice, thread, "unseen too")
			r.MentionIn(chat.Alice, thread, "seen")
			same(t, r.Next().Text, "seen")
			same(t, len(r.chat.Find(chat.PrivateTo(chat.Alice), chat.Text("Message Content Intent"))), 1)

			stop()
			identifies := r.Gateway().Identifies
			r.Configure(func(o *options) { o.NoContentIntent = false })
			r.replica(r.Deps)
			r.Await("a session with the intent", func() bool { return r.Gateway().Identifies > identifies })
			r.Reply(chat.Alice, thread, "seen now")
			same(t, r.Next().Text, "seen now")
		})
	}
}

func TestTheLastIdentifiesAreNeverSpent(t *testing.T) {
	r := newRig(t, options{IdentifiesSpent: 990})
	r.awaitUnready(r.replica(r.Deps), "only 10 of its 1000")
	same(t, r.Gateway().Dials, 0)
}

func TestIdentifiesAreBoundedAcrossReplicas(t *testing.T) {
	r := newRig(t, options{})
	_, err := r.Deps.Store.Add(t.Context(), "discord:identifies:"+fakediscord.AppID, 30, time.Hour)
	must(t, err)
	r.awaitUnready(r.replica(r.Deps), "within an hour")
	same(t, r.Gateway().Identifies, 0)
}

func TestOneReplicaHoldsTheGatewayAndTheNextResumes(t *testing.T) {
	r, first := start(t, options{})
	second := r.replica(r.Deps)
	r.eventually("the standby's readiness", func() bool { return second.Ready() == nil })
	thread := r.joined()
	same(t, r.Gateway().Dials, 1)

	first.kill()
	r.Reply(chat.Alice, thread, "after a crash")
	same(t, r.Next().Text, "after a crash")
	second.stop()
	r.Reply(chat.Alice, thread, "after a stop")
	r.replica(r.Deps)
	same(t, r.Next().Text, "after a stop")
	same(t, r.Gateway().Identifies, 1)
	same(t, len(r.Calls("POST /applications/{application_id}/commands")), 1)
}

func TestWhileNATSIsAwayMessagesWaitAndInteractionsAreToldToRetry(t *testing.T) {
	r, first := start(t, options{})
	thread := r.joined()
	r.post(thread, r.card("ls", "pending"))
	card := r.chat.Wait(thread, chat.Button("Approve"))
	first.stop()
	cutOff := r.Deps
	bus, loseNATS := r.NewBus()
	cutOff.Bus = bus
	second := r.replica(cutOff)
	r.Await("a resume", func() bool { return r.Gateway().Resumes == 1 })
	r.Autocomplete(chat.Alice, general, "")
	loseNATS()

	r.Reply(chat.Alice, thread, "kept")
	r.Slash(chat.Bob, "deploy it")
	r.chat.WaitPrivate(chat.Bob, chat.Text("deploy it"))
	r.chat.WaitPrivate(chat.Bob, chat.Text("try again"))
	r.Press(chat.Carol, card, "Approve")
	r.chat.WaitPrivate(chat.Carol, chat.Text("try again"))
	second.stop()

	r.replica(r.Deps)
	same(t, r.Next().Text, "kept")
	r.Reply(chat.Alice, thread, "last")
	same(t, r.Next().Text, "last")
	same(t, len(r.chat.Find(chat.Public(), chat.Text("deploy it"))), 0)
}

func TestAnInteractionThatDiscordReportedAsFailedDoesNothing(t *testing.T) {
	r, first := start(t, options{})
	thread := r.joined()
	r.Autocomplete(chat.Alice, general, "")
	first.stop()
	r.Configure(func(o *options) { o.CallbackTimeout = time.Millisecond })
	r.SlashIn(chat.Alice, thread, "run deploy")
	second := r.replica(r.Deps)
	r.Await("the late answer", func() bool { return strings.Contains(r.Transcript(), "code 10062") })
	second.stop()
	r.replica(r.Deps)
	r.Reply(chat.Alice, thread, "last")
	same(t, r.Next().Text, "last")
}

func TestAfterALostSessionWhatWasMissedIsReadOnce(t *testing.T) {
	r, first := start(t, options{})
	direct := r.DM(chat.Bob, "in private")
	r.Next()
	r.post(direct, answer("hi"))
	r.chat.Wait(direct, chat.Text("hi"))
	thread := r.Say(chat.Alice, general, "a topic").Thread
	r.Reply(chat.Bob, thread, "said before Wilco joined")
	r.MentionIn(chat.Alice, thread, "join us")
	r.Next()
	r.post(thread, answer("hi"))
	r.chat.Wait(thread, chat.Text("hi"))
	deleted := r.joined()
	first.kill()
	r.Await("the link to close", func() bool { return r.Gateway().Open == 0 })
	r.ExpireSessions()

	r.DeleteThread(deleted)
	r.Say(chat.Bob, general, "chatter")
	r.Mention(chat.Bob, "missed mention")
	r.DM(chat.Bob, "missed direct")
	var want []string
	for i := range 105 {
		want = append(want, fmt.Sprint("reply ", i))
		r.Reply(chat.Alice, thread, want[i])
	}
	reading := r.Inject(fakediscord.Fault{Effect: fakediscord.Held, Route: fakediscord.ListMessages})
	second := r.replica(r.Deps)
	reading.Wait()
	second.stop() // the next holder still owes the backfill
	r.replica(r.Deps)
	r.Await("a resume", func() bool { return r.Gateway().Resumes > 0 })
	r.Reply(chat.Alice, thread, "live")
	reading.Remove()

	got := r.texts(108)
	for _, elsewhere := range []string{"missed mention", "missed direct"} {
		if i := slices.Index(got, elsewhere); i >= 0 {
			got = slices.Delete(got, i, i+1)
		}
	}
	same(t, got, append(want, "live"))
}

func TestMentionsAreFoundWhereWilcoHasNeverPosted(t *testing.T) {
	r, first := start(t, options{})
	r.Mention(chat.Alice, "heard")
	r.Next()
	first.stop()
	r.Await("the link to close", func() bool { return r.Gateway().Open == 0 })
	r.ExpireSessions()

	quiet := r.AddChannel("quiet")
	r.Say(chat.Bob, chat.Thread{Channel: fakediscord.HiddenChannel}, "@wilco out of sight")
	r.Reply(chat.Bob, r.Say(chat.Bob, general, "a topic").Thread, "chatter")
	thread := r.Say(chat.Alice, chat.Thread{Channel: r.AddChannel("new")}, "@wilco in a new channel").Thread
	r.Reply(chat.Alice, thread, "and its reply")
	r.Write(fakediscord.Post{From: chat.Bob, Where: chat.Thread{Channel: fakediscord.ForumChannel}, Title: "Help", Text: "@wilco in a forum"})
	r.replica(r.Deps)
	got := r.texts(3)
	slices.Sort(got)
	same(t, got, []string{"and its reply", "in a forum", "in a new channel"})
	if slices.ContainsFunc(r.Calls(fakediscord.ListMessages), func(c fakediscord.Call) bool { return strings.Contains(c.Path, "/"+quiet+"/") }) {
		t.Error("a channel with no news was read")
	}
}

func TestTheListOfChannelsToBackfillIsBounded(t *testing.T) {
	r, _ := start(t, options{})
	const list = "discord:channels:" + fakediscord.AppID
	for i := range 300 {
		must(t, r.Deps.Store.Index(t.Context(), list, storage.Member{Name: fmt.Sprint(9000 + i), At: time.Now().Add(-time.Hour)}))
	}
	thread := r.joined()
	listed, err := r.Deps.Store.List(t.Context(), list, 0, 400)
	must(t, err)
	if len(listed) != 300 || listed[0].Name != thread.Root && listed[1].Name != thread.Root {
		t.Errorf("the list has %d channels, starting with %v", len(listed), listed[:2])
	}
}

func TestStartUpProblemsNameTheRemedy(t *testing.T) {
	r := newRig(t, options{})
	gone := httptest.NewServer(nil)
	gone.Close()
	for config, remedy := range map[discord.Config]string{
		{Token: "wrong", APIURL: r.URL()}:                           "refused DISCORD_BOT_TOKEN; press Reset Token",
		{Token: "two\nlines", APIURL: r.URL()}:                      "does not hold a token",
		{Token: fakediscord.BotToken, APIURL: gone.URL}:             "check the network",
		{Token: fakediscord.BotToken, APIURL: r.URL() + "/api/v10"}: "not a scheme and host",
	} {
		_, err := discord.New(t.Context(), config, r.Deps)
		mustSay(t, err, remedy)
	}
	adapter, err := discord.New(t.Context(), discord.Config{Token: " Bot " + fakediscord.BotToken + "\r\n", APIURL: r.URL() + "/"}, r.Deps)
	must(t, err)
	same(t, adapter.InviteURL(), "https://discord.com/oauth2/authorize?client_id=500&scope=bot+applications.commands&permissions=309237877824")
}
