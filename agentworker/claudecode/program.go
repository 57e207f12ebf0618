package claudecode

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/internal/clip"
)

const installation = "run `npm install -g @anthropic-ai/claude-code@2.1.358` on every worker, so that claude is on Wilco's PATH, " +
	"or take runtime: claude out of the agent's file"

// Program is the installed CLI, with the way to its model.
type Program struct {
	path  string
	relay *model.Relay
}

// Models is the part of model.Models that is needed here.
type Models interface {
	Relay(model.Ref) (*model.Relay, error)
}

// Find starts nothing. Its error says what to do.
func Find(host *sandbox.Host, models Models, ref model.Ref) (Program, error) {
	relay, err := models.Relay(ref)
	if errors.Is(err, model.ErrNotAnthropic) {
		return Program{}, fmt.Errorf("it runs in Claude Code, which works only with Anthropic's API, and its model is %s. "+
			"Give it one such as model: anthropic/claude-sonnet-5-5 and set ANTHROPIC_API_KEY, or take runtime: claude out of its file", ref)
	} else if err != nil {
		return Program{}, err
	}
	path := host.Find("claude")
	if path == "" {
		return Program{}, errors.New("it runs in Claude Code, which is not installed. To mend that, " + installation)
	}
	return Program{path, relay}, nil
}

// flags leave the CLI no tool, setting, server or command but what Wilco gives it.
var flags = []string{
	"--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json",
	"--tools", "", "--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence",
	"--permission-mode", "manual", "--permission-prompt-tool", "stdio",
}

func variables() map[string]string {
	const hour = "3600000"
	return map[string]string{
		// No traffic but model requests.
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1", "DISABLE_TELEMETRY": "1", "DISABLE_ERROR_REPORTING": "1",
		// Nothing in a prompt that is not in the log.
		"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1", "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
		"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
		// Wilco compacts, defers tools, clips results, chooses the model and retries.
		"DISABLE_COMPACT": "1", "ENABLE_TOOL_SEARCH": "false", "MAX_MCP_OUTPUT_TOKENS": "1000000", "CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH": "100000",
		"CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP": "1", "CLAUDE_CODE_MAX_RETRIES": "0",
		// It hears nothing of a reply until that is whole.
		"API_TIMEOUT_MS": hour, "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS": hour, "CLAUDE_STREAM_IDLE_TIMEOUT_MS": hour,
	}
}

// script drops what sandbox.env may hold for some other use of the CLI. The
// pass comes in a variable, since a script can be seen in the list of processes.
func (p Program) script(ref model.Ref) string {
	lines := []string{
		`unset -v "${!CLAUDE@}" "${!ANTHROPIC@}"`,
		`export ANTHROPIC_BASE_URL="$HTTP_PROXY" ANTHROPIC_API_KEY="$WILCO_RELAY_PASS"`,
	}
	env := variables()
	for _, name := range slices.Sorted(maps.Keys(env)) {
		lines = append(lines, "export "+name+"="+env[name])
	}
	args := append(slices.Clone(flags), "--model="+ref.ID)
	switch ref.Thinking {
	case "":
	case "off", "minimal":
		args = append(args, "--effort=low")
	default:
		args = append(args, "--effort="+ref.Thinking)
	}
	return strings.Join(append(lines, sandbox.Exec(p.path, args...)), "\n")
}

func (p Program) start(site *resident.Site, prefix model.Prefix) (*cli, error) {
	c := &cli{site: site, prefix: prefix, door: newDoor(prefix, "placeholder-"+rand.Text()), stderr: clip.Start{Limit: 300}}
	process, err := site.Start(site.Dirs, sandbox.Command{
		Script: p.script(prefix.Model), Env: map[string]string{"WILCO_RELAY_PASS": c.door.pass},
		Fresh: true, Apart: true, Read: []string{filepath.Dir(p.path)}, Serve: c.door, Output: &c.stderr,
	})
	if err != nil {
		return nil, err
	}
	c.process, c.lines = process, readLines(site.Context(), process.Stdout)
	return c, nil
}
