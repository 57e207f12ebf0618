// Package dap debugs a program through an adapter that speaks the Debug Adapter
// Protocol. The two share a sandbox, and the program runs only while a call does.
package dap

import (
	"encoding/json"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/internal/shellword"
)

// PortWord stands in an adapter's command for a loopback port on which it is
// to listen. Without it, the adapter talks on standard input and output.
const PortWord = "${PORT}"

// Adapter says how to run a debug adapter.
type Adapter struct {
	Name    string
	Command []string
	Endings []string // of the programs that it is picked for
	// Runs is what comes before the program in the command that a launch is judged as.
	Runs []string
	// Launch is added to the launch request.
	Launch map[string]json.RawMessage

	isDelve bool
}

// DelveName is that of the built-in adapter.
const DelveName = "go"

// The ways in which Delve can come by a program.
const (
	fromSource = "source"
	asTest     = "test"
	asBinary   = "binary"
)

func delve(mode string) Adapter {
	how := map[string]struct{ mode, runs string }{fromSource: {"debug", "go run"}, asTest: {"test", "go test"}, asBinary: {"exec", ""}}[mode]
	return Adapter{
		Name: DelveName, Command: []string{"dlv", "dap", "--listen=127.0.0.1:" + PortWord}, Runs: strings.Fields(how.runs), isDelve: true,
		Launch: map[string]json.RawMessage{
			"mode": []byte(`"` + how.mode + `"`), "outputMode": []byte(`"remote"`), "hideSystemGoroutines": []byte("true"),
		},
	}
}

func pick(configured []Adapter, in input) (Adapter, error) {
	names := []string{DelveName}
	for _, a := range configured {
		if a.Name == in.Adapter || in.Adapter == "" && slices.Contains(a.Endings, strings.ToLower(path.Ext(in.Program))) {
			if in.Mode != fromSource {
				return a, fmt.Errorf("mode is only for Go; leave it out for the adapter %s", a.Name)
			}
			return a, nil
		}
		names = append(names, a.Name)
	}
	if in.Adapter != "" && in.Adapter != DelveName {
		return Adapter{}, fmt.Errorf("there is no adapter %.40q; there is %s, and an admin can add more under debuggers in wilco.yaml", in.Adapter, strings.Join(names, ", "))
	}
	return delve(in.Mode), nil
}

// delveCommand finds the prefixes without which Delve neither calls nor assigns.
var delveCommand = lazyre.New(`^\s*(call|dlv)\s`)

// mayRunCode is true of an expression unless the adapter is known to only read memory for it.
func (a Adapter) mayRunCode(expression string) bool {
	return expression != "" && (!a.isDelve || delveCommand.MatchString(expression))
}

// isChatter picks what an adapter says to people at a terminal.
func isChatter(output string) bool {
	return strings.HasPrefix(output, "Type 'dlv help'") || strings.HasPrefix(output, "Detaching")
}

func (a Adapter) launchArguments(program string, args []string, workspace, binary string) object {
	arguments := object{"request": "launch"}
	for name, value := range a.Launch {
		arguments[name] = value
	}
	arguments["program"], arguments["args"] = path.Join(workspace, program), append([]string{}, args...)
	if a.isDelve { // which gives a test its package's folder, as go test does
		arguments["output"] = binary
	} else {
		arguments["cwd"] = workspace
	}
	return arguments
}

// relay joins standard input and output to an adapter's port from inside the
// sandbox. No other command can connect to a port of one that is not in the background.
const relay = `(%s) </dev/null >%s &
adapter=$!
until { exec 3<>/dev/tcp/127.0.0.1/%d; } 2>/dev/null; do
	kill -0 $adapter 2>/dev/null || exit 1
	sleep 0.02
done
cat <&0 >&3 &
exec cat <&3`

func (a Adapter) script() (string, error) {
	if !slices.ContainsFunc(a.Command, func(word string) bool { return strings.Contains(word, PortWord) }) {
		return sandbox.Exec(a.Command[0], a.Command[1:]...), nil
	}
	// Without namespaces the sandbox has the host's port numbers, so it needs one that is free here.
	probe, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	port := probe.Addr().(*net.TCPAddr).Port
	words := make([]string, len(a.Command))
	for i, word := range a.Command {
		words[i] = strings.ReplaceAll(word, PortWord, fmt.Sprint(port))
	}
	output := "&2"
	if a.isDelve { // it prints only its port there
		output = "/dev/null"
	}
	return fmt.Sprintf(relay, sandbox.Exec(words[0], words[1:]...), output, port), probe.Close()
}

// commandLine writes words as a person would for a shell, so that rules match them.
func commandLine(words ...string) string {
	special := func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-", r)
	}
	words = slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.ContainsFunc(word, special) || i == 0 && strings.Contains(word, "=") {
			words[i] = shellword.Quote(word)
		}
	}
	return strings.Join(words, " ")
}
