package skill

import (
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/template"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

// Gather takes the calls that have been made for an expansion: its commands, then
// its files. It gives the next call to make, or else the text for the model.
func Gather(s *catalog.Skill, e template.Expansion, made []session.Call) (text string, next *gate.Call, err error) {
	var outputs, files []string
	for i, command := range e.Commands {
		if i == len(made) {
			return "", &gate.Call{Tool: "Bash", Input: tools.InputOf("command", command)}, nil
		}
		output, exitedOne := strings.CutSuffix(made[i].Result.Text, tools.ExitNote(1))
		if made[i].Result.IsError && (!exitedOne || !template.OneIsNoFailure(command)) {
			return "", nil, fmt.Errorf("its command %q did not succeed.\n%s", prompt.Clip(command, 500), prompt.Clip(made[i].Result.Text, 2000))
		}
		outputs = append(outputs, strings.TrimRight(output, "\n"))
	}
	made = made[len(e.Commands):]
	for i, name := range e.Files {
		if i == len(made) {
			return "", &gate.Call{Tool: "Read", Input: tools.InputOf("file_path", name)}, nil
		} else if made[i].NotRun || !made[i].Result.IsError { // any other is no file, such as someone's handle
			files = append(files, prompt.Quoted("the file "+name, made[i].Result.Text))
		}
	}
	return strings.Join(append([]string{prompt.Skill(s.Name, s.Dir, e.Text(outputs))}, files...), "\n\n"), nil, nil
}
