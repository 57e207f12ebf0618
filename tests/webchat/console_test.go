package webchat

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	st "github.com/wilco/wilco/storage/storagetest"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakediscord"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/fakeslack"
	"github.com/wilco/wilco/tests/harness"
)

const markup = `<img src=x onerror="window.ran=1">`

// visitor is a person's sign-in to the console, without a browser.
type visitor struct {
	t         *testing.T
	client    *http.Client
	base, key string
}

var consoleLink = regexp.MustCompile(`http://[^ <]+/console#code=([A-Z0-9]{26})`)

// invitation asks for a link in chat. Each person may do so once.
func invitation(t *testing.T, c *chat.Chat, who chat.Person) (link, code string) {
	t.Helper()
	c.Slash(who, "console")
	message := c.WaitPrivate(who, chat.Text("/console#code="))
	st.Equal(t, len(message.Unfurls)+len(c.Find(chat.Public(), chat.Text("#code="))), 0)
	found := consoleLink.FindStringSubmatch(message.Text)
	return found[0], found[1]
}

func visit(t *testing.T, c *chat.Chat, who chat.Person) *visitor {
	t.Helper()
	link, code := invitation(t, c, who)
	v := &visitor{t: t, client: &http.Client{Jar: st.Must(cookiejar.New(nil))(t)}, base: strings.Split(link, "/console")[0]}
	var signedIn struct{ Key string }
	st.OK(t, json.Unmarshal([]byte(v.expect(http.StatusOK, "sign-in", `{"code":"`+code+`"}`)), &signedIn))
	v.key = signedIn.Key
	v.expect(http.StatusUnauthorized, "sign-in", `{"code":"`+code+`"}`)
	return v
}

// call is a POST if it has a body. Headers come as names and values in turn.
func (v *visitor) call(path, body string, headers ...string) (status int, answer string) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request := st.Must(http.NewRequestWithContext(v.t.Context(), method, v.base+"/api/"+path, strings.NewReader(body)))(v.t)
	request.Header.Set("Wilco-Key", v.key)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := st.Must(v.client.Do(request))(v.t)
	defer response.Body.Close()
	return response.StatusCode, string(st.Must(io.ReadAll(response.Body))(v.t))
}

func (v *visitor) expect(want int, path, body string, headers ...string) string {
	v.t.Helper()
	status, answer := v.call(path, body, headers...)
	if status != want {
		v.t.Fatalf("%s: got %d %s, want %d", path, status, answer, want)
	}
	return answer
}

// reads waits for the words that are wanted, and then checks for those that start with a minus.
func (v *visitor) reads(path string, words ...string) (answer string) {
	v.t.Helper()
	for _, word := range words {
		if unwanted, ok := strings.CutPrefix(word, "-"); ok {
			if answer = v.expect(http.StatusOK, "console/"+path, ""); strings.Contains(answer, unwanted) {
				v.t.Errorf("%s shows %q: %s", path, unwanted, answer)
			}
		} else if !comesTrue(func() bool {
			answer = v.expect(http.StatusOK, "console/"+path, "")
			return strings.Contains(answer, word)
		}) {
			v.t.Fatalf("%s never shows %q: %s", path, word, answer)
		}
	}
	return answer
}

// approval is the body that approves the only card that the visitor sees.
func (v *visitor) approval(words ...string) string {
	v.t.Helper()
	var page struct {
		Cards []struct {
			Session string
			Seq     int
			Post    struct{ Card struct{ ID string } }
		}
	}
	st.OK(v.t, json.Unmarshal([]byte(v.reads("waiting", words...)), &page))
	st.Equal(v.t, len(page.Cards), 1)
	card := page.Cards[0]
	return fmt.Sprintf(`{"session":%q,"seq":%d,"press":{"action":"approve","target":%q}}`, card.Session, card.Seq, card.Post.Card.ID)
}

