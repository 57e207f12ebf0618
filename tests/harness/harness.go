// Package harness runs the built wilco binary for end-to-end tests, in a
// temporary folder and with a cleared environment.
package harness

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/wilco/wilco/internal/folder"

	"github.com/bmatcuk/doublestar/v4"
)

const readyLine = "Wilco is ready."

var (
	probesPattern = regexp.MustCompile(`Probes and metrics: (\S+)`)
	signInPattern = regexp.MustCompile(`Web chat: (http\S+)`)
	claimPattern  = regexp.MustCompile(`/wilco claim ([\w-]+)`)
)

// Options say how to run Wilco.
type Options struct {
	Backend Backend
	Config  string   // the text of wilco.yaml; empty means no file
	Env     []string // NAME=value, overriding the harness's own
	Args    []string // after "wilco serve", such as "--role", "worker"
}

// Wilco is one installation and its current server process. Use it from the
// test's goroutine; only Run and Output may be called from others.
type Wilco struct {
	t       testing.TB
	options Options
	binary  string
	dir     string
	listen  string
	server  *process

	mu        sync.Mutex
	processes []*process
}

// Start runs `wilco serve` and returns once it is ready. When the test ends its
// processes are stopped, a data race report fails it, and a failure prints their output.
func Start(t testing.TB, options Options) *Wilco {
	t.Helper()
	w := Prepare(t, options)
	w.Restart()
	return w
}

// StartFailing runs a `wilco serve` that must exit with an error without becoming ready.
func StartFailing(t testing.TB, options Options) Result {
	t.Helper()
	w := Prepare(t, options)
	w.serve()
	if w.server.await(readyLine) {
		t.Fatal("wilco serve became ready, but should have failed")
	}
	result := w.Wait()
	if result.ExitCode == 0 {
		t.Fatal("wilco serve exited with code 0, but should have failed")
	}
	return result
}

// Prepare makes the installation and starts nothing, for a test that first adds
// files or needs only Run. Restart starts the server.
func Prepare(t testing.TB, options Options) *Wilco {
	t.Helper()
	w := &Wilco{t: t, options: options, binary: Binary(t), dir: t.TempDir(), listen: "127.0.0.1:0"}
	if err := os.Mkdir(filepath.Join(w.dir, "home"), 0o700); err != nil {
		t.Fatal(err)
	}
	if options.Config != "" {
		w.writeConfig(options.Config)
	}
	t.Cleanup(w.close)
	return w
}

func (w *Wilco) close() {
	if w.server != nil && w.server.cmd.Process.Signal(syscall.SIGTERM) == nil {
		select { // a clean stop ends the server's own children
		case <-w.server.ended:
		case <-time.After(5 * time.Second):
		}
	}
	for _, p := range w.all() {
		p.kill()
	}
	_ = folder.Remove(filepath.Join(w.DataDir(), "library")) // which is read-only
	if strings.Contains(w.Output(), "WARNING: DATA RACE") {
		w.t.Error("wilco reported a data race")
	}
	if w.t.Failed() {
		w.t.Logf("wilco's output:\n%s", w.Output())
	}
}

func (w *Wilco) configPath() string { return filepath.Join(w.dir, "wilco.yaml") }

