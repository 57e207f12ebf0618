package gate

import (
	"cmp"
	"encoding/json"
	"slices"
)

// Debugging is what a call to dap amounts to. Only the tool can tell, as that
// depends on its adapter. A call that comes without one counts as Injects.
type Debugging struct {
	Does DebugEffect
	// Command is, for a launch, the Bash command that would run the same program,
	// and Adapter the one that starts the debugger.
	Command, Adapter string
}

// DebugEffect is the most that a call to dap may do.
type DebugEffect int

// The effects, from the gravest.
const (
	Injects  DebugEffect = iota // runs code that the model wrote, inside the program
	Resumes                     // runs the program's own code
	Controls                    // changes the debugger alone
	Looks
)

// AsBash gives the Bash calls that can do as much as this one starts anew.
func (d *Debugging) AsBash() (calls []Call) {
	if d.Command != "" {
		calls = append(calls, bashCall(d.Command))
	}
	if d.Does == Injects {
		calls = append(calls, bashCall(`eval "$code"`))
	}
	return calls
}

func bashCall(command string) Call {
	input, _ := json.Marshal(map[string]string{"command": command}) // strings always encode
	return Call{Tool: "Bash", Input: input}
}

// debug lets a launch's approval cover stepping, but no code of the model's own.
func (j *judgement) debug(call Call, allow *rule) {
	d := cmp.Or(call.Debugging, &Debugging{})
	if d.Command != "" {
		j.launch(d)
	}
	switch d.Does {
	case Injects:
		const why = "the debugger would run code that cannot be known"
		j.restrict(j.deny.tools, j.ask.tools, "running code in a debugger", func(r *rule) bool { return r.bare && r.covers("Bash") })
		j.suspect(j.deny.commands, j.ask.commands, why, always)
		j.effect(why, nil, allow, Auto)
	case Resumes:
		j.unproven = true
		note(&j.changes, "the debugger would run the program")
		note(&j.allowed, "The program was allowed to run when it was launched")
	case Controls:
		j.unproven, j.allowed = true, "It changes only the debugger"
	case Looks:
		j.allowed = "It only looks at a program that stands still"
	}
}

// launch asks or is denied wherever the same command would, and gets no secrets or hosts.
func (j *judgement) launch(d *Debugging) {
	j.call(bashCall(d.Command))
	j.decision = Decision{Scripts: j.decision.Scripts}
	// The operator chose the adapter, so it needs no allow rule of its own.
	adapter := j.newJudgement(Auto, Workspace{Root: j.tree.Root, FS: j.tree.FS})
	adapter.call(bashCall(d.Adapter))
	j.denied, j.asked = cmp.Or(j.denied, adapter.denied), cmp.Or(j.asked, adapter.asked)
	for _, need := range adapter.needs {
		if !slices.Contains(j.needs, need) {
			j.needs = append(j.needs, need)
		}
	}
}
