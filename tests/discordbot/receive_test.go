package discordbot

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakediscord"
)

const everyone = "discord-role:" + fakediscord.GuildID

func TestAMentionOpensANamedThreadWhereRepliesFollowOn(t *testing.T) {
	r, _ := start(t, options{})
	ops := r.Group("ops", chat.Alice)
	r.Say(chat.Bob, general, "not for the bot")
	r.Inject(fakediscord.Fault{Effect: fakediscord.RateLimited, Containing: "/reactions/", Times: 1})
	thread := r.Mention(chat.Alice, "ask @bob why a && b <fails>")
	r.Redeliver()
	request := r.Next()
	same(t, request.Text, "ask @bob why a && b <fails>")
	same(t, request.Thread, address(thread))
	same(t, request.From, wire.Person{ID: r.ID(chat.Alice), Name: "alice", Standing: wire.Member, Groups: []string{ops, everyone}})
	r.Await("the pick-up", func() bool { return len(r.Reactions(thread.Root)) == 1 })
	r.post(thread, answer("hi"))
	r.chat.Wait(thread, chat.Text("hi"))
	same(t, r.ThreadName(thread), "ask @bob why a && b <fails>")

	r.Reply(chat.Bob, thread, "@alice lunch?")
	r.Reply(chat.Bob, thread, "@ops lunch?")
	r.MentionIn(chat.OtherBot, thread, "and you?")
	r.Edit(thread.Root, "@wilco something else")
	r.Archive(thread)
	for _, text := range []string{"one", "two, says @ops", "@alice and @wilco, three"} {
		r.Reply(chat.Bob, thread, text)
	}
	same(t, r.texts(3), []string{"one", "two, says @ops", "@alice and @wilco, three"})

	r.MentionRole(chat.Bob, "/mode plan")
	same(t, r.Next().Command, &wire.Command{Name: wire.Mode, Args: "plan"})
}

func TestARefusedMentionLeavesNothingBehind(t *testing.T) {
	r, _ := start(t, options{})
	r.SetUser(fakediscord.User{Name: chat.Bob, Pending: true})
	r.SetUser(fakediscord.User{Name: chat.Carol, Guest: true, ClosedDM: true})
	thread := r.Mention(chat.Bob, "let me in", chat.File{Name: "a.txt", Data: []byte("a")})
	r.chat.WaitPrivate(chat.Bob, chat.Text("may not use Wilco"))
	same(t, r.ThreadName(thread)+strings.Join(r.Reactions(thread.Root), ""), "")
	same(t, len(r.chat.Find(chat.Public())), 0)

	r.Mention(chat.Carol, "and me")
	reply := r.chat.WaitAnywhere(chat.Text("may not use Wilco"), chat.Text("direct messages are closed"))
	same(t, reply.Pings, []string{r.ID(chat.Carol)})
	same(t, len(r.Calls(fakediscord.StartThread)), 0)
}

func TestOnlyTheOwnersGuildsHaveFullMembers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options options
		home    bool
	}{
		"public, in its owner's guild":  {options{PublicBot: true}, true},
		"public, in someone else's":     {options{PublicBot: true, AppOwner: chat.Dave}, false},
		"private, where its owner is":   {options{AppOwner: chat.Dave}, true},
		"private, where they never are": {options{AppOwner: chat.Outsider}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := start(t, c.options)
			r.Mention(chat.Alice, "in the guild")
			direct := r.DM(chat.Bob, "in private")
			if c.home {
				same(t, []wire.Standing{r.Next().From.Standing, r.Next().From.Standing}, []wire.Standing{wire.Member, wire.Member})
				return
			}
			r.chat.WaitPrivate(chat.Alice, chat.Text("may not use Wilco"))
			r.chat.Wait(direct, chat.Text("may not use Wilco"))
		})
	}
}

func TestADirectMessageIsOneConversationWithTheGuildsRoles(t *testing.T) {
	r, _ := start(t, options{})
	ops := r.Group("ops", chat.Bob)
	direct := r.DM(chat.Bob, "hello")
	request := r.Next()
	same(t, request.Thread, address(direct))
	same(t, request.From.Groups, []string{ops, everyone})
	r.SlashIn(chat.Bob, direct, "mode plan")
	same(t, r.Next().Thread, address(direct))

	offering := r.card("ls", wire.Pending, ops)
	offering.Card.Offer = []string{"Bash(ls)"}
	r.post(direct, offering)
	card := r.chat.Wait(direct, chat.Button("Approve"))
	r.Group("ops")
	for _, vote := range []string{"Approve", "Allow for this thread", "Deny"} {
		r.Press(chat.Bob, card, vote)
		same(t, r.Next().From.Groups, []string{everyone})
	}

	r.chat.Wait(r.DM(chat.Outsider, "hello"), chat.Text("may not use Wilco"))
	r.DM(chat.Guest, "hello")
	same(t, r.Next().From, wire.Person{ID: r.ID(chat.Guest), Name: "guest", Standing: wire.Guest})
}

