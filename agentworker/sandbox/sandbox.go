// Package sandbox runs shell commands that see their workspace and the
// system's programs and nothing else of the host, and that end when told to.
// docs/sandbox.md lists the guarantees on each kind of host.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wilco/wilco/agentworker/sandbox/supervisor"
	"github.com/wilco/wilco/internal/netguard"
)

const (
	defaultMemoryMiB = 4096
	defaultProcesses = 4096
	defaultTimeout   = 10 * time.Minute
	maxScript        = 1 << 20
)

// ErrLost is wrapped by Run's error when the supervisor died or the dead man's
// switch fired. The command may have done all of its work, some or none.
var ErrLost = errors.New("the sandbox was lost")

// Main must be the first call in main and in TestMain. In a process that was
// started as a supervisor it never returns.
func Main() { supervisor.Main() }

// Options configure every sandbox on a host.
type Options struct {
	// Hide lists Wilco's data folder, configuration and .env file. They are
	// never visible, even under a system folder or one of ReadPaths.
	Hide []string
	// ReadPaths are extra folders that commands may read.
	ReadPaths []string
	// Path is Wilco's PATH. The toolchains on it are shown read-only.
	Path string
	// Env holds plain variables for every command.
	Env map[string]string
	// MemoryMiB and Processes bound each command as a whole. Threads count as
	// processes. Zero means 4096.
	MemoryMiB, Processes int
	// PrivateHosts are the private names, addresses and CIDR ranges that the proxy may dial.
	PrivateHosts []string
}

// Dirs are the folders that a Box's commands may change. They exist and appear at their real paths.
type Dirs struct{ Workspace, Home, Temp string }

// Command is one bash script. It starts in the workspace with no input.
type Command struct {
	Script string
	// Timeout is ten minutes if zero.
	Timeout time.Duration
	// Output receives standard output and error, interleaved, and is not used after Run returns.
	Output io.Writer
	// ReadOnly takes away the network and writing to the workspace and home.
	ReadOnly bool
	// Background lets the workspace's other commands, in any Box of the Host,
	// connect to the TCP ports on which this one listens at localhost. A command
	// that is ReadOnly or Fresh neither serves others nor reaches them.
	Background bool
	// Beside names another workspace, whose background commands it reaches instead of its own's.
	Beside string
	// AllowHost says which hosts the proxy lets through; nil means none. It is
	// called concurrently, with the name in lower case and no final dot.
	AllowHost func(host string, port int) bool
	// Env adds to Options.Env and overrides it.
	Env map[string]string
	// Fresh is for a command that is granted hosts or secrets. It gets an empty
	// home and temp folder, and shares only the workspace with other commands.
	Fresh bool
	// Home is a folder that a Fresh command has as its home instead, and that is kept.
	Home string
	// Files gives a Fresh command private files: each variable that it names
	// holds the path of one with that content.
	Files map[string]string
	// Apart gives a Fresh command an empty folder in place of the workspace.
	Apart bool
	// Serve answers the requests that the command makes of its proxy's own address.
	Serve http.Handler
	// Read lists more folders that it may read and run programs from.
	Read []string
	// Cover lists paths, relative to the workspace and none within another, that a
	// ReadOnly command cannot read. It holds for the files that are there when it
	// starts; the command may not see what is later put in the folders above them.
	Cover []string
	// Path follows the usual PATH, and so can replace no program.
	Path []string

	pipes []*os.File // its standard input and output, if it is a Process
}

// Exit is how a command ended.
type Exit struct {
	// Code is 128 plus the signal's number for a command that was killed.
	Code     int
	TimedOut bool
	// Blocked lists the hosts that the proxy refused, once each.
	Blocked []string
}

// Host opens sandboxes with the strongest confinement that this machine offers.
type Host struct {
	spec  supervisor.Spec // without the paths of a view or a Box
	view  *view
	env   map[string]string
	guard *netguard.Guard
	gaps  []string

	loopbacks loopbacks
}

// New finds out, by running commands, what this machine can enforce.
func New(opts Options) (*Host, error) { return newHost(opts, landlockABI()) }

