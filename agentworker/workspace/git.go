package workspace

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
)

// credentialHelper answers git from the environment, which keeps the URL's
// credentials out of the process list and the mirror's configuration.
const credentialHelper = `!f() { printf 'username=%s\npassword=%s\n' "$WILCO_GIT_USER" "$WILCO_GIT_PASSWORD"; }; f`

// droppedVariables would point git at another repository, open a dialog or
// print credentials.
var droppedVariables = lazyre.New(`^(GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|` +
	`COMMON_DIR|NAMESPACE|CONFIG|CURL_VERBOSE|TRACE\w*)|SSH_ASKPASS)=`)

// git runs outside the sandbox, so only on mirrors and on folders that the agent
// has not had yet.
type git struct {
	env     []string
	options []string // before the subcommand
	secrets []string // kept out of errors
	input   string
	output  io.Writer // nil to have run return it
}

// reaching is a git that may contact a source, with the operator's environment.
func reaching(from source, env []string) git {
	g := git{env: slices.DeleteFunc(slices.Clone(env), droppedVariables.MatchString)}
	g.secrets = []string{from.user, from.password}
	for _, variable := range env {
		// Shorter values are words such as "true" and "root".
		if _, value, _ := strings.Cut(variable, "="); len(value) >= 8 {
			g.secrets = append(g.secrets, value)
		}
	}
	g.env = append(g.env, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "SSH_ASKPASS_REQUIRE=never")
	if from.user+from.password != "" {
		g.env = append(g.env, "WILCO_GIT_USER="+from.user, "WILCO_GIT_PASSWORD="+from.password)
		g.options = []string{"-c", "credential.helper=", "-c", "credential." + from.site + ".helper=" + credentialHelper}
	}
	return g
}

// plainGit has none of the operator's settings, so that a commit gives the same
// files on every worker, and its attributes can name no filter to run.
func plainGit(env ...string) git {
	return git{env: append(env, "PATH="+os.Getenv("PATH"), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")}
}

func (g git) with(options ...string) git {
	g.options = slices.Concat(g.options, options)
	return g
}

func (g git) reading(input string) git {
	g.input = input
	return g
}

func (g git) writing(output io.Writer) git {
	g.output = output
	return g
}

// run gives what git wrote to standard output.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	always := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(always, g.options, args)...)
	said := clip.Start{Limit: 16 << 10}
	var out strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", g.env, strings.NewReader(g.input), &out, &said
	if g.output != nil {
		cmd.Stdout = g.output
	}
	// A session of its own has no terminal for ssh to prompt on, and can be
	// killed with all its helpers.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 2 * time.Second
	// A helper that stays, such as a shared ssh connection, fails Run but not git.
	if err := cmd.Run(); err != nil && (cmd.ProcessState == nil || !cmd.ProcessState.Success()) {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, g.explain(string(said.Kept)))
	}
	return out.String(), nil
}

var (
	// causeLines leaves out what the server and credential helpers said.
	causeLines = lazyre.New(`(?m)^(fatal: |error: |ssh: |Host key |\S+ Permission denied)[^\r\n]*`)
	userInfo   = lazyre.New(`://\S*@`)
)

// explain picks the cause out of git's messages, without any credentials.
func (g git) explain(said string) string {
	text := userInfo.ReplaceAllString(strings.Join(causeLines.FindAllString(said, 3), "; "), "://")
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, secret := range slices.SortedFunc(slices.Values(g.secrets), longestFirst) {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return strings.ToValidUTF8(text, "?")
}
