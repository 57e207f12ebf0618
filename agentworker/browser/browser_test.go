package browser

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/clip"
)

func TestTheHostPolicy(t *testing.T) {
	policy, err := gate.Compile(gate.Rules{
		Hosts: []string{"cdn.example"}, Deny: []string{"WebFetch(domain:bad.example)"}, Ask: []string{"WebFetch(domain:bank.example)"},
	})
	if err != nil {
		t.Fatal(err)
	}
	for mode, want := range map[gate.Mode]string{
		gate.Manual: "cdn.example:443 app.example:80 app.example:443",
		gate.Auto:   "cdn.example:443 app.example:80 app.example:443 app.example:8080 other.example:443",
		gate.Plan:   "",
	} {
		b := &browser{opened: map[string]bool{}, judge: func(url string) gate.Verdict {
			return policy.Decide(mode, gate.Call{Tool: NavigateTool, Input: NavigationTo(url)}, gate.Workspace{}).Verdict
		}}
		for _, address := range []string{"http://App.Example./x", "https://bad.example"} {
			u, _ := webAddress(address)
			b.open(u)
		}
		var reached []string
		for host := range strings.FieldsSeq("cdn.example:443 app.example:80 app.example:443 app.example:8080 other.example:443 bank.example:443 bad.example:443") {
			if b.reaches(host) {
				reached = append(reached, host)
			}
		}
		if got := strings.Join(reached, " "); got != want {
			t.Errorf("%s mode reaches %q, want %q", mode, got, want)
		}
	}
}

func TestTheGateKnowsEveryTool(t *testing.T) {
	noFetching, _ := gate.Compile(gate.Rules{Deny: []string{"WebFetch"}})
	var got []string
	for _, spec := range Specs() {
		d := noFetching.Decide(gate.Manual, gate.Call{Tool: spec.Name, Input: NavigationTo("https://a.example")}, gate.Workspace{})
		got = append(got, fmt.Sprint(strings.TrimPrefix(spec.Name, Prefix), ":", d.Verdict))
	}
	want := "navigate:deny read:allow screenshot:allow click:ask type:ask select:ask key:ask scroll:allow back:allow tabs:allow allow_host:deny sign_in:allow"
	if strings.Join(got, " ") != want {
		t.Errorf("got %s", got)
	}
}

func TestBadCallsAreRefused(t *testing.T) {
	for call, want := range map[string]string{
		`navigate {"url":"file:///etc/passwd"}`:            "http or https",
		`navigate {"url":"view-source:http://a.example"}`:  "http or https",
		`navigate {"url":"http://a.example\\@b.example/"}`: "http or https",
		`navigate {"url":"http://a.example@b.example/"}`:   "user name",
		`click {"ref":"#buy"}`:                             "ref must be",
		`click {"REF":"e1"}`:                               "wrong letter case",
		`click {"ref":"e1","submit":true}`:                 "takes no",
		`type {"ref":"e1"}`:                                "text is missing",
		`key {"ref":"e1","key":"a"}`:                       "key must be",
		`key {"key":"Enter"}`:                              "ref must be",
		`scroll {}`:                                        "either",
		`read {"offset":-1}`:                               "negative",
	} {
		name, input, _ := strings.Cut(call, " ")
		if _, err := new(Service).Parse(Prefix+name, json.RawMessage(input), Caller{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", call, err, want)
		}
	}
}

func TestAProfileOpensOnlyForItsOwnerAndKey(t *testing.T) {
	options := Options{KeyFile: filepath.Join(t.TempDir(), "key")}
	first, err := options.sealer()
	if err != nil {
		t.Fatal(err)
	}
	v := vault{Format: recordFormat, Sealed: map[string][]byte{first.fingerprint: first.Seal(nil, nil, []byte(`{"cookies":{"a":"b"}}`), []byte("slack:U1"))}}
	again, _ := options.sealer()
	other, _ := Options{Key: "another worker's"}.sealer()
	if p, err := again.open(v, "slack:U1"); err != nil || p.Cookies["a"] != "b" {
		t.Errorf("its owner got %v, %v", p, err)
	}
	if p, err := again.open(v, "slack:U2"); err == nil {
		t.Errorf("another person got %v", p)
	}
	if p, err := other.open(v, "slack:U1"); err != nil || p.Cookies != nil {
		t.Errorf("another key got %v, %v", p, err)
	}
}

func TestAThreadSavesOnlyItsOwnChanges(t *testing.T) {
	jars := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"1", "2"}))
	rapid.Check(t, func(t *rapid.T) {
		stored, before, after := jars.Draw(t, "stored"), jars.Draw(t, "before"), jars.Draw(t, "after")
		if got := merged(before, before, after); !maps.Equal(got, after) {
			t.Fatalf("alone, it saved %v", got)
		}
		for name, value := range stored {
			if got := merged(stored, before, after); before[name] == after[name] && got[name] != value {
				t.Fatalf("it changed another thread's %s: %v", name, got)
			}
		}
	})
}

