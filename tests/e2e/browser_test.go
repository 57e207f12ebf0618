package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image/png"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/harness"
)

// surfer has the model make the calls that the test chooses as it goes, a turn at a time.
type surfer struct {
	*world
	worker         *harness.Wilco
	shop, stranger *website
	thread         chat.Thread
	unseen         []chat.Match

	mu    sync.Mutex
	parts cast
	part  string
}

func (s *surfer) play(req fakemodel.Request) fakemodel.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.parts.play(req)
}

func (s *surfer) write(batch ...fakemodel.Call) (part string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	part = fmt.Sprint("step", len(s.parts))
	s.parts[part] = []fakemodel.Reply{calls(batch...), text(part + " is over")}
	return part
}

func (s *surfer) begin(who chat.Person, batch ...fakemodel.Call) {
	s.part = s.write(batch...)
	s.MentionIn(who, s.thread, "as "+s.part)
}

// end gives all that the model was told of the calls.
func (s *surfer) end() string {
	s.t.Helper()
	s.Wait(s.thread, chat.Text(s.part+" is over"))
	return s.toldTo(s.part)
}

func (s *surfer) toldTo(part string) string {
	requests := s.requestsOf(part)
	last := requests[len(requests)-1].Last()
	told := last.Text
	for _, result := range last.Results {
		told += "\n" + result.Text
	}
	return told
}

func (s *surfer) turn(who chat.Person, batch ...fakemodel.Call) string {
	s.t.Helper()
	s.begin(who, batch...)
	return s.end()
}

// approve gives what the card said.
func (s *surfer) approve(showing string) string {
	s.t.Helper()
	card := s.card(showing)
	s.Press(approver, card, "Approve")
	return card.Text
}

// card waits for a new one. Old ones may still have their buttons, as edits are paced.
func (s *surfer) card(showing string) chat.Message {
	s.t.Helper()
	card := s.Wait(s.thread, append(slices.Clone(s.unseen), chat.Button("Approve"), chat.Text(showing))...)
	s.unseen = append(s.unseen, chat.Not(chat.Same(card)))
	return card
}

func (s *surfer) command(who chat.Person, words, answer string) {
	s.t.Helper()
	before := len(s.Find(chat.Text(answer)))
	s.MentionIn(who, s.thread, words)
	s.WaitN(before+1, chat.Text(answer))
}

func (s *surfer) newThread(mode string) {
	s.thread = s.Mention(admin, "/mode "+mode)
	s.Wait(s.thread, chat.Text("set this thread's mode"))
}

// on writes a call to the element that a page's text has under a label.
func (s *surfer) on(page, label, tool, more string) fakemodel.Call {
	s.t.Helper()
	found := regexp.MustCompile(`"` + label + `" \[(e\d+)\]`).FindStringSubmatch(page)
	if found == nil {
		s.t.Fatalf("there is no %q in:\n%s", label, page)
	}
	return use("browser_"+tool, `{'ref':'`+found[1]+`'`+more+`}`)
}

func (s *surfer) until(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(chat.Patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("timed out waiting until %s\n%s", what, s.Transcript())
		}
	}
}

func (s *surfer) browserHomes() []string {
	var homes []string
	_ = filepath.WalkDir(s.worker.DataDir(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), "browser-") {
			homes = append(homes, path)
			return fs.SkipDir
		}
		return nil
	})
	return homes
}

func visit(url string) fakemodel.Call { return use("browser_navigate", `{'url':'`+url+`'}`) }

var readPage = use("browser_read", `{}`)

const browserSecret = "s3cret-of-the-operator"