func consoleScript(r fakemodel.Request) fakemodel.Reply {
	said, step := r.Text(), len(r.Results())
	switch {
	case strings.Contains(said, "private errand"):
		return []fakemodel.Reply{calls("Glob", `{"pattern":"walrus*"}`), {Text: "No walrus."}}[step]
	case strings.Contains(said, "Checkout requests"):
		return []fakemodel.Reply{
			calls("Agent", `{"description":"Find the timeout setting","prompt":"Look for it","subagent_type":"general-purpose"}`),
			calls("Write", `{"file_path":"checkout.yaml","content":"timeout: 10s\nretries: 2\n"}`),
			calls("Read", `{"file_path":"checkout.yaml"}`),
			{Text: "The payment call timed out after **2 seconds**, with no retry. I have raised that to 10 in `checkout.yaml`, and can restart the service.", Calls: calls("Bash", `{"command":"touch restart.txt","description":"Restart the checkout service"}`).Calls},
			{Text: "The service is back."},
		}[step]
	case strings.Contains(said, "Paint the shed"):
		return []fakemodel.Reply{question(false), question(true), {Hold: make(chan struct{})}}[step]
	case strings.Contains(said, "Tidy the attic") && step == 0:
		return calls("PlanWrite", `{"title":"Attic","summary":"One step.","tasks":["Sweep it"]}`)
	case strings.Contains(said, markup) && step == 0:
		reply := calls("Glob", fmt.Sprintf(`{"pattern":%q}`, markup))
		for i := range 26 { // which push it off the audit log's first page
			reply.Calls = append(reply.Calls, fakemodel.Call{Name: "Glob", Input: fmt.Sprintf(`{"pattern":"*.%d"}`, i)})
		}
		return reply
	}
	return fakemodel.Reply{Text: "Noted."}
}

func TestConsole(t *testing.T) {
	t.Parallel()
	slack, discord := fakeslack.Start(t, fakeslack.Options{}), fakediscord.Start(t, fakediscord.Options{})
	inSlack, inDiscord := chat.On(t, slack), chat.On(t, discord)
	slack.SetChannel("C10", true, chat.Wilco, chat.Bob, chat.Carol)
	slack.SetChannel("C11", true, chat.Wilco, chat.Carol)
	slack.SetChannel("C12", false, chat.Wilco, chat.Bob)
	catalog := t.TempDir()
	st.OK(t, os.Mkdir(filepath.Join(catalog, "workflows"), 0o700))
	st.OK(t, os.WriteFile(filepath.Join(catalog, "workflows", "survey.js"),
		[]byte("export const meta = {name: 'survey', description: 'Look around', phases: [{title: 'Find'}]}\nphase('Find'); return await agent('List the services')"), 0o600))
	config := fmt.Sprintf(`
people: {admins: [%q, %q], approvers: [%q], users: ["slack:*", "discord:*", %q]}
approvers_channel: slack:C11
mode: code-only
approvals: [{match: "Bash(touch *)"}]
catalog: [%q]
`, slack.ID(chat.Alice), discord.ID(chat.Dave), slack.Group("oncall", chat.Carol), slack.ID(chat.Guest), catalog)
	model := fakemodel.Start(t, consoleScript)
	w := harness.Start(t, harness.Options{Config: config, Env: append(append(model.Env(fakemodel.Anthropic), slack.Env()...), discord.Env()...)})
	slack.Connect(w.BaseURL())
	discord.Connect(w.BaseURL())

	user := consoleOnSlack(t, slack, inSlack)
	consoleOnDiscord(t, discord, inDiscord)
	consolePage(t, inSlack, w, user)

	kept := w.Output()
	for _, file := range st.Must(filepath.Glob(filepath.Join(w.DataDir(), "*.db*")))(t) {
		kept += string(st.Must(os.ReadFile(file))(t))
	}
	st.Equal(t, strings.Contains(kept, "Share it with nobody"), true)
	for _, message := range append(inSlack.Find(chat.Text("#code=")), inDiscord.Find(chat.Text("#code="))...) {
		if strings.Contains(kept, consoleLink.FindStringSubmatch(message.Text)[1]) {
			t.Error("a link's code is in the log or the store")
		}
	}
}

