package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/internal/clip"
)

const (
	defaultTimeoutMS    = 120_000
	maxTimeoutMS        = 600_000
	backgroundTimeoutMS = 3_600_000
	maxBackgroundMS     = 24 * 3_600_000
	maxCommandBytes     = 100_000 // Linux refuses an argument over 128 KiB
	maxHosts            = 32
	maxHostBytes        = 260
)

type bash struct {
	Command    string   `json:"command"`
	Timeout    int      `json:"timeout"`
	Hosts      []string `json:"hosts"`
	Background bool     `json:"run_in_background"`
	// Models that know other agents send this, usually as false.
	NoSandbox bool `json:"dangerouslyDisableSandbox"`
	remark
}

// BackgroundTitle starts the title of a command that runs in the background.
const BackgroundTitle = "Bash in the background: "

// InBackground reports whether a call is a command that is to outlive its step.
func InBackground(call Call) bool {
	b, ok := call.(*bash)
	return ok && b.Background
}

// timeouts are in milliseconds.
func (b *bash) timeouts() (usual, most int) {
	if b.Background {
		return backgroundTimeoutMS, maxBackgroundMS
	}
	return defaultTimeoutMS, maxTimeoutMS
}

func (b *bash) check() (Call, error) {
	switch _, most := b.timeouts(); {
	case strings.TrimSpace(b.Command) == "":
		return nil, errors.New("command is required")
	case len(b.Command) > maxCommandBytes:
		return nil, fmt.Errorf("command is over %d bytes; Write a script and run that", maxCommandBytes)
	case strings.ContainsRune(b.Command, 0):
		return nil, errors.New("command holds a NUL byte; remove it")
	case b.Timeout < 0 || b.Timeout > most:
		return nil, fmt.Errorf("timeout must be from 1 to %d milliseconds", most)
	case b.NoSandbox:
		return nil, errors.New("the sandbox cannot be turned off; leave out dangerouslyDisableSandbox, and name any hosts needed in hosts")
	case len(b.Hosts) > maxHosts:
		return nil, fmt.Errorf("hosts takes at most %d names", maxHosts)
	}
	notInHost := func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || strings.ContainsRune("/@,", r) }
	for _, host := range b.Hosts {
		if host == "" || len(host) > maxHostBytes || strings.ContainsFunc(host, notInHost) {
			return nil, fmt.Errorf("%q in hosts is not a host name; write it like github.com, with no scheme or path", oneLine(host))
		}
	}
	return b, nil
}

// Title shows the command itself, because a description could mislead.
func (b *bash) Title() string {
	if b.Background {
		return BackgroundTitle + oneLine(b.Command)
	}
	return "Bash " + oneLine(b.Command)
}

func (b *bash) Preview(*Env) (Preview, error) {
	return Preview{Body: b.Command, Language: "bash"}, nil
}

func (b *bash) Run(ctx context.Context, env *Env) (Result, error) {
	usual, _ := b.timeouts()
	timeout := time.Duration(cmp.Or(b.Timeout, usual)) * time.Millisecond
	var output capture
	var sink io.Writer = &output
	if env.Watch != nil {
		sink = io.MultiWriter(&output, env.Watch)
	}
	redacted := env.Redact.Writer(sink)
	exit, runErr := env.Shell(ctx, sandbox.Command{Script: b.Command, Timeout: timeout, Output: redacted, Background: b.Background})
	_ = redacted.Close() // a capture never fails
	result, saveErr := output.finish(ctx, env)
	if runErr == nil {
		result.IsError = exit.TimedOut || exit.Code != 0
		result.Text = cmp.Or(withNote(result.Text, b.describe(exit, timeout)), "(no output)")
	}
	return conclude(ctx, result, errors.Join(runErr, saveErr))
}

// ExitNote ends the result of a command that failed.
func ExitNote(code int) string { return fmt.Sprintf("[Exit code %d]", code) }

// describe says how a command ended, unless all went well.
func (b *bash) describe(exit sandbox.Exit, timeout time.Duration) string {
	var note string
	if _, most := b.timeouts(); exit.TimedOut {
		note = fmt.Sprintf("[Killed after its timeout of %v; timeout can be up to %d milliseconds]", timeout, most)
	} else if exit.Code != 0 {
		note = ExitNote(exit.Code)
	}
	var blocked []string
	for _, host := range exit.Blocked[:min(len(exit.Blocked), maxHosts)] {
		blocked = append(blocked, clip.Head(host, maxHostBytes))
	}
	if len(blocked) == 0 {
		return note
	}
	unnamed := slices.DeleteFunc(slices.Clone(blocked), func(host string) bool { return slices.Contains(b.Hosts, host) })
	if len(unnamed) == 0 {
		return withNote(note, fmt.Sprintf("[The sandbox blocked %q although hosts names them, so retrying will not help]", blocked))
	}
	return withNote(note, fmt.Sprintf(`[The sandbox blocked %q. If the command needs them, retry it with "hosts": ["%s"]]`,
		unnamed, strings.Join(slices.Concat(b.Hosts, unnamed), `", "`)))
}
