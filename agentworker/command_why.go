package agentworker

import (
	"strings"

	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate/cases"
)

// whyCommand says what would happen to a command here, without running it.
func (r *run) whyCommand(req wire.Request) {
	if strings.TrimSpace(req.Command.Args) == "" {
		r.whisper(req, "Say which command, as in: /wilco why git push")
		return
	}
	p := supposed(bashTool, tools.InputOf("command", req.Command.Args))
	if err := r.decide(p, req.Thread); err != nil {
		r.whisper(req, sentence(err))
		return
	}
	text := cases.Setup{Mode: r.modeIn(req.Thread), People: r.Directory.Configured}.Describe(p.decision)
	if r.Judge != nil && p.decision.Unmatched && !p.doubted {
		text += "When the model makes this call, the judge may clear it first.\n"
	}
	if r.state.Workspace == nil && r.Settings(req.Thread).Workspace != "" {
		text += "There is no workspace here yet, so this leaves out the project's files and its own deny and ask rules."
	}
	r.answer(req, strings.TrimSpace(text))
}
