package discordbot

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakediscord"
	"github.com/wilco/wilco/tests/fault"
)

func numbered(format string, n int) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprintf(format, i))
	}
	return lines
}

func TestALongAnswerSurvivesA429OnEverySecondWrite(t *testing.T) {
	r, _ := start(t, options{})
	r.replica(r.Deps)
	limited := r.Inject(fakediscord.Fault{Effect: fakediscord.RateLimited, Every: 2})
	thread := r.joined()
	lines := numbered("line %03d of the long answer", 500)
	r.post(thread, answer(strings.Join(lines, "\n")))
	for line := 0; line < len(lines); line += 100 { // each wait has its own deadline
		r.chat.Wait(thread, chat.Text(lines[line]))
	}
	parts := r.said(thread)
	same(t, strings.Split(strings.Join(parts, "\n"), "\n"), lines)
	if limited.Hits() < len(parts) {
		t.Errorf("only %d writes were limited, for %d parts", limited.Hits(), len(parts))
	}
}

func TestAnnouncedLimitsAreKeptWithoutA429(t *testing.T) {
	r, _ := start(t, options{RateLimits: true})
	thread := r.joined()
	want := numbered("answer %d", 6)
	for _, text := range want {
		r.post(thread, answer(text))
	}
	same(t, r.said(thread), want)
	if slices.ContainsFunc(r.Refusals(), func(c fakediscord.Call) bool { return c.Status == http.StatusTooManyRequests }) {
		t.Error(r.Transcript())
	}
}

// With Discord's usual limits in force, a card that meets no 429 was not delayed.
func TestFiftyBusyThreadsLeaveRoomForCards(t *testing.T) {
	r, _ := start(t, options{RateLimits: true})
	var threads []chat.Thread
	for range 50 {
		thread := r.Say(chat.Alice, general, "a topic").Thread
		r.Reply(chat.OtherBot, thread, "opened")
		threads = append(threads, thread)
	}
	for _, thread := range threads {
		r.post(thread, r.progress(wire.Working))
	}
	r.chat.WaitN(15, chat.Button("Stop"))
	for _, outcome := range []wire.Outcome{wire.Pending, wire.Denied} {
		for _, thread := range threads[40:] {
			r.post(thread, r.card("ls", outcome))
		}
	}
	r.chat.WaitN(10, chat.Text("Denied"))
	if slices.ContainsFunc(r.Refusals(), func(c fakediscord.Call) bool {
		return c.Route == fakediscord.CreateMessage || c.Route == fakediscord.EditMessage
	}) {
		t.Error(r.Transcript())
	}
}

func TestTablesAndCodeFitWithFencesClosed(t *testing.T) {
	r, _ := start(t, options{})
	thread := r.joined()
	rows, code := numbered("| host-%03d | 東京 | some *long* remark |", 130), numbered("print(%d, '🧑‍🚒🎉 ``` <@501>')", 130)
	r.post(thread, answer("| a | b | c |\n|---|---|---|\n"+strings.Join(rows, "\n")+"\n\n````python\n"+strings.Join(code, "\n")+"\n````"))
	var got []string
	for _, part := range r.said(thread) {
		if !strings.HasPrefix(part, "```") || !strings.HasSuffix(part, "```") || strings.Count(part, "```")%2 != 0 {
			t.Errorf("a fence is open in:\n%s", part)
		}
		for line := range strings.SplitSeq(part, "\n") {
			if !strings.HasPrefix(line, "```") {
				got = append(got, strings.ReplaceAll(line, "\u200b", ""))
			}
		}
	}
	head := []string{"a        | b    | c", "---------+------+-----------------"}
	same(t, got, slices.Concat(head, numbered("host-%03d | 東京 | some long remark", 130), code))
}

func TestOnlyWilcoPingsAndNothingUnfurls(t *testing.T) {
	r, p := start(t, options{})
	_, bits, _ := strings.Cut(p.InviteURL(), "permissions=")
	invited, err := strconv.ParseUint(bits, 10, 64)
	must(t, err)
	r.Deny(fakediscord.MainChannel, ^fakediscord.Permission(invited))
	thread, ops := r.joined(), r.Group("ops", chat.Carol)
	bait := "@everyone @here <@" + r.UserID(chat.Dave) + "> <@&" + fakediscord.BotRoleID + "> https://example.com/x"
	approvers := append([]string{r.ID(chat.Bob), ops, ops, everyone, "discord:*", "slack:U1"}, numbered("discord:1844674407370955%04d", 20)...)
	working := r.progress(wire.Working)
	working.Progress.Step = bait
	script := strings.Repeat(bait+"\n", 25)
	r.post(thread, working, answer(bait+" `"+bait+"`"), r.card(script, wire.Pending, approvers...))
	card := r.chat.Wait(thread, chat.Button("Approve"))
	same(t, card.Pings, []string{r.ID(chat.Bob), ops})

	denied := r.card(script, wire.Denied)
	denied.Card.Reason = bait
	r.post(thread, denied)
	r.chat.Wait(thread, chat.Same(card), chat.NoButtons(), chat.Text("Reason: "+bait))
	for _, m := range r.chat.Find() {
		if len(m.Unfurls) > 0 || len(m.Pings) > 0 && m.ID != card.ID || len(m.Pings) > 2 {
			t.Error(m)
		}
	}
}