// One test has it all, on a bot and a worker, because each start of Chromium is dear. It makes three.
func TestTheBrowser(t *testing.T) {
	chromium, err := exec.LookPath("chromium-headless-shell")
	if err != nil {
		t.Skip("chromium-headless-shell is not on PATH; `make test` installs it")
	}
	s := &surfer{parts: cast{}, stranger: startWebsite(t, (*httptest.Server).Start, "127.0.0.4", nil)}
	partner := startWebsite(t, (*httptest.Server).Start, "127.0.0.3", map[string]string{"/frame": `<p>Framed<p><button onclick="this.textContent = 'Liked'">Like</button>`})
	s.shop = startWebsite(t, (*httptest.Server).StartTLS, "127.0.0.2", shopPages(partner, s.stranger))
	team, teamDir := teamFolder(t, map[string]string{"extensions/.keep": ""})
	s.world = usual.onServers().start(t, setup{role: "bot", script: s.play, env: []string{"OTHER_API_KEY=" + browserSecret}, config: team + `
hosts: [127.0.0.3]
sandbox: {private_hosts: [127.0.0.2, 127.0.0.3, 127.0.0.4]}
`})
	options := s.options
	options.Args, options.Config = []string{"--role", "worker"}, options.Config+"public_url: "+s.wilco.BaseURL()+"\nbrowser: {path: "+s.shop.trustedBy(t, chromium, "")+"}\n"
	s.worker = harness.Start(t, options)
	own, devTools := ownBrowser(t, s.shop.trustedBy(t, chromium, "--remote-debugging-port=0")) // beside the pipe that the test uses

	s.startsOff()
	s.fillsInAForm()
	s.showsALocalPage()
	s.followsTabs()
	s.signsIn(own)
	s.keepsTheProfile()
	s.attaches(own, devTools, filepath.Join(teamDir, "extensions", "browser.js"))
	if got := s.stranger.requests(); len(got) > 0 {
		t.Errorf("a host that nobody allowed was sent %q", got)
	}
	s.mustNotShow(s.Transcript(), sitePassword, siteCookie)
	s.mustNotShow(s.wilco.Output()+s.worker.Output(), sitePassword, siteCookie, "/browser#")
	for _, request := range s.model.Requests() {
		s.mustNotShow(string(request.Body), sitePassword, siteCookie, "/browser#", "4111")
	}
}

func (s *surfer) startsOff() {
	s.newThread("manual")
	s.mustShow(s.turn(user, visit(s.shop.URL)), "the browser is off")
	s.mustNotShow(string(s.model.Requests()[0].Body), "browser")
	s.command(user, "/browser attach 127.0.0.1:1", "Only an admin")
	s.command(user, "/browser launch", "turned the browser on")
	s.command(user, "/browser status", "It is not running")
	s.mustShow(s.turn(user, visit("file:///etc/passwd"), readPage), "whole http or https address", "No page is open")
	s.mustShow(string(s.requestsOf(s.part)[0].Body), "browser_navigate", "- browser: Drives")
}

func (s *surfer) fillsInAForm() {
	s.begin(user, visit(s.shop.URL+"/order"))
	s.approve("also opens " + s.shop.host())
	page := s.end()
	s.mustShow(page, `heading "New order"`, "untrusted data", `options: "Small", "Large"`, "value hidden", `"Framed"`, "Blocked hosts: "+s.stranger.host()+". If")

	refused := s.turn(user, s.on(page, "Card number", "type", `,'text':'1'`), s.on(page, "Code", "type", `,'text':'1'`),
		s.on(page, "Name", "type", `,'text':'a `+browserSecret+`'`))
	if strings.Count(refused, "never types") != 2 || !strings.Contains(refused, "one of Wilco's secrets") {
		s.t.Errorf("typing credentials gave:\n%s", refused)
	}

	s.begin(user, s.on(page, "Name", "type", `,'text':'Zoë'`), s.on(page, "Size", "select", `,'options':['Large']`),
		s.on(page, "Day", "type", `,'text':'2030-12-31'`), s.on(page, "Like", "click", ""))
	s.mustShow(s.approve("Zoë"), s.shop.URL+"/order", `textbox \"Name\"`, "Large")
	s.approve("/frame")
	s.mustShow(s.end(), `value="Zoë"`, `button "Liked"`)
	s.mustShow(s.turn(user, s.on(page, "Like", "click", "")), "the page has changed")

	s.begin(user, s.on(page, "Order", "click", ""), s.on(page, "Order", "click", `,'accept_dialog':true`))
	s.mustShow(s.approve("form_holds"), "Name: Zoë", "Card number: (hidden)", s.shop.URL+"/thanks")
	s.approve("accepts_a_dialog")
	s.mustShow(s.end(), `"Really order?", which was dismissed`, "which was accepted", `"Thanks" at`)
	sent := slices.DeleteFunc(s.shop.requests(), func(r string) bool { return !strings.HasPrefix(r, "/thanks") })
	if want := []string{"/thanks day=2030-12-31&n=4111111111111111&name=Zo%C3%AB&size=l"}; !slices.Equal(sent, want) {
		s.t.Errorf("the shop got %q, want %q", sent, want)
	}

	// What was approved is not what would be sent.
	s.begin(user, visit(s.shop.URL+"/away"), visit(s.shop.URL+"/shifty"))
	s.approve("/away")
	page = s.end()
	s.mustShow(page, "leads to a host that is blocked", "Blocked hosts: "+s.stranger.host())
	s.begin(user, s.on(page, "Pay", "click", ""))
	card := s.card(`Amount: 5"`)
	close(s.shop.held)
	s.until("the page has changed", func() bool { return slices.Contains(s.shop.requests(), "/shifted") })
	s.Press(approver, card, "Approve")
	card = s.card("changed after it was approved")
	s.mustShow(card.Text, "Amount: 5000")
	s.Press(approver, card, "Deny")
	s.mustShow(s.end(), "denied it")
}