func consoleOnSlack(t *testing.T, slack *fakeslack.Server, c *chat.Chat) *visitor {
	admin, user, approver, guest := visit(t, c, chat.Alice), visit(t, c, chat.Bob), visit(t, c, chat.Carol), visit(t, c, chat.Guest)
	c.Mention(chat.Outsider, "/console")
	c.WaitPrivate(chat.Outsider, chat.Text("may not use Wilco"), chat.Not(chat.Text("#code")))

	slack.Say(chat.Bob, chat.Thread{Channel: "C12"}, "@wilco Rotate the staging keys")
	hidden := "slack:C10:" + slack.Say(chat.Bob, chat.Thread{Channel: "C10"}, "@wilco /run echo pelican").ID
	direct := c.DM(chat.Bob, "/run touch heron")
	main := c.Mention(chat.Bob, "Sum up last week's releases")
	c.Wait(main, chat.Text("Noted."))
	c.MentionIn(chat.Bob, main, "/sub run --main --private private errand")
	c.WaitPrivate(chat.Bob, chat.Text("No walrus"))
	c.MentionIn(chat.Bob, main, "/memory add We ship on Tuesdays")
	c.MentionIn(chat.Bob, main, "/memory forget 1")
	slack.SlashIn(chat.Bob, "C10", "schedule add in 9h feed the otter")
	c.Slash(chat.Bob, "schedule add 30 9 * * mon-fri Sum up yesterday's commits")

	user.reads("threads", "pelican", "heron", "staging", "releases")
	approver.reads("threads", "pelican", "-heron")
	admin.reads("threads", "staging", "releases", "-pelican", "-heron")
	guest.reads("threads", "releases", "-staging")
	user.reads("schedules", "otter", "commits")
	admin.reads("schedules", "commits", "-otter")
	user.reads("audit", "pelican", "heron", "walrus", "otter", `"forget"`)
	user.reads("audit?text=PELICAN", "pelican", "-heron")
	user.reads("audit?kind=policy", "-configuration")
	admin.reads("audit", "configuration", "-pelican", "-heron", "-walrus", "-errand", "-otter", "remember", `-"forget"`)
	user.expect(http.StatusBadRequest, "console/audit?from=[1]", "")

	session := "slack:" + main.Channel + ":" + main.Root
	user.reads("transcript?session="+session, "No walrus")
	user.reads("tasks?session="+session, "errand")
	user.reads("transcript?session="+session+"/1", "walrus*")
	admin.reads("transcript?session="+session, "Noted.", "-walrus", "-errand")
	admin.reads("tasks?session="+session, "-errand")
	for _, unseen := range []string{hidden, session + "/1", session + "/01", "slack:" + direct.Channel + ":" + direct.Root, "desk:" + c.ID(chat.Bob), ""} {
		for path, body := range map[string]string{"transcript": "", "tasks": "", "file": "", "diff": "{}"} {
			admin.expect(http.StatusNotFound, "console/"+path+"?session="+unseen, body)
		}
	}

	month := "usage?month=" + time.Now().UTC().Format("2006-01")
	user.reads(month, "anthropic/", `"people":null`)
	approver.reads(month, "-anthropic/")
	admin.reads(month+"&of=all", c.ID(chat.Bob), "-C12")
	approver.expect(http.StatusForbidden, "console/"+month+"&of=all", "")

	// The direct message's card is seen by its asker, and as a copy in the approvers' channel.
	own, copied := user.approval("heron"), approver.approval("heron")
	admin.reads("waiting", "-heron")
	admin.expect(http.StatusNotFound, "console/press", own)
	admin.expect(http.StatusNotFound, "console/press", copied)
	st.Equal(t, strings.Contains(user.expect(http.StatusOK, "console/press", own), `"problem":true`), true)
	approver.expect(http.StatusForbidden, "console/press", copied, "Sec-Fetch-Site", "cross-site")
	approver.expect(http.StatusUnauthorized, "console/press", copied, "Wilco-Key", "")
	slack.Group("oncall", chat.Dave)
	st.Equal(t, strings.Contains(approver.expect(http.StatusOK, "console/press", copied), `"problem":true`), true)
	slack.Group("oncall", chat.Carol, chat.Dave)
	eventually(t, "the vote counts", func() bool { return approver.expect(http.StatusOK, "console/press", copied) == "{}\n" })
	c.Wait(direct, chat.Text("Approved by"), chat.Text(c.ID(chat.Carol)))
	user.reads("waiting", "-heron")
	denied := c.Mention(chat.Bob, "/run touch egret")
	approver.expect(http.StatusOK, "console/press", strings.Replace(approver.approval("egret"), `"approve"`, `"deny","text":"not today"`, 1))
	c.Wait(denied, chat.Text("Denied by"), chat.Text("not today"))
	st.Equal(t, len(c.Find(chat.PrivateTo(chat.Carol), chat.Text("⚠"))), 0) // the refusals stayed in the console

	for path, body := range map[string]string{"threads": "", "threads/any/events": "", "threads/any/requests": `{"text":"hi"}`, "links": "{}", "tokens": ""} {
		admin.expect(http.StatusForbidden, path, body)
	}
	copyOfJar := st.Must(cookiejar.New(nil))(t)
	address := st.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, admin.base+"/api/", nil))(t).URL
	copyOfJar.SetCookies(address, admin.client.Jar.Cookies(address))
	admin.expect(http.StatusNoContent, "sign-out", "{}")
	admin.client.Jar = copyOfJar
	admin.expect(http.StatusUnauthorized, "console/threads", "")

	// A channel that Slack cannot confirm is withheld.
	slack.SetChannel("C13", false, chat.Wilco, chat.Bob)
	fault := slack.Inject(fakeslack.Fault{Effect: fakeslack.ServerError, Method: "conversations.info", Containing: "C13"})
	unsure := "console/transcript?session=slack:C13:" + slack.Say(chat.Bob, chat.Thread{Channel: "C13"}, "@wilco Count the badgers").ID
	eventually(t, "the thread is listed", func() bool { status, _ := user.call(unsure, ""); return status == http.StatusServiceUnavailable })
	user.reads("threads", "releases", "-badgers")
	fault.Remove()
	user.reads("threads", "badgers")
	return user
}