func TestEqualPostsAppearOnceEachPastTheNonceWindow(t *testing.T) {
	t.Parallel()
	for name, effect := range map[string]fault.Effect{
		"502 after": fakediscord.AppliedThen502, "dropped after": fakediscord.AppliedThenDropped, "502 before": fakediscord.ServerError,
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := start(t, options{NonceWindow: time.Nanosecond})
			thread := r.joined()
			must(t, r.Deps.Bus.PutBlob(t.Context(), "blob", strings.NewReader("data")))
			file := wire.Post{File: &wire.File{Name: "a\r\nb.txt", Size: 4, Blob: "blob"}}
			r.Inject(fakediscord.Fault{Effect: effect, Route: fakediscord.CreateMessage, Every: 2, Times: 2})
			r.post(thread, answer("again"), answer("again"), file, file)
			same(t, r.said(thread), []string{"again", "again", "", ""})
			same(t, r.chat.Wait(thread, chat.HasFile()).Files[0].Data, []byte("data"))
		})
	}
}

func TestACrashAfterASendDoesNotRepeatIt(t *testing.T) {
	r, first := start(t, options{NonceWindow: time.Nanosecond})
	thread := r.joined()
	held := r.Inject(fakediscord.Fault{Effect: fakediscord.AppliedThenHeld, Route: fakediscord.CreateMessage, Times: 1})
	r.post(thread, r.card("ls", wire.Pending))
	held.Wait()
	first.kill()
	r.replica(r.Deps)
	r.post(thread, r.card("ls", wire.Denied))
	r.chat.Wait(thread, chat.NoButtons(), chat.Text("Denied"))
	same(t, len(r.said(thread)), 1)
}

func TestArchivedLockedAndDeletedThreads(t *testing.T) {
	r, _ := start(t, options{})
	thread := r.joined()
	r.post(thread, r.progress(wire.Waiting), r.card("ls", wire.Pending))
	card := r.chat.Wait(thread, chat.Button("Approve"))
	r.Archive(thread)
	r.post(thread, r.card("ls", wire.Expired))
	r.chat.Wait(thread, chat.Same(card), chat.Text("Expired"))

	r.Lock(thread)
	r.post(thread, answer("lost"))
	r.chat.WaitPrivate(chat.Alice, chat.Text("unlock"))

	gone := r.joined()
	r.DeleteThread(gone)
	r.Delete(gone.Root)
	r.post(gone, answer("lost"), wire.Post{Private: &wire.Private{To: wire.Person{ID: r.ID(chat.Bob)}, Text: "went on"}})
	r.chat.WaitPrivate(chat.Bob, chat.Text("went on"))
	same(t, len(r.chat.Find(chat.Text("lost"))), 0)
}

func TestAMissingPermissionIsNamedAndBlocksNothingElse(t *testing.T) {
	r, _ := start(t, options{FileBytes: 100})
	denying := func(denied fakediscord.Permission) chat.Thread {
		id := r.AddChannel(denied.String())
		r.Deny(id, denied)
		return chat.Thread{Channel: id}
	}
	for denied, name := range map[fakediscord.Permission]string{
		fakediscord.CreateThreads: "Create Public Threads", fakediscord.SendInThreads: "Send Messages in Threads", fakediscord.AttachFiles: "Attach Files",
	} {
		thread := r.Say(chat.Alice, denying(denied), "@wilco go").Thread
		r.Next()
		r.post(thread, r.progress(wire.Waiting), answer(strings.Repeat("long ", 5000)))
		r.chat.WaitPrivate(chat.Alice, chat.Text("permission "+name+" in that channel"))
	}
	r.SlashIn(chat.Bob, denying(fakediscord.SendMessages), "my request")
	r.chat.WaitPrivate(chat.Bob, chat.Text("permission Send Messages in that"), chat.Text("my request"))
	r.SlashIn(chat.Carol, chat.Thread{Channel: fakediscord.HiddenChannel}, "my request")
	r.chat.WaitPrivate(chat.Carol, chat.Text("View Channel"))

	thread := r.joined()
	r.post(thread, r.progress(wire.Waiting), answer(strings.Repeat("long ", 5000)), answer("after"))
	r.chat.WaitPrivate(chat.Alice, chat.Text("larger than this server takes"))
	r.chat.Wait(thread, chat.Text("after"))
}

func TestCallsOfSeveralStepsSurviveA429OnEverySecondWrite(t *testing.T) {
	r, _ := start(t, options{})
	thread := r.joined()
	r.post(thread, r.card("ls", wire.Pending))
	card := r.chat.Wait(thread, chat.Button("Approve"))
	r.Inject(fakediscord.Fault{Effect: fakediscord.RateLimited, Every: 2})
	r.Archive(thread)
	r.post(thread, r.card("ls", wire.Expired))
	r.chat.Wait(thread, chat.Same(card), chat.Text("Expired"))
	r.SetUser(fakediscord.User{Name: chat.Carol, Guest: true, ClosedDM: true})
	r.Mention(chat.Carol, "hello")
	r.chat.WaitAnywhere(chat.Text("may not use Wilco"))
}
