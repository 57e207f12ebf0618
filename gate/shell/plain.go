package shell

import (
	"errors"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/wilco/wilco/internal/lazyre"
)

// Step is a simple command of a plain script.
type Step struct {
	*Part
	// Filter says that it only transforms what is piped to it, with no way to
	// reach a file or the environment.
	Filter bool
	// Trusted is how many leading bytes of its text someone must vouch for: up
	// to the last variable, or option that swaps the program's configuration.
	Trusted int
}

var (
	filters = newSet(`cat tac rev head tail wc nl cut paste fold fmt column expand unexpand uniq sort tr base64
		grep egrep fgrep sed awk gawk mawk nawk jq md5sum sha1sum sha256sum sha512sum`)
	// In jq, .env is a field and env is the environment.
	jqEnvironment  = lazyre.New(`(^|[^.\w])env\b|\bENV\b`)
	awkEnvironment = lazyre.New(`ENVIRON|PROCINFO`)
	// These name a program to run, or a file that names one.
	reconfigures = lazyre.New(`^--(kubeconfig|kuberc|post-renderer)(=|$)`)
)

// Plain gives the steps of a command that is nothing but simple commands joined
// by pipes, &&, || and semicolons: no assignment, substitution, group or loop.
// For any other it gives nil. The script is the command's analysis.
func Plain(command string, script *Script) []Step {
	if script.Unknown != "" || strings.Contains(command, "\r") {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	var steps []Step
	piped, plain := map[*syntax.Stmt]bool{}, true
	syntax.Walk(file, func(node syntax.Node) bool {
		stmt, ok := node.(*syntax.Stmt)
		if !ok || !plain {
			return plain
		}
		plain = !stmt.Background && !stmt.Coprocess
		switch c := stmt.Cmd.(type) {
		case *syntax.BinaryCmd:
			piped[c.Y], plain = isPipe(c), plain && len(stmt.Redirs) == 0
			return plain
		case *syntax.CallExpr:
			if plain = plain && len(c.Assigns) == 0 && len(steps) < len(script.Parts); plain {
				var step Step
				step, plain = newStep(stmt, c, script.Parts[len(steps)], piped[stmt])
				steps = append(steps, step)
			}
		default:
			plain = false
		}
		return false
	})
	if !plain || len(steps) != len(script.Parts) {
		return nil
	}
	return steps
}

func newStep(stmt *syntax.Stmt, call *syntax.CallExpr, part *Part, piped bool) (step Step, plain bool) {
	step.Part, plain = part, len(part.Forms) >= 2
	from := int(call.Pos().Offset())
	var inRedirect bool
	inspect := func(node syntax.Node) bool {
		switch n := node.(type) {
		case nil, *syntax.Redirect, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.ParamExp:
			step.Trusted, plain = int(n.End().Offset())-from, plain && !inRedirect
			return false
		default:
			plain = false
		}
		return plain
	}
	for _, w := range call.Args {
		syntax.Walk(w, inspect)
	}
	inRedirect = true
	for _, r := range stmt.Redirs {
		syntax.Walk(r, inspect)
		plain = plain && (r.N == nil || isNumber(r.N.Value))
		piped = piped && r.Op != syntax.RdrIn && r.Op != syntax.RdrInOut
	}
	if !plain {
		return step, false
	}
	name, arguments := call.Args[0].Lit(), part.Forms[0].Text
	// A hole that no variable accounts for could be any option.
	if slices.ContainsFunc(strings.Fields(arguments), reconfigures.MatchString) || step.Trusted == 0 && strings.Contains(arguments, Hole) {
		step.Trusted = len(part.Text)
	}
	step.Filter = piped && filters[name] && step.Trusted == 0 && part.Effect == "" && len(part.Files) == 0 && len(part.Words) > 0 &&
		(name != "jq" || !jqEnvironment.MatchString(arguments)) &&
		(!strings.HasSuffix(name, "awk") || !awkEnvironment.MatchString(arguments))
	return step, true
}

// opensAnything lists the programs, beside launchers, whose arguments can be any code.
var opensAnything = newSet("find awk gawk mawk nawk sed")

// CheckHolder says why commands that start with these words, the last of which
// may hold a star, must not be trusted with secrets.
func CheckHolder(words []string) error {
	program := words[0]
	name := path.Base(program)
	fixedScript := (shells[name] || isInterpreter(name)) && len(words) > 1 && path.IsAbs(words[1]) && !strings.Contains(words[1], "*")
	switch {
	case strings.ContainsAny(program, "*?[{$`'\"\\=~("):
		return errors.New("it must start with the plain name of one program, as in Bash(kubectl get *)")
	case strings.Contains(program, "/") && !path.IsAbs(program):
		return errors.New("the agent can rewrite a program in the workspace: install it outside, and give its name or absolute path")
	case opensAnything[name] || launches(name) && !fixedScript && name != "ssh": // ssh runs its command elsewhere
		return errors.New(name + " runs whatever it is given: name the program that needs the secrets, or a script by its absolute path")
	}
	return nil
}
