package agentworker

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/dispatcher/wire"
)

func TestAChildsModelFollowsTheFirstWish(t *testing.T) {
	models, err := model.New(model.Config{Providers: map[string]model.Provider{"anthropic": {Key: "k"}, "openai": {Key: "k"}}})
	if err != nil {
		t.Fatal(err)
	}
	own := model.Ref{Provider: "anthropic", ID: "claude-sonnet-5", Thinking: "medium"}
	for _, c := range []struct{ call, callLevel, defined, definedLevel, setting, env, want, says string }{
		{want: "claude-sonnet-5:medium"},
		{env: "haiku", want: "claude-haiku-5-5"},
		{setting: "fable", env: "haiku", want: "claude-fable-5-2"},
		{defined: "opus", setting: "fable", want: "claude-opus-5-5"},
		{defined: "inherit", definedLevel: "Low", setting: "fable", want: "claude-sonnet-5:low"},
		{call: "haiku", defined: "opus", definedLevel: "high", want: "claude-haiku-5-5:high"},
		{call: "haiku:low", definedLevel: "high", want: "claude-haiku-5-5:low"},
		{call: "sonnet", definedLevel: "high", want: "claude-sonnet-5:high"},
		{call: "haiku:low", callLevel: "off", want: "claude-haiku-5-5:off"},
		{defined: "openai/gpt-6.2-sol", want: "gpt-6.2-sol", says: "goes to openai, not to anthropic"},
		{defined: "sonet", setting: "opus", want: "claude-sonnet-5:medium", says: "the definition of a cannot be used"},
		{setting: "gemini/x", want: "claude-sonnet-5:medium", says: "subagent_model"},
		{env: "two words", want: "claude-sonnet-5:medium", says: SubagentModelVariable},
		{definedLevel: "hard", want: "claude-sonnet-5:medium", says: "Ignoring the thinking level"},
		{call: "sonet", says: "Models: inherit (anthropic/claude-sonnet-5:medium), haiku, sonnet, opus, fable"},
		{callLevel: "hard", says: "not a thinking level"},
	} {
		settings := Settings{Model: &own, AgentSettings: AgentSettings{SubagentModel: c.setting, SubagentModelFromEnv: c.env}}
		r := &run{Worker: &Worker{Models: models, Settings: func(wire.Thread) Settings { return settings }}, journal: &journal{}}
		ref, notices, err := r.childModel(c.call, c.callLevel, &catalog.Agent{Name: "a", Model: c.defined, Thinking: c.definedLevel})
		said := strings.Join(notices, " ")
		if err != nil {
			said = fmt.Sprint(err)
		}
		if (err != nil) != (c.want == "") || !strings.HasSuffix(ref.String(), c.want) || !strings.Contains(said, c.says) || cmp.Or(c.says, said) != c.says {
			t.Errorf("%+v gave %s and %q", c, ref, said)
		}
	}
}