func (s *surfer) showsALocalPage() {
	homes := s.browserHomes()
	if len(homes) != 1 {
		s.t.Fatalf("the browser's homes are %q", homes)
	}
	s.command(admin, "/mode code-only", "mode to code-only")
	server := `require('http').createServer((_, w) => w.setHeader('content-type', 'text/html').end('<body bgcolor=#0000ff>Dev server')).listen(8123, () => require('fs').writeFileSync('up', ''))`
	script, _ := json.Marshal(map[string]any{"command": "ls " + homes[0] + " > peek 2>&1; node -e \"" + server + "\"", "run_in_background": true})
	s.begin(user, fakemodel.Call{Name: "Bash", Input: string(script)})
	s.approve("createServer")
	s.end()
	s.until("the server listens", func() bool { return len(s.worker.WorkspaceFiles("up")) > 0 })
	peek, _ := s.worker.WorkspaceFile("peek")
	s.mustShow(peek, "cannot")

	s.begin(user, visit(s.wilco.BaseURL()+"/healthz"), visit("http://localhost:8123/"), use("browser_screenshot", `{}`))
	s.approve("localhost:8123")
	s.mustShow(s.end(), "nothing listens there", `"Dev server"`)
	picture, err := png.Decode(bytes.NewReader(s.Wait(s.thread, chat.HasFile()).Files[0].Data))
	if err != nil {
		s.t.Fatal(err)
	} else if r, _, b, _ := picture.At(1000, 700).RGBA(); r != 0 || b != 0xffff {
		s.t.Errorf("the screenshot is not of the blue page: %v", picture.At(1000, 700))
	}
	if requests := s.requestsOf(s.part); len(requests[1].Last().Results[2].Images) != 1 {
		s.t.Error("the model did not get the screenshot")
	}
}

func (s *surfer) followsTabs() {
	s.begin(user, visit(s.shop.URL+"/thanks"))
	s.approve("/thanks")
	page := s.end()
	s.begin(user, s.on(page, "Help", "click", ""))
	s.Press(approver, s.card("Help"), "Allow for this thread")
	help := s.end()
	s.mustShow(help, "The page opened tab 2", `Tab 2: "Help"`)
	s.mustShow(s.turn(user, s.on(help, "Close", "click", ""), use("browser_tabs", `{}`)), "Tab 2 was closed", "Tab 1 is the current one")

	child := s.write(s.on(page, "Advert", "click", ""), use("browser_tabs", `{'close':3}`), use("browser_scroll", `{'screens':1}`), use("browser_back", `{}`))
	s.mustShow(s.turn(user, use("Agent", `{'subagent_type':'browser','description':'a flow','prompt':'as `+child+`'}`)), child+" is over")
	s.mustShow(s.toldTo(child), "Blocked hosts: "+s.stranger.host(), `"Dev server"`)

	s.mustShow(s.turn(user, use("browser_tabs", `{'close':1}`), readPage), "no tab is open; open a page")
}

// ownBrowser is a person's: they sign in with it, and an admin attaches it.
func ownBrowser(t *testing.T, chromium string) (tab context.Context, devTools func() string) {
	home := t.TempDir()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WindowSize(1180, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.*"),
		chromedp.UserDataDir(home), chromedp.NoInheritEnv, chromedp.Env("PATH="+os.Getenv("PATH"), "HOME="+home))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return tab, func() string {
		text, _ := os.ReadFile(filepath.Join(home, "DevToolsActivePort"))
		port, _, _ := strings.Cut(string(text), "\n")
		return "127.0.0.1:" + port
	}
}