func consoleOnDiscord(t *testing.T, discord *fakediscord.Server, c *chat.Chat) {
	channel := discord.AddChannel("staff")
	discord.Restrict(channel, chat.Bob, chat.Carol)
	discord.Say(chat.Bob, chat.Thread{Channel: channel}, "@wilco /run echo lynx")
	c.MentionIn(chat.Bob, discord.PrivateThread(chat.Bob), "/run echo marten")
	c.DM(chat.Bob, "/run echo stoat")
	c.Mention(chat.Bob, "/run echo hare")
	user, other, admin := visit(t, c, chat.Bob), visit(t, c, chat.Carol), visit(t, c, chat.Dave)
	for _, list := range []string{"threads", "audit"} {
		user.reads(list, "lynx", "marten", "stoat", "hare", "-releases")
		other.reads(list, "lynx", "hare", "-marten", "-stoat")
		admin.reads(list, "hare", "-lynx", "-marten", "-stoat")
	}
}

func consolePage(t *testing.T, c *chat.Chat, w *harness.Wilco, user *visitor) {
	c.Mention(chat.Bob, "/workflows run survey")
	c.Wait(c.Mention(chat.Bob, markup), chat.Text("Noted."))
	thread := c.Mention(chat.Bob, "Checkout requests are timing out. Find out why, and fix it.")
	user.reads("threads", "Checkout", "onerror")
	user.reads("workflows", "1 of 1 done")
	link, _ := invitation(t, c, chat.Dave)
	p := openPage(t, link)
	p.sees(1, "#sign-in", "")
	p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link)) // a look does not spend it
	p.press("#sign-in", "")
	p.sees(1, ".card", "restart.txt")
	p.until(`!location.href.includes("code")`)
	p.sees(1, "#count", "1")
	p.shootAll("approvals")

	p.press("nav a", "Threads")
	p.shootAll("threads")
	p.press(".rows a", markup)
	p.sees(1, ".call summary", markup)
	p.sees(1, ".echo", markup)
	p.press("nav a", "Audit log")
	p.sees(50, ".rows li", "")
	p.sees(0, ".rows", markup)
	p.press(".more", "Older")
	p.sees(1, ".rows", markup)
	p.until(`!window.ran && !document.querySelector("main img")`)
	p.shootAll("audit")
	p.do(chromedp.SendKeys(chromedp.CSS("form input"), "retries: 2"))
	p.press("form button", "Search")
	p.sees(0, ".rows", markup)
	p.sees(1, ".rows", "checkout.yaml")
	p.press("nav a", "Workflows")
	p.sees(1, ".workflow", "1 of 1 done")
	p.shootAll("workflows")
	p.press("nav a", "Schedules")
	p.sees(1, ".rows li", "commits")
	p.shootAll("schedules")
	p.press("nav a", "Usage")
	p.sees(1, ".empty", "Nothing was used")

	p.press("nav a", "Threads")
	p.press(".rows a", "Checkout requests")
	p.sees(1, ".tree a", "done")
	p.sees(1, ".card button", "Approve")
	p.sees(1, ".answer strong", "2 seconds")
	p.shootAll("thread")
	p.press(".tabs button", "Changes")
	p.sees(1, ".changes .added", "+timeout: 10s")
	p.shootAll("changes")
	p.press(".tabs button", "Transcript")
	p.press(".card button", "Approve")
	p.sees(1, ".answer", "The service is back.")
	c.Wait(thread, chat.Text("Approved by"), chat.Text(c.ID(chat.Dave)))
	st.Equal(t, len(c.Find(chat.Text("changed in this thread"))), 0)
	p.press(".call summary", "Read")
	p.sees(1, ".call pre", "retries: 2\n")
	p.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile))
	p.until("document.documentElement.scrollWidth <= 360 && document.getElementById('scroll').scrollWidth <= 360")
	p.press(".tree a", "Find the timeout")
	p.sees(1, ".answer", "Noted.")
	asking, planned := c.Mention(chat.Bob, "Paint the shed"), c.Mention(chat.Bob, "/plan Tidy the attic")
	user.reads("threads", "shed", "attic")
	consoleButtons(p, c, asking, planned)
	p.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile))
	p.press("#menu", "")
	p.press("#sign-out", "")
	p.sees(1, "#uninvited", "/wilco console")

	p.do(chromedp.EmulateViewport(1180, 760), chromedp.Navigate(w.SignInLink()))
	p.press("#side a", "Console")
	p.press("nav a", "Threads")
	p.sees(1, ".empty", "No threads yet")
	p.press("nav a", "Usage")
	p.sees(3, ".panel table, .panel summary", "As a table")
	p.sees(1, "svg[role=img] rect", "$")
	p.press(".panel summary", "")
	p.sees(1, "td", c.ID(chat.Bob))
	p.shootAll("usage")
}