func (w *Wilco) writeConfig(text string) {
	if err := os.WriteFile(w.configPath(), []byte(text), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

func (w *Wilco) launch(args []string, stdin string) *process {
	w.t.Helper()
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(w.dir, "home"), "WILCO_DATA_DIR=" + w.DataDir(), "WILCO_LISTEN=" + w.listen}
	env = append(env, "GORACE=atexit_sleep_ms=0") // by default a second for each process
	if _, err := os.Stat(w.configPath()); err == nil {
		env = append(env, "WILCO_CONFIG="+w.configPath())
	}
	cmd := exec.Command(w.binary, args...)
	cmd.Dir, cmd.Stdin, cmd.Env = w.dir, strings.NewReader(stdin), slices.Concat(env, w.options.Backend.env(), w.options.Env)
	p, err := launch(cmd)
	if err != nil {
		w.t.Fatal(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.processes = append(w.processes, p)
	return p
}

func (w *Wilco) all() []*process {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.processes)
}

func (w *Wilco) serve() { w.server = w.launch(append([]string{"serve"}, w.options.Args...), "") }

// Restart kills the server if it runs, and starts it on the same data and port.
func (w *Wilco) Restart() {
	w.t.Helper()
	w.Kill()
	w.serve()
	w.WaitOutput(readyLine)
	if link, err := url.Parse(cmp.Or(w.SignInLink(), w.printed(probesPattern))); err == nil && link.Host != "" {
		w.listen = link.Host
	}
}

// Launch starts the server and returns at once, for a test that supervises it.
func (w *Wilco) Launch() { w.serve() }

// State says whether the current server ever became ready, and whether it has ended.
func (w *Wilco) State() (ready, ended bool) {
	select {
	case <-w.server.ended:
		ended = true
	default:
	}
	return strings.Contains(w.server.stdout.String(), readyLine), ended
}

// RestartWith is Restart with a new wilco.yaml.
func (w *Wilco) RestartWith(config string) {
	w.t.Helper()
	w.writeConfig(config)
	w.Restart()
}

// Kill ends the server as kill -9 does, and returns once it is gone.
func (w *Wilco) Kill() {
	if w.server != nil {
		w.server.kill()
	}
}

// Terminate sends SIGTERM and waits for the server to end.
func (w *Wilco) Terminate() Result {
	w.t.Helper()
	w.Signal(syscall.SIGTERM)
	return w.Wait()
}

// Signal signals the server.
func (w *Wilco) Signal(signal os.Signal) {
	w.t.Helper()
	if err := w.server.cmd.Process.Signal(signal); err != nil {
		w.t.Fatalf("sending %v: %v", signal, err)
	}
}

// Wait waits for the server to end.
func (w *Wilco) Wait() Result {
	w.t.Helper()
	return w.result(w.server)
}

// Run runs another subcommand to its end, with the server's folder and environment.
func (w *Wilco) Run(args []string, stdin string) Result {
	w.t.Helper()
	return w.result(w.launch(args, stdin))
}

func (w *Wilco) result(p *process) Result {
	w.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		w.t.Fatalf("wilco %q did not end within %v", p.cmd.Args[1:], patience)
	}
	return Result{Stdout: p.stdout.String(), Stderr: p.stderr.String(), ExitCode: p.cmd.ProcessState.ExitCode()}
}

// WaitOutput waits until the current server has printed or logged text.
func (w *Wilco) WaitOutput(text string) {
	w.t.Helper()
	if !w.server.await(text) {
		w.t.Fatalf("wilco serve ended or ran out of time before it printed %q", text)
	}
}

// Output is everything that the installation's processes have printed so far.
func (w *Wilco) Output() string {
	var b strings.Builder
	for _, p := range w.all() {
		b.WriteString("$ wilco " + strings.Join(p.cmd.Args[1:], " ") + "\n" + p.output())
	}
	return b.String()
}

func (w *Wilco) printed(pattern *regexp.Regexp) string {
	if match := pattern.FindStringSubmatch(w.server.stdout.String()); match != nil {
		return match[1]
	}
	return ""
}

// SignInLink is the web chat link that the current server printed, if any.
func (w *Wilco) SignInLink() string { return w.printed(signInPattern) }

// ClaimCode is the code for `/wilco claim` that the current server printed, if any.
func (w *Wilco) ClaimCode() string { return w.printed(claimPattern) }

// BaseURL is the server's address, such as http://127.0.0.1:7420.
func (w *Wilco) BaseURL() string { return "http://" + w.listen }

// Dir is the folder that Wilco runs in.
func (w *Wilco) Dir() string { return w.dir }

// DataDir is WILCO_DATA_DIR.
func (w *Wilco) DataDir() string { return filepath.Join(w.dir, "data") }

// WorkspaceFiles lists the files, in any thread's workspace, whose path ends in name.
func (w *Wilco) WorkspaceFiles(name string) []string {
	w.t.Helper()
	paths, err := doublestar.Glob(os.DirFS(w.DataDir()), "workspaces/**/"+name, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	if err != nil {
		w.t.Fatal(err)
	}
	for i, path := range paths {
		paths[i] = filepath.Join(w.DataDir(), path)
	}
	return paths
}

// WorkspaceFile returns the text of the one such file, and whether it exists.
func (w *Wilco) WorkspaceFile(name string) (text string, found bool) {
	w.t.Helper()
	paths := w.WorkspaceFiles(name)
	if len(paths) == 0 {
		return "", false
	}
	if len(paths) > 1 {
		w.t.Fatalf("several workspace files are called %s: %q", name, paths)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		w.t.Fatal(err)
	}
	return string(data), true
}

// PID is the server's process id.
func (w *Wilco) PID() int { return w.server.cmd.Process.Pid }