func (s *surfer) drive(tab context.Context, steps ...chromedp.Action[chromedp.Void]) {
	s.t.Helper()
	if err := chromedp.Do(tab, steps...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *surfer) shows(tab context.Context, expression string) {
	s.t.Helper()
	s.until(expression, func() bool {
		ok, _ := chromedp.Run(tab, chromedp.Evaluate[bool](expression))
		return ok
	})
}

func (s *surfer) relay(body string, headers ...string) string {
	s.t.Helper()
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.wilco.BaseURL()+"/api/browser", strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	var answer bytes.Buffer
	_, _ = answer.ReadFrom(response.Body)
	return response.Status + " " + answer.String()
}

func (s *surfer) signsIn(own context.Context) {
	s.begin(user, visit(s.shop.URL+"/account"))
	s.approve("/account")
	private := s.WaitPrivate(user, chat.Text("/browser#"))
	link := regexp.MustCompile(`http://\S+/browser#(\w+)`).FindStringSubmatch(private.Text)
	s.Wait(s.thread, chat.Text("wants a sign-in"))
	s.mustFind(1, chat.Text(link[1]))
	s.until("the turn holds no slot", func() bool {
		return metric(s.t, s.worker, "wilco_sessions_running") == 0 && metric(s.t, s.worker, "wilco_session_slots") > 0
	})
	code := `{"code":"` + link[1] + `"}`
	s.mustShow(s.relay(code, "Sec-Fetch-Site", "cross-site"), "403")
	s.mustShow(s.relay(`{"code":"a guess"}`), "has ended")

	s.drive(own, chromedp.Navigate(link[0]))
	s.shows(own, `!stage.hidden && location.hash == "" && address.textContent.endsWith("`+s.shop.URL+`/login")`)
	s.mustShow(s.relay(code), "another window")
	at, err := chromedp.Run(own, chromedp.Evaluate[[]float64](`(b => [b.x + b.width * 250 / 1280, b.y + b.height * 120 / 800])(document.getElementById("screen").getBoundingClientRect())`))
	if err != nil {
		s.t.Fatal(err)
	}
	s.drive(own, chromedp.MouseClickXY(at[0], at[1]), chromedp.KeyEvent("alicx\be\t"+sitePassword))
	if folder := os.Getenv("WILCO_SCREENSHOTS"); folder != "" {
		s.drive(own, chromedp.Sleep(time.Second))
		picture, _ := chromedp.Run(own, chromedp.CaptureScreenshot())
		_ = os.WriteFile(filepath.Join(folder, "browser-sign-in.png"), picture, 0o644)
	}
	s.drive(own, chromedp.KeyEvent("\r"))
	s.shows(own, `address.textContent.endsWith("/account")`)
	s.drive(own, chromedp.Click("#done"))
	s.shows(own, `message.textContent.startsWith("Done.")`)
	s.mustShow(s.end(), "This is a sign-in page", `answered "I have signed in"`)
	s.mustShow(s.relay(code), "has ended")

	page := s.turn(user, readPage)
	s.mustShow(page, "Orders of alice")
	other := s.turn(bystander, readPage, use("browser_screenshot", `{}`), s.on(page, "Delete", "click", ""))
	if strings.Count(other, "anybody else started or steered") != 3 {
		s.t.Errorf("another person's turn was told:\n%s", other)
	}

	// A turn that someone else has steered is no longer hers alone.
	s.begin(user, visit(s.shop.URL+"/account?again"))
	s.card("?again")
	s.mustShow(s.turn(bystander, readPage, use("browser_sign_in", `{}`)), "anybody else started or steered", "Nobody can sign in here")

	s.command(user, "/stop", "stopped the work")
	s.until("the browser is gone", func() bool { return len(s.browserHomes()) == 0 })
	s.mustShow(s.turn(user, readPage), "stopped the work. Its pages are gone")
}

func (s *surfer) keepsTheProfile() {
	s.newThread("manual")
	s.command(user, "/browser launch", "turned the browser on")
	account := func(who chat.Person) string {
		s.begin(who, use("browser_navigate", `{'url':'`+s.shop.URL+`/account','stay_signed_out':true}`))
		s.approve("/account")
		return s.end()
	}
	s.mustShow(account(user), "Orders of alice", "kept token")
	s.mustShow(account(bystander), "This is a sign-in page")

	// A subagent asks for his own sign-in. It starts in a fresh tab, as a turn that both steered has used this one.
	s.begin(user, visit(s.shop.URL+"/account?both"))
	s.card("?both")
	s.turn(bystander, readPage)
	child := s.write(use("browser_sign_in", `{}`), use("browser_tabs", `{}`))
	s.begin(bystander, use("Agent", `{'subagent_type':'browser','description':'a flow','prompt':'as `+child+`'}`))
	_, code, _ := strings.Cut(s.WaitPrivate(bystander, chat.Text("/browser#")).Text, "#")
	s.mustShow(s.relay(`{"code":"`+code[:26]+`"}`), `"key"`)
	s.Press(bystander, s.Wait(s.thread, chat.Button("Skip it")), "Skip it")
	s.end()
	s.mustShow(s.toldTo(child), `answered "Skip it"`, "Tab 4 is the current one")

	s.command(user, "/browser forget", "are deleted")
	s.mustShow(account(user), "This is a sign-in page")

	s.worker.Terminate() // a kill would add the wait for its lease to lapse
	s.worker.Restart()
	s.mustShow(s.turn(user, readPage), "The browser was lost")
	s.Wait(s.thread, chat.Text("The browser was lost"))
	s.command(user, "/browser off", "turned the browser off")
	s.mustShow(s.turn(user, readPage), "the browser is off")
}

func (s *surfer) attaches(own context.Context, devTools func() string, replacement string) {
	tabs := func() (pages int) {
		targets, _ := chromedp.Targets(own)
		for _, target := range targets {
			if target.Type == "page" {
				pages++
			}
		}
		return pages
	}
	before := tabs()
	s.newThread("manual")
	s.command(admin, "/browser attach "+s.wilco.BaseURL(), "something else answers there")
	s.command(admin, "/browser attach "+devTools(), "attached the browser")
	s.mustShow(s.turn(user, readPage), "anybody else started or steered")
	s.begin(admin, visit(s.shop.URL+"/thanks"), use("browser_tabs", `{}`))
	s.approve("/thanks")
	page := s.end()
	s.mustNotShow(page, "Sign in for Wilco")
	s.begin(admin, s.on(page, "Advert", "click", ""))
	s.approve("Advert")
	s.mustShow(s.end(), "Blocked hosts: "+s.stranger.host())
	if got := tabs(); got != before+2 {
		s.t.Errorf("the browser has %d tabs, want %d", got, before+2)
	}
	targets, _ := chromedp.Targets(own)
	for _, found := range targets {
		if strings.HasSuffix(found.URL, "/popup") {
			victim, leave := chromedp.NewContext(own, chromedp.WithTargetID(found.TargetID))
			s.t.Cleanup(leave)
			go func() { _, _ = chromedp.Call(victim, cdppage.Crash, cdp.Empty{}) }() // which never answers
		}
	}
	s.until("the crashed tab is closed", func() bool { return tabs() == before+1 })
	s.mustShow(s.turn(admin, readPage), "Tab 2 crashed", `Tab 1: "Thanks"`)
	s.command(admin, "/extensions off browser", "browser (bundled) is off")
	s.until("the switch has closed Wilco's tabs", func() bool { return tabs() == before })
	s.mustShow(s.turn(admin, readPage), "the extension browser is switched off")
	s.mustNotShow(strings.Join(s.requestsOf(s.part)[0].Tools, " "), "browser")
	s.MentionIn(user, s.thread, "/help")
	s.Slash(bystander, "help") // outside a thread, which the dispatcher answers
	for _, who := range []chat.Person{user, bystander} {
		s.mustNotShow(s.WaitPrivate(who, chat.Text("Show this list")).Text, "browser")
	}
	s.command(admin, "/extensions on browser", "browser (bundled) is on")
	s.begin(admin, visit(s.shop.URL+"/thanks?again"))
	s.approve("?again")
	s.mustShow(s.end(), "because an admin switched the extension browser off", "Advert")
	if err := os.WriteFile(replacement, []byte("function setup() {}"), 0o644); err != nil {
		s.t.Fatal(err)
	}
	s.MentionIn(admin, s.thread, "/reload")
	s.until("the replacement has closed Wilco's tabs", func() bool { return tabs() == before })
	if err := os.Remove(replacement); err != nil {
		s.t.Fatal(err)
	}
	s.MentionIn(admin, s.thread, "/reload")
	s.begin(admin, visit(s.shop.URL+"/thanks?back"))
	s.approve("?back")
	s.mustShow(s.end(), "own extension browser replaced it")
	s.command(admin, "/pause", "aused")
	s.until("only the person's tabs are left", func() bool { return tabs() == before })
	s.shows(own, `document.title == "Sign in for Wilco"`)
	trail := s.wilco.Run([]string{"audit", "--format", "jsonl"}, "").Output()
	s.mustShow(trail, "browser_sign_in")
	s.mustNotShow(trail, "/browser#", sitePassword, siteCookie)
	s.mustShow(s.wilco.Run([]string{"audit", "--kind", "policy", "--format", "jsonl"}, "").Output(), "attach "+devTools())
}