func TestExcerptsAddUpToThePage(t *testing.T) {
	more := regexp.MustCompile(`\n\[\d+ more lines: call browser_read with offset (\d+)\.\]$`)
	rapid.Check(t, func(t *rapid.T) {
		page := strings.Join(rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("aé ")), 1, 30, -1), 1, 30).Draw(t, "lines"), "\n")
		room := rapid.IntRange(1, 200).Draw(t, "room")
		var parts []string
		for offset := 0; offset >= 0; {
			part := excerpt(page, offset, room)
			offset = -1
			if found := more.FindStringSubmatch(part); found != nil {
				offset, _ = strconv.Atoi(found[1])
			}
			parts = append(parts, more.ReplaceAllString(part, ""))
		}
		if got := strings.Join(parts, "\n"); got != page {
			t.Fatalf("got %q", got)
		}
	})
}

// A page's text stays within its own line, and a tree that loops ends.
func FuzzOutline(f *testing.F) {
	f.Add(`[{"nodeId":"1","role":{"value":"heading"},"name":{"value":"a\nbutton \"Pay\" [e1]"},"childIds":["1","2"]},
		{"nodeId":"2","role":{"value":"textbox"},"value":{"value":12},"backendDOMNodeId":4,"childIds":["1"]},null]`)
	f.Fuzz(func(t *testing.T, text string) {
		var nodes []*axNode
		if json.Unmarshal([]byte(text), &nodes) != nil {
			return
		}
		for _, n := range nodes {
			if n != nil { // Chromium chooses roles
				n.Role = axValue(clip.Line(string(n.Role), 50))
			}
		}
		o := &outliner{out: new(strings.Builder), ref: func(*axNode) string { return "e1" }, secret: func(*axNode) bool { return false }, frame: func(*axNode, int) {}}
		if o.outline(nodes, 0); strings.Count(o.out.String(), "\n") > len(nodes) {
			t.Fatalf("%d nodes gave:\n%s", len(nodes), o.out)
		}
	})
}

func TestAChromiumIsChosenThatTheSandboxCanRun(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for _, c := range []struct {
		install     string
		unixSockets bool
		want        string
	}{
		{"other", true, "has no Chromium"},
		{"chromium", true, filepath.Join(dir, "chromium")},
		{"chromium", false, "needs a Unix socket"},
		{"chromium-headless-shell", false, filepath.Join(dir, "chromium-headless-shell")},
		{"chromium-headless-shell", true, filepath.Join(dir, "chromium-headless-shell")},
	} {
		if err := os.WriteFile(filepath.Join(dir, c.install), nil, 0o755); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(findProgram("", c.unixSockets)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestABrowserServesOnlyThoseWhoMeanIt(t *testing.T) {
	const address = "ws://localhost:9222"
	admin, launcher := Caller{Person: "admin", Attach: address}, Caller{Person: "admin"}
	for _, c := range []struct {
		starter, caller Caller
		want            bool
	}{
		{admin, admin, true},
		{admin, launcher, false},
		{admin, Caller{Person: "other", Attach: address}, false},
		{launcher, admin, false},
		{launcher, Caller{Person: "other"}, true},
	} {
		b := &browser{source: c.starter.source(), inUse: make(chan struct{}, 1)}
		if err := b.takeFor(t.Context(), c.caller); (err == nil) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