func TestTheSlashCommand(t *testing.T) {
	r, _ := start(t, options{})
	same(t, r.Autocomplete(chat.Alice, general, "st"), []string{"st", "status", "stop"})
	same(t, r.Autocomplete(chat.Alice, general, "mode p"), []string{"mode p", "mode plan"})
	same(t, len(r.Autocomplete(chat.Alice, general, strings.Repeat("x", 101))), 0)

	r.Slash(chat.Alice, "fix the test")
	request := r.Next()
	thread := r.chat.WaitAnywhere(chat.Text("alice"), chat.Text("fix the test")).Thread
	same(t, request.Thread, address(thread))
	same(t, request.Text+"|"+r.ThreadName(thread), "fix the test|fix the test")

	r.SlashIn(chat.Bob, thread, "run ls -l")
	request = r.Next()
	same(t, request.Command, &wire.Command{Name: wire.Run, Args: "ls -l"})
	same(t, request.Thread, address(thread))
	r.chat.Wait(thread, chat.Text("bob"), chat.Text("run ls -l"))

	r.SlashIn(chat.Carol, thread, "claim SECRET")
	r.chat.WaitPrivate(chat.Carol, chat.Text("nothing to claim"))
	r.Slash(chat.Dave, "help")
	r.chat.WaitPrivate(chat.Dave, chat.Text("/wilco run COMMAND"))
	r.Await("the notes to go", func() bool { return len(r.chat.Find(chat.Text("Passing that"))) == 0 })
	same(t, len(r.chat.Find(chat.Text("SECRET"))), 0)
	same(t, len(r.Calls("POST /users/@me/channels"))+r.Unanswered(), 0)
}

func TestAPrivateReplyOutlivesItsToken(t *testing.T) {
	r, _ := start(t, options{TokenLifetime: 1})
	r.Slash(chat.Alice, "help")
	reply := r.chat.WaitPrivate(chat.Alice, chat.Text("/wilco run COMMAND"))
	same(t, reply.Thread, r.DMWith(chat.Alice))
}

func TestButtonsMenusAndForms(t *testing.T) {
	r, _ := start(t, options{})
	thread := r.joined()
	r.post(thread, r.card("ls", wire.Pending), wire.Post{Question: &wire.Question{
		ID: "q1", Text: "Which?", Multi: true, Outcome: wire.Pending, Options: []wire.Option{{Label: "A"}, {Label: "B"}, {Label: "C"}},
	}})
	card, question := r.chat.Wait(thread, chat.Button("Approve")), r.chat.Wait(thread, chat.Text("Which?"))

	ops := r.Group("ops", chat.Bob)
	r.Press(chat.Bob, card, "Approve")
	request := r.Next()
	same(t, request.Press, &wire.Press{Action: wire.Approve, Target: "c1"})
	same(t, request.Thread, address(thread))
	same(t, request.From.Groups, []string{ops, everyone})

	r.Group("ops")
	r.Press(chat.Bob, card, "Deny with reason")
	r.Submit(chat.Bob, "not\ntoday")
	request = r.Next()
	same(t, request.Press, &wire.Press{Action: wire.Deny, Target: "c1", Text: "not\ntoday"})
	same(t, request.From.Groups, []string{everyone})

	r.Choose(chat.Alice, question, "A", "C")
	same(t, r.Next().Press, &wire.Press{Action: wire.Choose, Target: "q1", Options: []int{0, 2}})
	r.Press(chat.Alice, question, "Other…")
	r.Submit(chat.Alice, "D")
	same(t, r.Next().Press, &wire.Press{Action: wire.Choose, Target: "q1", Text: "D"})
}

func quoted(request wire.Request) (lines []string) {
	for _, q := range slices.Concat(request.Earlier, request.Cited) {
		if q.Bot {
			q.Author += " (bot)"
		}
		lines = append(lines, q.Author+": "+q.Text)
	}
	return lines
}

func TestWhatCameBeforeAMentionIsRead(t *testing.T) {
	r, _ := start(t, options{})
	alert := fakediscord.Post{From: "pager", Webhook: true, Where: general, Embeds: []fakediscord.Embed{{
		Title: "Disk full", Fields: []fakediscord.EmbedField{{Name: "host", Value: "db1"}},
	}}}
	thread := r.Write(alert).Thread
	r.Reply(chat.Bob, thread, "again, @carol?")
	r.MentionIn(chat.Alice, thread, "investigate")
	same(t, quoted(r.Next()), []string{"pager (bot): [thread: thread]\nDisk full\nhost: db1", "bob: again, @carol?"})

	r.Write(fakediscord.Post{From: chat.Alice, Where: general, Text: "@wilco investigate", ReplyTo: r.Write(alert).ID})
	same(t, quoted(r.Next()), []string{"pager (bot): Disk full\nhost: db1"})

	forum := chat.Thread{Channel: fakediscord.ForumChannel}
	post := r.Write(fakediscord.Post{From: chat.Alice, Where: forum, Title: "Build is red", Text: "@wilco why?"}).Thread
	request := r.Next()
	same(t, request.Thread, address(post))
	same(t, quoted(request), []string{"Discord (bot): [thread: Build is red]"})
	r.post(post, answer("because"))
	r.chat.Wait(post, chat.Text("because"))
}