func newHost(opts Options, landlock int) (*Host, error) {
	if opts.MemoryMiB < 0 || opts.Processes < 0 {
		return nil, errors.New("sandbox: limits on memory and processes cannot be negative; use 0 for the default")
	}
	guard, err := netguard.New(opts.PrivateHosts)
	if err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	tools := findToolchains(opts.Path)
	h := &Host{guard: guard, env: baseEnv(tools, opts.Env), spec: supervisor.Spec{
		Landlock:  landlock,
		MemoryMiB: cmp.Or(opts.MemoryMiB, defaultMemoryMiB),
		Processes: cmp.Or(opts.Processes, defaultProcesses),
	}}
	if _, err := h.environment(Dirs{}, Command{}); err != nil {
		return nil, err
	}
	if h.view, err = newView(opts, tools); err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	if h.spec.Shell, err = findShell(tools.path); err != nil {
		return nil, err
	}
	for _, h.spec.Tier = range tiers(landlock) {
		if err = h.probe(); err == nil {
			h.gaps = gaps(h.spec)
			return h, nil
		}
	}
	return nil, fmt.Errorf("sandbox: cannot run commands: %w", err)
}

// Guarantees has a phrase for each that this host gives.
func (h *Host) Guarantees() []string { return guarantees(h.spec) }

// Gaps has one sentence for each guarantee that this host cannot give.
func (h *Host) Gaps() []string { return slices.Clone(h.gaps) }

// Confines reports whether commands are kept from the host's files and from tracing its processes.
func (h *Host) Confines() bool { return h.spec.Tier != supervisor.Unconfined }

// HasUnixSockets reports whether commands may make named Unix sockets.
func (h *Host) HasUnixSockets() bool { return h.spec.HasUnixSockets() }

// DialContext reaches public addresses, and the private ones in Options.PrivateHosts.
func (h *Host) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return h.guard.DialContext(ctx, network, address)
}

// Guard is the one that the proxy dials with.
func (h *Host) Guard() *netguard.Guard { return h.guard }

func findShell(path []string) (string, error) {
	for _, dir := range path {
		shell := filepath.Join(dir, "bash")
		if info, err := os.Stat(shell); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return shell, nil
		}
	}
	return "", errors.New("sandbox: bash was not found; install it or add its folder to PATH")
}

// probe runs a command of each kind in h's tier.
func (h *Host) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	r, err := h.startRunner(ctx, Dirs{}, Command{})
	if err != nil {
		return err
	}
	defer r.close()
	for _, c := range []Command{{Script: ":", ReadOnly: true}, {Script: ": <>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}"}} {
		var output strings.Builder
		c.Output = &output
		job, err := h.job(Dirs{}, c)
		if err != nil {
			return err
		}
		job.Env = []byte("PATH=") // nothing that an operator configured can fail the probe
		if exit, err := r.run(ctx, job, c, func() {}); err != nil {
			return err
		} else if exit.Code != 0 {
			return fmt.Errorf("bash exited with %d: %s", exit.Code, output.String())
		}
	}
	return nil
}

func (h *Host) job(dirs Dirs, c Command) (supervisor.Job, error) {
	if len(c.Script) > maxScript {
		return supervisor.Job{}, fmt.Errorf("the command has %d bytes and the limit is %d; put the data in a file", len(c.Script), maxScript)
	}
	if strings.ContainsRune(c.Script, 0) {
		return supervisor.Job{}, errors.New(`the command holds a NUL byte, which bash cannot read; write it as an escape, as in printf '\0'`)
	}
	if len(c.Cover) > 0 && (!c.ReadOnly || !h.Confines()) {
		return supervisor.Job{}, errors.New("files that a Read rule protects can be kept only from a read-only command, on a host with a sandbox")
	} else if !utf8.ValidString(strings.Join(c.Cover, "/")) { // the supervisor would be told another name
		return supervisor.Job{}, errors.New("a file that a Read rule protects has a name that is not UTF-8; rename it")
	}
	env, err := h.environment(dirs, c)
	return supervisor.Job{
		Script: []byte(c.Script), Env: env, Timeout: cmp.Or(c.Timeout, defaultTimeout),
		Piped: c.pipes != nil, ReadOnly: c.ReadOnly, Serves: c.Background && h.sharesLoopback(c),
	}, err
}

// unconfined are the gaps of a host that can only supervise.
func unconfined(why string) []string {
	return []string{
		"Commands can read and change every file that Wilco can, including its data and secrets, because " + why + ".",
		"Commands can reach any network address, including Wilco's console and store.",
		"A command can signal Wilco's processes, or leave a process running after it is stopped.",
	}
}
