package gate

import (
	"slices"
	"strings"

	"github.com/wilco/wilco/gate/shell"
	"github.com/wilco/wilco/internal/lazyre"
)

// routine lists the commands for which a grant covers any arguments: they are
// run again and again with small changes, and already run the project's code.
var routine = []string{
	"go test", "go build", "go vet", "cargo test", "cargo build", "cargo check", "cargo clippy",
	"npm test", "pnpm test", "yarn test", "pytest", "git add", "git commit",
}

var (
	plainWord = lazyre.New(`^[\w@%+=:,./-]+$`)
	// With these, a routine command runs whichever program it is told to.
	programOption = lazyre.New(`[ =]--?(exec|toolexec|vettool|extld|config|script-shell|node-options)([ =]|$)`)
	globSpecials  = lazyre.New(`[*?\[\]{}\\]`)
)

// namesAProgram reports whether a grant for any arguments would make the part
// as good as a shell. Git's routine commands have no such option.
func namesAProgram(part *shell.Part) bool {
	return slices.ContainsFunc(part.Runs, func(text string) bool {
		isRoutine := slices.ContainsFunc(routine, func(prefix string) bool { return strings.HasPrefix(text, prefix+" ") })
		return isRoutine && !strings.HasPrefix(text, "git ") && (programOption.MatchString(text) || strings.Contains(text, shell.Hole))
	})
}

// NarrowRules gives the allow rules that would cover this call and little
// else, or nil if there are no safe ones.
func NarrowRules(call Call, ws Workspace) []string {
	j := new(Policy).newJudgement(Manual, ws)
	var rules []string
	switch classes[call.Tool] {
	case runs:
		rules = j.commandRules(call)
	case debugs:
		if d := call.Debugging; d != nil && d.Command != "" {
			rules = j.commandRules(bashCall(d.Command))
		}
	case edits:
		for _, name := range j.filePaths(call) {
			names, _ := j.fileNames(name)
			rules = append(rules, EditRules(names)...)
		}
	case fetch:
		if host, _, ok := j.fetchHost(call); ok {
			rules = []string{"WebFetch(domain:" + host.String() + ")"}
		}
	case other:
		wholeServer := strings.HasPrefix(call.Tool, "mcp__") && strings.Count(call.Tool, "__") < 2
		if !wholeServer && !strings.Contains(call.Tool, "*") && call.Tool != "PowerShell" && toolName.MatchString(call.Tool) {
			rules = []string{call.Tool}
		}
	}
	slices.Sort(rules)
	rules = slices.Compact(rules)
	// Offer only what would in fact settle the call.
	if p, err := Compile(Rules{Allow: rules}); err != nil || p.Decide(Manual, call, ws).Verdict != Allow {
		return nil
	}
	return rules
}

// EditRules gives a rule for exactly each of the workspace files.
func EditRules(names []string) (rules []string) {
	for _, name := range names {
		if name != "." {
			rules = append(rules, "Edit(/"+globSpecials.ReplaceAllString(name, `\$0`)+")")
		}
	}
	return rules
}

func (j *judgement) commandRules(call Call) (rules []string) {
	in, _ := decode[bashInput](j, call)
	script := shell.Analyse(in.Command, j.tree)
	if script.Unknown != "" {
		return nil
	}
	for _, part := range script.Parts {
		if j.partEffect(part) == "" {
			continue
		}
		// An approval covers a script's content, which a rule would not.
		if len(part.Words) == 0 || part.ExactOnly || len(part.Scripts) > 0 {
			return nil
		}
		text := strings.Join(part.Words, " ")
		if i := slices.IndexFunc(routine, func(prefix string) bool { return strings.HasPrefix(text+" ", prefix+" ") }); i >= 0 {
			text = routine[i] + " *"
		} else if slices.ContainsFunc(part.Words, func(word string) bool { return !plainWord.MatchString(word) }) {
			if text = part.Forms[len(part.Forms)-1].Text; strings.ContainsAny(text, "*$`\n") {
				return nil
			}
		}
		rules = append(rules, "Bash("+text+")")
	}
	for _, a := range script.Redirects {
		if names, inside := j.tree.Resolve(a.Path); inside && a.Kind == shell.Write {
			rules = append(rules, EditRules(names)...)
		}
	}
	return rules
}
