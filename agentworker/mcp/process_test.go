package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/tools"
)

// shellServer has one tool, run, which answers with what the script in its input prints.
const shellServer = `
while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] && id=${BASH_REMATCH[1]} || continue
  case $line in
  *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
  *'"tools/list"'*) result='{"tools":[{"name":"run","inputSchema":{"type":"object"}}]}' ;;
  *) [[ $line =~ \"script\":\"([^\"]*) ]]; result='{"content":[{"type":"text","text":"'$(eval "${BASH_REMATCH[1]}" 2>&1)'"}]}' ;;
  esac
  echo '{"jsonrpc":"2.0","id":'$id',"result":'"$result}"
done`

func shell(name string, args ...string) catalog.Server {
	return catalog.Server{Name: name, Command: "bash", Args: append([]string{"-c", `eval "$(printf %b "$0")"`, strings.ReplaceAll(strings.ReplaceAll(shellServer, `\`, `\\`), "$", `\x24`)}, args...)}
}

func (r *rig) run(definition catalog.Server, script string) string {
	return r.said(r.server(definition), "run", fmt.Sprintf(`{"script":%q}`, script))
}

func mustHave(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from: %s", part, got)
		}
	}
}

// lifeline makes a pipe. Its function returns once every process that opened it for writing is gone.
func lifeline(t *testing.T, dir string) (gone func()) {
	path := filepath.Join(dir, "alive")
	must(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	t.Cleanup(func() { _ = pipe.Close() })
	return func() {
		t.Helper()
		must(t, pipe.SetReadDeadline(time.Now().Add(time.Minute)))
		if said, err := io.ReadAll(pipe); err != nil || len(said) == 0 {
			t.Errorf("the forked process said %q, and then: %v", said, err)
		}
	}
}

const fork = `exec 9>$CLAUDE_PROJECT_DIR/alive; echo here >&9; setsid sleep 600 >/dev/null 2>&1 & echo forked`

func TestFiftySessionsLeaveNoProcessOnceIdle(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	var sessions errgroup.Group
	sessions.SetLimit(4)
	var waits []func()
	for i := range 50 {
		own := *r.Session
		own.Workspace, own.Idle = fmt.Sprint("w", i), time.Second
		waits = append(waits, lifeline(t, r.Prepare(t, own.Workspace)))
		sessions.Go(func() error {
			_, err := call(t.Context(), own.Servers([]catalog.Server{shell("s")}, "", nil)[0], "run", fmt.Sprintf(`{"script":%q}`, fork))
			return err
		})
	}
	must(t, sessions.Wait())
	for _, gone := range waits {
		gone()
	}
}

func TestAServerIsReplacedStoppedAndTimedOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	gone := lifeline(t, r.dir)
	mustHave(t, r.run(shell("s"), "echo kept >~/cache; "+fork), "forked")
	changed := shell("s", "new")
	mustHave(t, r.run(changed, "echo $1 $(cat ~/cache)"), "new kept")
	gone()

	changed.Timeout = 50 * time.Millisecond
	if _, err := call(t.Context(), r.server(changed), "run", `{"script":"sleep 600"}`); !errors.As(err, new(tools.LostError)) || !strings.Contains(err.Error(), "did not answer within 50ms") {
		t.Errorf("a call that took too long gave %v", err)
	}

	begun := filepath.Join(r.dir, "begun")
	must(t, syscall.Mkfifo(begun, 0o600))
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(begun)
		stop()
	}()
	if _, err := call(ctx, r.server(shell("s")), "run", fmt.Sprintf(`{"script":%q}`, fork+"; echo >$CLAUDE_PROJECT_DIR/begun; sleep 600")); !errors.Is(err, context.Canceled) {
		t.Errorf("a call that was stopped gave %v", err)
	}
	gone()
	mustHave(t, r.run(shell("s"), fork), "forked")
	r.Pool.Close()
	gone()
}

func TestWhatAServerSeesOfTheWorkspace(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	if len(r.Host.Gaps()) > 0 {
		t.Skip("this host cannot confine a process")
	}
	must(t, os.WriteFile(filepath.Join(r.dir, "file"), []byte("planted"), 0o644))
	const probe = `echo here:$(cat file 2>/dev/null) there:$(cat $CLAUDE_PROJECT_DIR/file 2>/dev/null) $(touch $CLAUDE_PROJECT_DIR/file 2>/dev/null && echo writes || echo cannot)`
	r.Place.Bindings["mcp:secret"] = binding.Binding{Secrets: []string{"TOKEN", "KEYFILE"}}
	r.Place.Bindings["mcp:both"] = binding.Binding{Secrets: []string{"TOKEN"}, Workspace: true}
	mustHave(t, r.run(shell("plain"), probe), "here: there:planted writes")
	mustHave(t, r.run(shell("secret"), probe), "here: there: cannot")
	mustHave(t, r.run(shell("both"), probe), "here:planted there:planted writes")

	keyed := shell("secret", "${KEYFILE}")
	keyed.Env = map[string]string{"AT": "${KEYFILE}", "auth-header": "Bearer ${TOKEN}"}
	mustHave(t, r.run(keyed, "echo $(cat $1), $(cat $AT), $(printenv auth-header), $(grep -rl file ~)."), "from a file, from a file, Bearer [redacted TOKEN], .")

	r.ReadOnly = true
	mustHave(t, r.run(shell("plain"), probe), "here: there:planted cannot")
	mustHave(t, r.run(shell("both"), probe), "here:planted there:planted cannot")
}

func TestAServerThatDoesNotStartSaysWhy(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	// The proxy refuses the name before it would look it up.
	const fetch = `exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; printf 'CONNECT packages.invalid:443 HTTP/1.1\r\nHost: x\r\n\r\n' >&3; read -r <&3; exit 1`
	for want, definition := range map[string]catalog.Server{
		"sandbox.read_paths":            {Command: "no-such-program"},
		`uses NEEDED, for which`:        {Command: "true", Env: map[string]string{"A": "${NEEDED}"}},
		"kept it from packages.invalid": {Command: "bash", Args: []string{"-c", fetch}},
		"over 16 MiB":                   {Command: "head", Args: []string{"-c", "17000000", "/dev/zero"}},
	} {
		definition.Name = "s"
		mustHave(t, r.run(definition, ""), "did not start", want)
		mustHave(t, r.run(definition, ""), "not tried again", want)
	}
}
