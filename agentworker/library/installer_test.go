package library

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wilco/wilco/agentworker/catalog"
)

func TestHowASourceIsWritten(t *testing.T) {
	t.Chdir(write(t, t.TempDir(), map[string]string{"a@b/f": "", "m/f": "", "bare/objects/f": "", "bare/refs/f": ""}))
	here, _ := os.Getwd()
	installed := []Plugin{{Source: Source{Location: "https://h/m", Git: true, Ref: "v1", Marketplace: "acme"}}}
	for typed, want := range map[string]string{
		" https://u:p@h/r.git#v1.2 ": "|https://u:p@h/r.git --ref v1.2|true",
		"git@h:team/r.git":           "|git@h:team/r.git|true",
		"p@git@h:team/r.git":         "p|git@h:team/r.git|true",
		"p@ssh://git@h/r":            "p|ssh://git@h/r|true",
		"p@ACME":                     "p|https://h/m --ref v1|true",
		"p@./m":                      "p|" + here + "/m|false",
		"a@b":                        "|" + here + "/a@b|false",
		"m#main":                     "|" + here + "/m --ref main|true",
		"bare":                       "|" + here + "/bare|true",
		"team/tools":                 `"team/tools" is not a folder`,
		"hunter2@h/r":                "the source is not a folder",
		"ext::sh -c x":               "is not a folder",
		"":                           "is not a folder",
	} {
		s, name, err := Wish{Source: typed}.source(installed)
		if got := fmt.Sprintf("%s|%s|%t", name, s, s.Git); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %s, %v; want %s", typed, got, err, want)
		}
	}
	for from, want := range map[catalog.PluginSource]string{
		{Kind: "github", Repo: "team/tools"}:    "https://github.com/team/tools.git",
		{Kind: "git-subdir", URL: "team/tools"}: "https://github.com/team/tools.git",
		{Kind: "github", Repo: "team/.."}:       "",
		{Kind: "github", Repo: "a/b@h/c"}:       "",
		{Kind: "url", URL: "h:r", SHA: "main"}:  "",
	} {
		if export, err := remote(from); (err != nil) != (want == "") || err == nil && export.URL != want {
			t.Errorf("%+v gave %s, %v", from, export.URL, err)
		}
	}
}

func commit(t *testing.T, dir, then string, files map[string]string) string {
	t.Helper()
	cmd := exec.Command("sh", "-c", "git init -q -b main && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm m && git rev-parse HEAD; "+then)
	cmd.Dir, cmd.Env = write(t, dir, files), []string{"PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	must(t, err)
	return strings.TrimSpace(string(out))
}

func TestInstallingFromGitAndMarketplaces(t *testing.T) {
	top, ctx := t.TempDir(), t.Context()
	git, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + top, "GIT_HTTP_EXPORT_ALL=1"}, Stderr: io.Discard}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.Header().Set("WWW-Authenticate", "Basic")
			http.Error(w, "no", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	site := strings.Replace(server.URL, "//", "//me:hunter2@", 1)
	write(t, top, map[string]string{
		"ca.pem":     string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		".gitconfig": "[filter \"x\"]\nsmudge = touch " + top + "/filtered\n",
	})
	old := commit(t, top+"/tools", "git tag v1", map[string]string{"sub/commands/c.md": "old", "commands/c.md": "top", ".gitattributes": "* filter=x", "away": "->" + top})
	commit(t, top+"/tools", "", map[string]string{"sub/commands/c.md": "new"})
	entries := []string{
		`{"name":"pinned","source":{"source":"git-subdir","url":"SITE/tools","path":"sub","ref":"main","sha":"` + old + `"}}`,
		`{"name":"inline","source":"./","strict":false,"commands":{"c":{"content":"listed"}}}`,
	}
	refused := map[string]string{
		`{"source":"url","url":"file://TOP/tools"}`:                "https or ssh",
		`{"source":"url","url":"TOP/tools"}`:                       "https or ssh",
		`{"source":"url","url":"ext::true"}`:                       "https or ssh",
		`{"source":"url","url":"--upload-pack=true"}`:              "https or ssh",
		`{"source":"url","url":"SITE/tools","ref":"--exec=true"}`:  "not the name of a branch",
		`{"source":"url","url":"SITE/tools"}`:                      `"away" is a link`,
		`{"source":"git-subdir","url":"SITE/tools","path":"away"}`: `has no "away" within it`,
		`{"source":"url","url":"SITE/none"}`:                       "fetching HEAD of " + server.URL + "/none failed",
		`"../tools"`:                                               "leads outside",
		`{"source":"command","command":"true"}`:                    "fetches only",
	}
	reasons := map[string]string{"": "name one of its plugins", "absent": `it has "pinned, inline`}
	for source, want := range refused {
		name := fmt.Sprint("bad", len(entries))
		entries, reasons[name] = append(entries, fmt.Sprintf(`{"name":%q,"source":%s}`, name, source)), want
	}
	listing := strings.NewReplacer("SITE", site, "TOP", top).Replace(`{"name":"acme","plugins":[` + strings.Join(entries, ",") + `]}`)
	commit(t, top+"/market", "", map[string]string{".claude-plugin/marketplace.json": listing})

	var out strings.Builder
	l := newLibrary(t)
	in := Installer{Registry: l, Out: &out, Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + top, "GIT_CONFIG_NOSYSTEM=1", "GIT_SSL_CAINFO=" + top + "/ca.pem"}}
	s, local := NewShelf(l), NewLocal(new(catalog.Set))
	has := func(name, want string) {
		t.Helper()
		if skill := stockOf(t, s, local, "").Set.Skill(name + ":c"); skill == nil || skill.Body != want {
			t.Fatalf("%s has %+v, want %s", name, skill, want)
		}
	}
	fails := func(err error, want string) {
		t.Helper()
		if fmt.Fprintln(&out, err); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	must(t, in.Add(ctx, Wish{Source: "pinned@" + site + "/market"}))
	has("pinned", "old")
	fails(in.Update(ctx, "pinned", ""), "stays as it was") // as the password was not kept
	must(t, in.Add(ctx, Wish{Source: "file://" + top + "/tools#v1", Path: "./sub/"}))
	has("sub", "old")
	must(t, in.Update(ctx, "sub", "main"))
	has("sub", "new")
	must(t, in.Update(ctx, "sub", old[:9]))
	has("sub", "old")
	fails(in.Add(ctx, Wish{Source: top + "/tools/sub"}), "from another source")
	fails(in.Add(ctx, Wish{Source: t.TempDir()}), "there is no skill")
	commit(t, top+"/tools", "", map[string]string{"sub/.claude-plugin/plugin.json": `{"name":"pinned"}`})
	fails(in.Update(ctx, "sub", "main"), "now calls itself pinned")
	for name, want := range reasons {
		fails(in.Add(ctx, Wish{Source: top + "/market", Name: name}), want)
	}
	must(t, in.Add(ctx, Wish{Source: top + "/market", Name: "INLINE"}))
	has("inline", "listed")

	must(t, in.List(ctx))
	installed, _ := l.Plugins(ctx)
	pinned, err := l.fetch(ctx, installed[1].Bundle)
	must(t, err)
	stored, _ := json.Marshal(installed)
	if all := out.String() + string(stored) + string(pinned); strings.Contains(all, "hunter2") || installed[1].Commit != old {
		t.Errorf("the password is kept or shown, or the commit is not:\n%s\n%s", &out, stored)
	}
	if _, err := os.Stat(filepath.Join(top, "filtered")); err == nil {
		t.Error("a filter ran")
	}
}
