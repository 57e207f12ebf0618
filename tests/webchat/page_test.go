package webchat

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/harness"
)

func TestPageSignsInOnceAndOut(t *testing.T) {
	w := start(t, fakemodel.Reply{})
	link := strings.TrimSpace(w.Run([]string{"link"}, "").Stdout)
	p := openPage(t, strings.Split(link, "login")[0])
	p.sees(1, "#signed-out", "wilco link")

	p.do(chromedp.Navigate(link))
	p.sees(1, "#empty", "")
	if got := eval[string](p, "location.href + document.cookie"); strings.Contains(got, "code") || strings.Contains(got, "wilco") {
		t.Errorf("the code or the cookie is in reach: %s", got)
	}
	p.do(chromedp.Navigate(link)) // a spent link does not sign a browser out
	p.sees(1, "#empty", "")

	p.press("button", "Sign out")
	p.sees(1, "#signed-out", "")
	p.do(chromedp.Navigate(link))
	p.sees(1, "#why", "has been used")
	p.shoot("signed-out")
}

func TestPageStreamsAnAnswerAndKeepsTextAsText(t *testing.T) {
	rest := make(chan struct{})
	const hostile = `<img src=x onerror="window.ran=1"> ![pixel](/page/icon.svg) [click](javascript:window.ran=1)`
	w := start(t, fakemodel.Reply{Text: "The **first** half. " + strings.Repeat("More words. ", 20) + hostile + " The end.", HoldMidway: rest})
	p := openPage(t, w.SignInLink())
	p.say("<b>hello</b>")
	p.sees(1, "#preview strong", "first")
	p.sees(1, "#posts .echo", "<b>hello</b>")
	p.sees(0, "article", "The end.")

	close(rest)
	for range 2 { // as it happens, then from the log
		p.sees(1, "#posts .progress", "Done")
		p.sees(1, ".answer", "first")
		p.sees(1, "#posts .answer", `<img src=x onerror="window.ran=1"> pixel click The end.`)
		p.sees(1, ".echo", "hello")
		p.sees(1, "nav a", "<b>hello</b>")
		if !eval[bool](p, `!window.ran && !document.querySelector("article :is(img, a, b), nav b")`) {
			t.Error("text became markup")
		}
		p.do(chromedp.Reload())
	}
}

func TestPageDecidesCardsAndQuestions(t *testing.T) {
	w := start(t,
		calls("TodoWrite", `{"todos":[{"content":"Write the greeting","status":"in_progress","activeForm":"Writing"}]}`),
		calls("Write", `{"file_path":"hello.txt","content":"good morning\n"}`),
		bash("rm hello.txt"), bash("touch a"), bash("touch a"), question(false), question(true), fakemodel.Reply{Text: "All settled."})
	p := openPage(t, w.SignInLink())
	p.say("write a greeting")
	p.sees(1, ".card .added", "+good morning")
	p.sees(1, "#progress li", "Writing")
	p.shoot("card")
	p.do(chromedp.DoubleClick(chromedp.CSS(".card .primary")))
	p.sees(1, ".card[data-state=approved]", "Approved by")
	p.sees(1, ".card[data-state=pending]", "rm hello.txt")
	p.until(`window.prompt = () => "keep it"`)
	p.press(".card button", "Deny with reason")
	p.sees(1, ".card[data-state=denied]", "Reason: keep it")
	p.press(".card button", "Allow for this thread")
	p.sees(1, ".card[data-state=approved]", "for the rest of this thread")
	p.sees(0, ".card button", "")

	p.press(".question button", "Green")
	p.sees(3, ".question input", "")
	p.press(".question label:first-of-type input", "")
	p.press(".question label:last-of-type input", "")
	p.press(".question button", "Submit")
	p.sees(1, "#posts .answer", "All settled.")
	w.modelWasTold(`"Green"`, `"Red, Blue"`)

	p.say("/wilco run cat hello.txt")
	p.sees(1, ".output pre", "good morning")
	p.theme("dark")
	p.shoot("settled")
}

func TestPageSurvivesACrash(t *testing.T) { harness.EachBackend(t, pageSurvivesACrash) }

func pageSurvivesACrash(t *testing.T, backend harness.Backend) {
	w := startOn(t, backend, bash("echo ran >> count"), fakemodel.Reply{Text: "Counted."})
	p := openPage(t, w.SignInLink())
	p.say("count")
	p.sees(1, ".card button", "Approve")

	w.Kill()
	p.sees(1, "#offline", "")
	p.press(".card button", "Approve")
	p.sees(1, "#error", "cannot be reached")
	p.say("/status")
	p.sees(1, ".unsent", "Waiting for the server")
	p.write("half a thought")
	p.do(chromedp.Navigate("about:blank"))

	w.Restart()
	p.do(chromedp.NavigateBack())
	p.sees(1, ".notice", "Mode: manual")
	p.until(`document.getElementById("text").value === "half a thought"`)

	w.Kill()
	p.sees(1, "#offline", "")
	w.Restart()
	p.sees(0, "#offline", "")
	p.press(".card button", "Approve")
	p.sees(1, "#posts .answer", "Counted.")
	p.sees(1, ".echo", "/status")
	p.sees(1, ".card", "")
	w.ask("", "--thread", eval[string](p, "location.hash.slice(1)"), "/run cat count").succeeds("ran\n")
}

func TestPageRetryIsNotDoubledAndRefusedTextIsKept(t *testing.T) {
	w := start(t, fakemodel.Reply{Text: "Heard."})
	p := openPage(t, w.SignInLink())
	p.sees(1, "#empty", "")
	// The server takes the message, but its reply is lost; so the page sends it again.
	eval[bool](p, `{
		const real = fetch;
		window.lose = true;
		window.fetch = async (url, init) => {
			const response = await real(url, init);
			if (init.method === "POST" && window.lose) { window.lose = false; await real(url, init); throw new Error("lost"); }
			return response;
		};
	}; true`)
	p.say("only once")
	p.sees(1, "#posts .progress", "Done")
	p.say("/status")
	p.sees(1, ".notice", "Nothing is running")
	p.sees(1, ".echo", "only once")
	if n := len(w.model.Requests()); n != 1 {
		t.Errorf("the model was asked %d times", n)
	}

	eval[int](p, `(document.getElementById("text").value = "word ".repeat(110000)).length`)
	p.press("#send", "")
	p.sees(1, ".unsent", "larger than 512 KiB")
	p.press(".unsent button", "Edit")
	p.until(`document.getElementById("text").value.length === 550000`)
}

func TestPageStopsDownloadsAndSwitchesThreads(t *testing.T) {
	never := make(chan struct{})
	defer close(never)
	w := start(t, fakemodel.Reply{Hold: never})
	p := openPage(t, w.SignInLink())
	p.say("think for ever")
	p.press("#progress button", "Stop")
	p.sees(1, "#posts .progress", "Stopped")
	p.sees(0, "#progress button", "")

	p.do(chromedp.KeyEvent("n", chromedp.KeyModifiers(kb.ModifierAlt)))
	p.sees(1, "#empty", "")
	p.say("/mode auto")
	p.sees(1, ".notice", "mode to auto")
	p.say("/run seq 30000")
	p.downloads(sequence(30000))

	p.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
	p.sees(0, "nav a", "")
	p.until("document.documentElement.scrollWidth <= 360")
	p.do(chromedp.Tap(chromedp.CSS("#menu")))
	p.sees(2, "nav a", "")
	p.shoot("phone")
	p.press("nav a", "think for ever")
	p.sees(1, "#posts .progress", "Stopped")
	p.sees(0, ".output", "")
}
