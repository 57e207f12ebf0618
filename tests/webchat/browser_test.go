// Package webchat tests the web chat and the terminal client through the built binary.
package webchat

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// page is a tab in a browser of its own.
type page struct {
	t   *testing.T
	ctx context.Context
}

func openPage(t *testing.T, link string) page {
	t.Helper()
	path, err := exec.LookPath("chromium-headless-shell")
	if err != nil {
		t.Skip("chromium-headless-shell is not on PATH; `make test` installs it")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1180, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.NoInheritEnv, chromedp.Env("PATH="+os.Getenv("PATH"), "HOME="+t.TempDir()))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx, chromedp.Navigate(link)); err != nil {
		t.Fatal(err)
	}
	return page{t, ctx}
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatalf("%v; the page reads:\n%s", err, eval[string](p, "document.body.innerText"))
	}
}

func eval[T any](p page, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// until waits for an expression to be true, even if the page loads anew meanwhile.
func (p page) until(expression string) {
	p.t.Helper()
	if !comesTrue(func() bool {
		ok, _ := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return ok
	}) {
		p.t.Fatalf("never true: %s; the page reads:\n%.3000s", expression, eval[string](p, "document.body.innerText"))
	}
}

// matching is an expression for the visible elements that hold some text.
func matching(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].filter(e => e.checkVisibility() && e.textContent.includes(%s))",
		strconv.Quote(selector), strconv.Quote(text))
}

// sees waits until exactly n visible elements hold the text.
func (p page) sees(n int, selector, text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("%s.length === %d", matching(selector, text), n))
}

// press uses the keyboard, which does not miss when the page moves.
func (p page) press(selector, text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("(e => (e?.focus(), e))(%s.at(-1))", matching(selector, text)))
	key := " "
	if strings.HasSuffix(selector, " a") {
		key = kb.Enter
	}
	p.do(chromedp.KeyEvent(key))
}

func (p page) write(text string) {
	p.t.Helper()
	p.sees(1, "#text", "")
	p.do(chromedp.SendKeys(chromedp.CSS("#text"), text))
}

func (p page) say(text string) {
	p.t.Helper()
	p.write(text)
	// One event, as from a keyboard: SendKeys would add a line break that the page cannot prevent.
	enter := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "Enter", Text: "\r"}
	if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, enter); err != nil {
		p.t.Fatal(err)
	}
}

// downloads presses the last file's button, and waits for that file to be saved.
func (p page) downloads(want string) {
	p.t.Helper()
	dir := p.t.TempDir()
	allow := browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir}
	if _, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior, allow); err != nil {
		p.t.Fatal(err)
	}
	p.press(".download", "")
	eventually(p.t, "the whole file is downloaded", func() bool {
		names, _ := filepath.Glob(filepath.Join(dir, "*"))
		if len(names) != 1 {
			return false
		}
		data, _ := os.ReadFile(names[0])
		return string(data) == want
	})
}

func (p page) theme(name string) {
	p.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}
	if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		p.t.Fatal(err)
	}
}

// shoot saves a screenshot if WILCO_SCREENSHOTS names a folder.
func (p page) shoot(name string) {
	p.t.Helper()
	dir := os.Getenv("WILCO_SCREENSHOTS")
	if dir == "" {
		return
	}
	png, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600)
	}
	if err != nil {
		p.t.Fatal(err)
	}
}
