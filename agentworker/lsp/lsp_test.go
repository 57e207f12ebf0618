package lsp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wilco/wilco/internal/framing"
	"github.com/wilco/wilco/tests/harness"
)

// peer is a server that a test scripts.
type peer struct{ w io.Writer }

func (p peer) send(format string, args ...any) {
	_, _ = p.w.Write(framing.Frame(fmt.Appendf(nil, format, args...)))
}

func (p peer) publish(version, list string) {
	p.send(`{"method":"textDocument/publishDiagnostics","params":{"uri":"file:///w/%%61.x",%s"diagnostics":%s}}`, version, list)
}

func (p peer) progress(kind string) {
	p.send(`{"method":"$/progress","params":{"token":1,"value":{"kind":%q}}}`, kind)
}

func TestOnlyAFinishedAnswerCounts(t *testing.T) {
	const wrong, found, late = `[{"message":"wrong","severity":1},{"message":"style","severity":4}]`, "a.x:1:1: error: wrong", "Not checked by x: a.x: context deadline exceeded."
	for name, c := range map[string]struct {
		opened func(peer)
		pulls  []string // the answers, in turn
		want   string
	}{
		"clean":            {opened: func(p peer) { p.publish(`"version":1,`, "[]") }, want: "No problems in a.x."},
		"silent":           {opened: func(peer) {}, want: late},
		"an older version": {opened: func(p peer) { p.publish(`"version":0,`, "[]") }, want: late},
		"no version": {opened: func(p peer) { p.publish("", "[]") },
			want: "x has reported nothing more for a.x, but it does not say when it has finished; only the compiler can confirm that."},
		"in two phases": {want: found, opened: func(p peer) {
			p.publish(`"version":1,`, "[]")
			time.Sleep(quiet / 2)
			p.publish(`"version":1,`, wrong)
		}},
		"after a long job": {want: found, opened: func(p peer) {
			p.progress("begin")
			p.publish(`"version":1,`, "[]")
			time.Sleep(20 * quiet)
			p.publish(`"version":1,`, wrong)
			p.progress("end")
		}},
		"still loading": {want: late, opened: func(p peer) {
			p.progress("begin")
			time.Sleep(hung)
			p.progress("report")
		}},
		"a job without end":  {want: late, opened: func(p peer) { p.progress("begin") }, pulls: []string{`"result":{"items":[]}`}},
		"pulled again":       {want: found, opened: func(peer) {}, pulls: []string{`"error":{"code":-32801}`, `"result":{"items":` + wrong + `}`}},
		"refused":            {want: "Not checked by x: a.x: no package", opened: func(peer) {}, pulls: []string{`"error":{"code":1,"message":"no package"}`}},
		"answered with null": {want: "Not checked by x: a.x: its answer had no list of diagnostics", opened: func(peer) {}, pulls: []string{`"result":null`}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fromServer, toClient := io.Pipe()
				fromClient, toServer := io.Pipe()
				defer fromClient.Close()
				defer toClient.Close()
				b := &batch{server: Server{Name: "x"}, files: []*file{{rel: "a.x"}}}
				client := connect(b.server, "/w", fromServer, toServer)
				client.pulls, client.known = c.pulls != nil, &survey{}
				go func() {
					p, r := peer{toClient}, bufio.NewReader(fromClient)
					for body, err := framing.Read(r); err == nil; body, err = framing.Read(r) {
						var m message
						switch _ = json.Unmarshal(body, &m); m.Method {
						case "textDocument/didOpen":
							c.opened(p)
						case "textDocument/diagnostic":
							p.send(`{"id":%s,%s}`, m.ID, c.pulls[0])
							c.pulls = c.pulls[1:]
						case "$/wilco/sync":
							p.publish("", "[]") // for a file that was closed earlier
							p.send(`{"id":%s,"error":{"code":-32601}}`, m.ID)
						}
					}
				}()
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				b.err = client.check(ctx, b.files)
				if restarts := client.known == nil; restarts != (c.want == late && name != "still loading") {
					t.Errorf("it is to be restarted: %v", restarts)
				}
				if got, complete := describe([]*batch{b}, nil); !strings.HasPrefix(got, c.want) || complete == strings.HasPrefix(got, "Not checked") {
					t.Errorf("got %q (complete: %v), want %q", got, complete, c.want)
				}
			})
		})
	}
}

