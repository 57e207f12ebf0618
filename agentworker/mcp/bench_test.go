package mcp

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/tests/harness"
)

// BenchmarkEverything compares this package with the SDK alone, which has no
// sandbox, validation or redaction. A cold run is from start to first result.
func BenchmarkEverything(b *testing.B) {
	peers := string(harness.FindPeers(b))
	program := filepath.Join(peers, "bin", "mcp-server-everything")
	r := newRig(b, sandbox.Options{ReadPaths: []string{peers}})
	var session *sdk.ClientSession
	for _, side := range []struct {
		name string
		echo func(b *testing.B, message string)
		end  func()
	}{{"sdk", func(b *testing.B, message string) {
		var err error
		if session == nil {
			node := exec.Command(program)
			node.Env = []string{"PATH=" + os.Getenv("PATH")}
			session, err = sdk.NewClient(&sdk.Implementation{Name: "b"}, nil).Connect(r.t.Context(), &sdk.CommandTransport{Command: node, TerminateDuration: 1}, nil)
			must(b, err)
			_, err = session.ListTools(b.Context(), nil)
			must(b, err)
		}
		_, err = session.CallTool(b.Context(), &sdk.CallToolParams{Name: "echo", Arguments: map[string]string{"message": message}})
		must(b, err)
	}, func() { _, session = session.Close(), nil }}, {"wilco", func(b *testing.B, message string) {
		_, err := call(b.Context(), r.server(catalog.Server{Name: "s", Command: program}), "echo", `{"message":"`+message+`"}`)
		must(b, err)
	}, func() { r.Pool.End(func(resident.Key) bool { return true }) }}} {
		b.Run("cold/"+side.name, func(b *testing.B) {
			for b.Loop() {
				side.echo(b, "a")
				b.StopTimer()
				side.end()
				b.StartTimer()
			}
		})
		for _, size := range []int{10, 1_000_000} {
			b.Run(fmt.Sprint("warm/", size, "/", side.name), func(b *testing.B) {
				message := strings.Repeat("a", size)
				side.echo(b, message)
				defer side.end()
				for b.Loop() {
					side.echo(b, message)
				}
			})
		}
	}
}