// consoleButtons presses what is not a card's, as Dave, in threads that Bob started.
func consoleButtons(p page, c *chat.Chat, thread, planned chat.Thread) {
	open := func(thread chat.Thread) {
		p.until(fmt.Sprintf(`location.hash = "#/thread/slack:%s:%s"`, thread.Channel, thread.Root))
	}
	open(thread)
	p.sees(1, ".question button", "Green")
	p.shootAll("question")
	p.until(`window.prompt = () => "Ochre"`)
	p.press(".question button", "Other")
	c.Wait(thread, chat.Text("Answered by"), chat.Text("Ochre"))
	p.press(".question label:last-of-type input", "")
	p.press(".question button", "Submit")
	c.Wait(thread, chat.Text("Answered by"), chat.Text(": Blue"))
	p.sees(1, "#progress", "Thinking")
	p.press("#progress button", "Stop")
	c.Wait(thread, chat.Text("stopped this turn"))
	p.sees(0, "#progress button", "")

	c.MentionIn(chat.Bob, thread, "/run seq 30000")
	p.downloads(sequence(30000))
	c.MentionIn(chat.Bob, thread, "/agent")
	p.press(".question button:first-of-type", "")
	c.Wait(thread, chat.Public(), chat.Text("set this thread's agent"))

	open(planned)
	p.sees(1, ".plan button", "Run")
	p.shootAll("plan")
	p.press(".plan button", "Run")
	p.sees(0, ".plan button", "Run")
	c.Wait(planned, chat.Text("Sweep it"), chat.Not(chat.Button("Run")))
	p.sees(0, "#error", "")
}

// shootAll is shoot on a phone and a desktop, in both themes.
func (p page) shootAll(name string) {
	p.t.Helper()
	if os.Getenv("WILCO_SCREENSHOTS") == "" {
		return
	}
	for _, size := range [][2]int64{{390, 800}, {1180, 800}} {
		p.do(chromedp.EmulateViewport(size[0], size[1]), chromedp.Sleep(300*time.Millisecond))
		for _, theme := range []string{"dark", "light"} {
			p.theme(theme)
			p.shoot(fmt.Sprint("console-", name, "-", size[0], "-", theme))
		}
	}
}