func TestRepliesAndForwardsInAThreadOfWilcos(t *testing.T) {
	r, _ := start(t, options{})
	thread := r.joined()
	aside := r.Say(chat.Bob, thread, "@alice lunch?")
	r.Write(fakediscord.Post{From: chat.Alice, Where: thread, Text: "yes, at noon", ReplyTo: aside.ID})
	alert := r.Write(fakediscord.Post{From: "pager", Webhook: true, Where: thread, Embeds: []fakediscord.Embed{{Title: "Disk full"}}})
	r.Write(fakediscord.Post{From: chat.Alice, Where: thread, Text: "investigate", ReplyTo: alert.ID})
	request := r.Next()
	same(t, append(quoted(request), request.Text), []string{"pager (bot): Disk full", "investigate"})

	original := r.Say(chat.Bob, general, "the log", chat.File{Name: "log.txt", Data: []byte("boom")})
	r.Write(fakediscord.Post{From: chat.Alice, Where: thread, Forward: original.ID})
	request = r.Next()
	same(t, quoted(request), []string{"unknown: the log\n[attached: log.txt]"})
	if request.Command != nil || len(request.Files) != 1 || request.Files[0].Size != 4 {
		t.Errorf("the forward came as %+v", request)
	}
}

func TestAttachmentsAreStoredWithTheirRealType(t *testing.T) {
	r, _ := start(t, options{})
	png := "\x89PNG\r\n\x1a\nrest"
	r.Mention(chat.Alice, "", chat.File{Name: "shot.txt", Data: []byte(png)})
	request := r.Next()
	if request.Command != nil || len(request.Files) != 1 {
		t.Fatalf("got %+v", request)
	}
	same(t, request.Files[0].MediaType, "image/png")
	blob, err := r.Deps.Bus.OpenBlob(t.Context(), request.Files[0].Blob)
	must(t, err)
	defer blob.Close()
	data, err := io.ReadAll(blob)
	must(t, err)
	same(t, string(data), png)

	r.Configure(func(o *options) { o.LinkLifetime = -1e9 })
	r.Mention(chat.Alice, "and this", chat.File{Name: "late.txt", Data: []byte("late")})
	if file := r.Next().Files[0]; file.Blob != "" || !strings.Contains(file.Refused, "send it again") {
		t.Errorf("an expired link gave %+v", file)
	}
}

func TestAMessageBehindASlowOneIsPickedUpAtOnceAndKeepsItsPlace(t *testing.T) {
	r, _ := start(t, options{})
	thread := r.Say(chat.Bob, general, "a topic").Thread
	reading := r.Inject(fakediscord.Fault{Effect: fakediscord.Held, Route: fakediscord.ListMessages})
	r.MentionIn(chat.Alice, thread, "first")
	reading.Wait()
	second := r.Say(chat.Alice, thread, "second")
	r.Redeliver()
	r.Await("the pick-up", func() bool { return len(r.Reactions(second.ID)) == 1 })
	reading.Remove()
	r.Reply(chat.Alice, thread, "third")
	same(t, r.texts(3), []string{"first", "second", "third"})
}

func TestAFailedLookupIsRepeatedRatherThanRefused(t *testing.T) {
	r, _ := start(t, options{})
	r.Inject(fakediscord.Fault{Effect: fakediscord.ServerError, Route: fakediscord.GetMember, Times: 2})
	r.Inject(fakediscord.Fault{Effect: fakediscord.RateLimited, Route: "GET /channels/{channel_id}", Times: 2})
	r.DM(chat.Bob, "hello")
	same(t, r.Next().From.Standing, wire.Member)
}

func TestASlashCommandsTextIsReadAlikeInAndOutOfAThread(t *testing.T) {
	r, _ := start(t, options{})
	for _, where := range []chat.Thread{general, r.joined()} {
		r.SlashIn(chat.Alice, where, "deploy prod")
		if got := r.Next(); got.Text != "deploy prod" || !got.Slash {
			t.Errorf("in %v, %q cannot name a skill", where, got.Text)
		}
		r.SlashIn(chat.Alice, where, "/mdoe plan")
		same(t, r.Next().Meant, wire.Mode)
	}
}