func write(t testing.TB, name, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func mustSurvey(t testing.TB, top string) *survey {
	t.Helper()
	s, err := takeSurvey(t.Context(), top+"/work", top+"/home")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAServerThatCannotBeToldOfAChangeIsRestarted(t *testing.T) {
	for name, restarts := range map[string]bool{
		"work/a.go": false, "work/deep/new.go": false, "work/README.md": false, "work/.git/index": false, "work/target/out": false,
		"work/new.md": true, "work/header.h": true, "work/node_modules/p/index.js": true, "home/go/pkg/mod/cache/download/x/@v/v1.zip": true,
	} {
		top := t.TempDir()
		for _, old := range []string{"a.go", "README.md", "target/CACHEDIR.TAG"} {
			write(t, top+"/work/"+old, "")
		}
		r, w := io.Pipe()
		c := connect(Server{}, top+"/work", r, io.Discard)
		c.takeRegistrations(fmt.Appendf(nil, `{"registrations":[{"method":%q,"registerOptions":{"watchers":[{"globPattern":"%s/**/*.{go,mod}"}]}}]}`, watchMethod, c.dir))
		c.known = mustSurvey(t, top)
		write(t, top+"/"+name, "new")
		if err := c.catchUp(t.Context(), mustSurvey(t, top), nil); errors.Is(err, errBehind) != restarts {
			t.Errorf("a change to %s gave %v", name, err)
		}
		w.Close()
	}
}

func TestAPluginsGoplsGetsWhatTheBuiltInOneDoes(t *testing.T) {
	s, _ := pick([]Server{{Name: "theirs", Command: []string{"/p/gopls"}, Languages: map[string]string{".go": "go"}, Options: []byte(`{"staticcheck":true}`)}}, "A.GO")
	if want := `{"diagnosticsDelay":"24h","pullDiagnostics":true,"staticcheck":true}`; s.Name != "theirs" || !s.exact || string(s.Options) != want {
		t.Errorf("got %+v with %s", s, s.Options)
	}
}

func TestSettingsAreGivenBySection(t *testing.T) {
	c := &client{server: Server{Settings: []byte(`{"a":{"b":1}}`)}}
	parts, err := c.sections([]byte(`{"items":[{"section":"a.b"},{},{"section":"a.b.c"}]}`))
	if got, _ := json.Marshal(parts); err != nil || string(got) != `[1,{"a":{"b":1}},null]` {
		t.Errorf("got %s, %v", got, err)
	}
}

// BenchmarkAfterAnEdit changes one file of a module, and then checks it with a
// warm gopls or with go vet. Neither is in a sandbox.
func BenchmarkAfterAnEdit(b *testing.B) {
	for _, packages := range []int{1, 500} {
		top := b.TempDir()
		source := func(p, f, n int) string {
			return fmt.Sprintf("package p%d\n\nimport \"fmt\"\n\nfunc F%d() string { return fmt.Sprint(%d) }\n", p, f, n)
		}
		write(b, top+"/work/go.mod", "module m\n\ngo 1.22\n")
		for i := range packages * 10 {
			write(b, fmt.Sprintf("%s/work/p%d/f%d.go", top, i/10, i%10), source(i/10, i%10, 0))
		}
		cache, _ := exec.Command("go", "env", "GOCACHE").Output()
		command := func(name string, args ...string) *exec.Cmd {
			cmd := exec.CommandContext(b.Context(), name, args...)
			cmd.Dir, cmd.Env = top+"/work", []string{"PATH=" + os.Getenv("PATH"), "HOME=" + top + "/home", "GOCACHE=" + strings.TrimSpace(string(cache))}
			return cmd
		}
		gopls := command(string(harness.FindPeers(b)) + "/bin/gopls")
		w, _ := gopls.StdinPipe()
		r, _ := gopls.StdoutPipe()
		if err := gopls.Start(); err != nil {
			b.Fatal(err)
		}
		c := connect(builtIn()[0], top+"/work", r, w)
		if err := c.initialize(b.Context()); err != nil {
			b.Fatal(err)
		}
		edits := 0
		for name, check := range map[string]func(*file) error{
			"vet": func(*file) error { return command("go", "vet", "./p0").Run() },
			"gopls": func(f *file) error {
				now := mustSurvey(b, top)
				if c.known == nil {
					c.known = now
					return c.check(b.Context(), []*file{f})
				}
				return errors.Join(c.catchUp(b.Context(), now, []*file{f}), c.check(b.Context(), []*file{f}), f.problem)
			},
		} {
			b.Run(fmt.Sprintf("%d files/%s", packages*10, name), func(b *testing.B) {
				once := func() {
					edits++
					f := &file{rel: "p0/f0.go", text: source(0, 0, edits)}
					if write(b, top+"/work/"+f.rel, f.text); check(f) != nil {
						b.Fatal(check(f))
					}
				}
				for once(); b.Loop(); {
					once()
				}
			})
		}
		_ = gopls.Process.Kill()
		_ = gopls.Wait()
	}
}

func TestACoverChangesOnlyWithTheFoldersThatLeadToIt(t *testing.T) {
	top := t.TempDir()
	find := func() cover {
		c, err := findCover(t.Context(), top, func(rel string) bool { return strings.HasSuffix(rel, ".key") })
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	for _, name := range []string{"a/x.key", "a/x.go", "all/1.key", "all/deep/2.key", "b/x.go", "node_modules/p/q/r/x.key", "node_modules/p/q/r/x.js"} {
		write(t, top+"/"+name, "")
	}
	before := find()
	if got := strings.Join(before.paths, " "); got != "a/x.key all node_modules/p/q/r/x.key" {
		t.Errorf("it covers %s", got)
	}
	for _, c := range []struct {
		name string
		same bool
	}{{"b/y.go", true}, {"a/x.go", true}, {"a/y.go", false}, {"b/y.key", false}, {"all/3.key", true}} {
		write(t, top+"/"+c.name, "new")
		now := find()
		if now.equal(before) != c.same {
			t.Errorf("after %s, it is the same: %v", c.name, !c.same)
		}
		before = now
	}
}
