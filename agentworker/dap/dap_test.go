package dap

import (
	"strings"
	"testing"

	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/gate"
)

var python = Adapter{Name: "python", Command: []string{"debugpy-adapter"}, Endings: []string{".py"}, Runs: []string{"python3"}}

func parse(input string) (Call, error) {
	return Parse([]byte(strings.ReplaceAll(input, "'", `"`)), Setting{Pool: resident.NewPool(nil, nil), Adapters: []Adapter{python}})
}

func TestALaunchIsJudgedAsItWouldBeTyped(t *testing.T) {
	for input, want := range map[string]string{
		`'program':'cmd/x/'`: "go run ./cmd/x",
		`'program':'./a/../main.go','args':['','$(id) b']`: "go run main.go '' '$(id) b'",
		`'program':'db','mode':'test','args':['-test.v']`:  "go test ./db -test.v",
		`'program':'A=b','mode':'binary'`:                  "'./A=b'",
		`'program':'tools/x.PY'`:                           "python3 tools/x.PY",
		`'program':'-c','adapter':'python'`:                "python3 ./-c",
	} {
		if c, err := parse(`{'action':'launch',` + input + `}`); err != nil {
			t.Errorf("%s: %v", input, err)
		} else if d := c.Debugging(); d.Command != want || d.Does != gate.Resumes {
			t.Errorf("%s is %+v, want %q", input, d, want)
		}
	}
}

func TestWhatMayRunCodeIsSaidTo(t *testing.T) {
	goes := delve(fromSource)
	for _, c := range []struct {
		adapter Adapter
		in      input
		want    gate.DebugEffect
	}{
		{goes, input{Action: "evaluate", Expression: "caller.name"}, gate.Looks},
		{goes, input{Action: "evaluate", Expression: "\n call\tf()"}, gate.Injects},
		{goes, input{Action: "evaluate", Expression: "dlv config x"}, gate.Injects},
		{goes, input{Action: "variables"}, gate.Looks},
		{goes, input{Action: "step_out"}, gate.Resumes},
		{goes, input{Action: "break", Breakpoints: []breakpoint{{Condition: "i > 1"}}}, gate.Controls},
		{python, input{Action: "evaluate", Expression: "x"}, gate.Injects},
		{python, input{Action: "variables"}, gate.Resumes},
		{python, input{Action: "break", Breakpoints: []breakpoint{{}}}, gate.Controls},
		{python, input{Action: "break", Breakpoints: []breakpoint{{Condition: "i > 1"}}}, gate.Injects},
		{python, input{Action: "launch", Breakpoints: []breakpoint{{Condition: "i > 1"}}}, gate.Injects},
	} {
		if got := (&call{input: c.in, adapter: c.adapter, judged: &session{}}).Debugging().Does; got != c.want {
			t.Errorf("%+v with %s is %d, want %d", c.in, c.adapter.Name, got, c.want)
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for input, want := range map[string]string{
		`{'action':'attach'}`:                                   "action must be one of launch,",
		`{'action':'launch','program':'/usr/bin/id'}`:           "relative to the workspace",
		`{'action':'launch','program':'../x'}`:                  "relative to the workspace",
		`{'action':'launch','program':'.','env':{}}`:            `unknown field "env"`,
		`{'action':'launch','program':'.','adapter':'gdb'}`:     "there is go, python",
		`{'action':'launch','program':'a.py','mode':'test'}`:    "only for Go",
		`{'action':'evaluate'}`:                                 "needs an expression",
		`{'action':'break','breakpoints':[{'file':'a'}]}`:       "a line from 1",
		`{'action':'continue','breakpoints':[{'file':'a'}]}`:    "only for launch, break and clear",
		`{'action':'stack','start':-1}`:                         "from 0 to",
		`{'action':'continue','timeout':9999999}`:               "timeout must be",
		`{'action':'launch','program':'.','args':['a\u0000b']}`: "NUL",
	} {
		if _, err := parse(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", input, err, want)
		}
	}
}
