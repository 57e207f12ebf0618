package agentworker

import (
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
)

const skillTool = "Skill"

type skillTools struct{ *run }

type skillCall struct {
	Skill string `json:"skill"`
	Args  string `json:"args,omitempty"`
}

func (skillTools) specs() []model.Tool                    { return nil }
func (skillTools) parse(session.Call) (tools.Call, error) { return nil, nil }

func (r *run) startSkillTurn(call session.Call) {
	r.record(session.Event{Expanded: &session.Expanded{Typed: asTyped(r.state.Turn.First.Request), Text: call.Result.Text}})
}
