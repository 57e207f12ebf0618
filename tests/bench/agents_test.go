package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/tests/harness"
)

// An agent is a program being timed.
type agent interface {
	// open gives a session with no history.
	open() session
	read(name string) call
	shell(command string, n int) call
	memory(kind *regexp.Regexp) (mib float64)
	// close ends what open started.
	close()
}

// A session's turn returns once the answer is out, and says when that was.
type session interface {
	turn(p *play) (time.Time, error)
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

var (
	resident = regexp.MustCompile(`(?m)^Rss:\s+(\d+)`)
	// proportional counts a page that processes share only once.
	proportional = regexp.MustCompile(`(?m)^Pss:\s+(\d+)`)
)

func memoryOf(b *testing.B, kind *regexp.Regexp, pid int) (mib float64) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	must(b, err)
	kib, _ := strconv.Atoi(string(kind.FindSubmatch(text)[1]))
	return float64(kib) / 1024
}

// wilco is the built binary, as one process or as a bot and a worker on Redis and NATS.
type wilco struct {
	b         *testing.B
	slack     *slack
	processes []*harness.Wilco // the last has the worker
}

func startWilco(b *testing.B, m *model, fleet bool, config string) *wilco {
	w := &wilco{b: b, slack: startSlack(b)}
	options := harness.Options{
		Config: "people: {admins: ['slack:U01']}\nmodel: anthropic/" + modelID + "\nmax_turns: 8000\nmax_steps: 2000\npace_chat: false\n" + config,
		Env:    append(w.slack.env(), "ANTHROPIC_API_KEY=bench", "ANTHROPIC_BASE_URL="+m.URL, "WILCO_PROFILE="+os.Getenv("WILCO_PROFILE")),
	}
	if !strings.Contains(config, "mode:") {
		options.Config += "mode: auto\n" // as the peers ask nothing
	}
	if fleet {
		options.Backend, options.Args = harness.Servers(b), []string{"--role", "bot"}
		w.processes = append(w.processes, harness.Start(b, options))
		options.Args = []string{"--role", "worker"}
	}
	w.processes = append(w.processes, harness.Start(b, options))
	w.awaitSockets()
	return w
}

func (w *wilco) awaitSockets() {
	<-w.slack.opened
	<-w.slack.opened
}

func (w *wilco) open() session { return &thread{slack: w.slack} }
func (w *wilco) close()        {}

func (*wilco) read(name string) call { return call{"Read", fmt.Sprintf(`{"file_path":%q}`, name)} }

// shell varies the description, or Wilco would stop a model that repeats itself.
func (*wilco) shell(command string, n int) call {
	return call{"Bash", fmt.Sprintf(`{"command":%q,"description":"step %d"}`, command, n)}
}

func (w *wilco) memory(kind *regexp.Regexp) (mib float64) {
	for _, p := range w.processes {
		mib += memoryOf(w.b, kind, p.PID())
	}
	return mib
}

func (t *thread) turn(p *play) (time.Time, error) {
	if err := t.mention(p.cue); err != nil {
		return time.Time{}, err
	}
	answer, err := t.next()
	return answer.at, err
}

// pi runs one process for each session, each with its session file, as it does by default.
type pi struct {
	b                     *testing.B
	program, home, folder string
	running               []*piProcess
}

type piProcess struct {
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

// findPi gives nil unless it is installed.
func findPi(b *testing.B, m *model, folder string) *pi {
	program, err := exec.LookPath(cmp.Or(os.Getenv("WILCO_BENCH_PI"), "pi"))
	if err != nil {
		return nil
	}
	p := &pi{b: b, program: program, home: b.TempDir(), folder: folder}
	providers := fmt.Sprintf(`{"providers":{"bench":{"baseUrl":%q,"api":"anthropic-messages","apiKey":"bench","models":[{"id":%q,"contextWindow":1000000}]}}}`, m.URL, modelID)
	must(b, os.MkdirAll(filepath.Join(p.home, ".pi", "agent"), 0o700))
	must(b, os.WriteFile(filepath.Join(p.home, ".pi", "agent", "models.json"), []byte(providers), 0o600))
	b.Cleanup(p.close)
	return p
}

func (p *pi) command(args ...string) *exec.Cmd {
	cmd := exec.Command(p.program, args...)
	cmd.Dir, cmd.Env = p.folder, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.home, "PI_OFFLINE=1"}
	return cmd
}

func (p *pi) version() string {
	out, err := p.command("--version").CombinedOutput()
	if err != nil {
		p.b.Fatalf("pi does not run (it needs Node 22.19 or later on PATH): %v\n%s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func (p *pi) open() session {
	cmd := p.command("--mode", "rpc", "--offline", "--provider", "bench", "--model", modelID)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	must(p.b, errors.Join(inErr, outErr, cmd.Start()))
	process := &piProcess{cmd, in, bufio.NewReaderSize(out, 1<<20)}
	p.running = append(p.running, process)
	_, err := process.ask(`{"type":"get_state"}`, `"command":"get_state"`)
	must(p.b, err)
	return process
}

func (p *pi) close() {
	for _, process := range p.running {
		_ = process.cmd.Process.Kill()
		_ = process.cmd.Wait()
	}
	p.running = nil
}

func (*pi) read(name string) call { return call{"read", fmt.Sprintf(`{"path":%q}`, name)} }

func (*pi) shell(command string, _ int) call {
	return call{"bash", fmt.Sprintf(`{"command":%q}`, command)}
}

func (p *pi) memory(kind *regexp.Regexp) (mib float64) {
	for _, process := range p.running {
		mib += memoryOf(p.b, kind, process.cmd.Process.Pid)
	}
	return mib
}

// ask reads until a line holds the mark, and says when the answer's last message ended.
func (p *piProcess) ask(command, mark string) (answered time.Time, err error) {
	if _, err := io.WriteString(p.in, command+"\n"); err != nil {
		return answered, err
	}
	for {
		line, err := p.out.ReadBytes('\n')
		if start := line[:min(len(line), 100)]; err != nil || bytes.Contains(start, []byte(mark)) {
			return answered, err
		} else if bytes.Contains(start, []byte(`"message_end"`)) && bytes.Contains(line, []byte(lastWord)) {
			answered = time.Now()
		}
	}
}

func (p *piProcess) turn(play *play) (time.Time, error) {
	answered, err := p.ask(`{"type":"prompt","message":"`+play.cue+`"}`, `"agent_settled"`)
	if err == nil && answered.IsZero() {
		err = errors.New("pi gave no answer")
	}
	return answered, err
}
