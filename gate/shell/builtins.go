package shell

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/wilco/wilco/internal/lazyre"
)

var setOptions = newSet("-e -u -x -o errexit nounset pipefail xtrace")

// builtin handles the commands that change the shell itself.
func (r *run) builtin() bool {
	switch r.name {
	case "cd", "pushd":
		r.cd()
	case "popd":
		r.part.effect(notReadOnly)
		r.ok.dirs = lost.dirs
	case "test", "[":
		r.test()
	case "printf":
		words := r.words
		if len(words) > 0 && words[0].text == "--" {
			words = words[1:]
		}
		if len(words) > 0 && (words[0].mayBeOption() || printfSets.MatchString(words[0].text) || len(words) > 1 && !words[0].known()) {
			r.part.effect("may set a variable")
			r.odd = true
		}
	case "eval":
		r.part.effect("evaluates text as commands")
		r.ok = r.shellText(strings.TrimPrefix(join(r.words, " "), "-- "), r.state)
		r.failed = r.ok
	case "trap":
		r.part.effect("sets a trap")
		if args := parseArguments(r.words, nil, true); len(args.operands) > 1 {
			r.shellText(args.operands[0].text, r.state.forget())
		}
		r.odd = true
	case "source", ".":
		if len(r.words) > 0 {
			r.use(Read, Reach{}, r.words[0])
			r.executes(r.words[0], r.words[1:])
		}
		r.ok, r.failed = r.state.forget(), r.state.forget()
	case "set":
		args := parseArguments(r.words, nil, false)
		if len(args.options) == 0 || args.dashes >= 0 || !args.only(setOptions) ||
			slices.ContainsFunc(args.operands, func(w word) bool { return !setOptions[w.text] && w.text != "+e" && w.text != "+x" }) {
			r.part.effect("changes the shell's options")
			r.odd = true
		}
	case "read":
		args := parseArguments(r.words, readValued, false)
		if !args.only(readOptions) || slices.ContainsFunc(args.operands, func(w word) bool { return !syntax.ValidName(w.text) || special(w.text) }) {
			r.part.effect("may set a variable that steers the shell")
		}
		r.ok, r.failed = r.state.forget(), r.state.forget()
	case "break", "continue":
		if r.jumps == nil {
			r.jumps = &r.state
		}
		r.jumps = new(r.jumps.merge(r.state))
	case "alias", "hash", "enable", "fc", "mapfile", "readarray", "compgen", "bind":
		r.part.effect(notReadOnly)
		if args := parseArguments(r.words, nil, false); args.has("-p -f -C -W -x -s -e") || r.name == "alias" && len(args.operands) > 0 {
			r.opaque(r.name + " can run a program under another name")
		}
		r.odd = true
	case "shopt", "unset", "getopts", "let", "declare", "typeset", "local", "export", "readonly", "wait":
		if r.name != "wait" || len(r.words) > 0 {
			r.part.effect("changes the shell's settings")
			r.odd = true
		}
	default:
		return false
	}
	return true
}

var (
	printfSets  = lazyre.New(`^-v|%[-+ #'.*0-9hjlLtz]*n`)
	readValued  = newSet("-d -n -N -t")
	readOptions = newSet("-r -d -n -N -t")
)

func (r *run) cd() {
	args := parseArguments(r.words, nil, true)
	target := word{text: "~", home: true}
	if len(args.operands) > 0 {
		target = args.operands[0]
	}
	if len(args.options) > 0 || len(args.operands) > 1 || r.odd || target.text == "-" || strings.HasPrefix(target.text, "+") {
		target = word{text: Hole, raw: joinRaw(r.words)}
	}
	r.use(Stat, Reach{}, target)
	r.ok.dirs = nil
	certain := !r.changed && r.tree.FS != nil
	for _, physical := range r.state.paths(target) {
		if strings.Contains(physical, Hole) {
			r.ok.dirs, certain = append(r.ok.dirs, Hole), false
			continue
		}
		// Bash cleans the path first, and failing that follows it as it stands.
		logical := path.Clean(physical)
		r.ok.dirs = append(r.ok.dirs, logical)
		r.use(Stat, Reach{}, word{text: logical})
		rel, inside := r.tree.Real(logical)
		if other, ok := r.tree.Real(physical); ok != inside || other != rel {
			r.ok.dirs = append(r.ok.dirs, Hole)
		}
		if certain = certain && inside; certain {
			info, err := fs.Stat(r.tree.FS, rel)
			certain = err == nil && info.IsDir() && info.Mode()&0o100 != 0
		}
	}
	if r.ok = r.ok.merge(r.ok); certain {
		r.failed = r.ok
	}
}

var (
	numericTests = newSet("-eq -ne -lt -le -gt -ge")
	fileTests    = newSet("-a -b -c -d -e -f -g -h -k -p -r -s -u -w -x -G -L -N -O -S -nt -ot -ef")
	textTests    = newSet("= == != -eq -ne -lt -le -gt -ge")
)

func (p *Part) testOperand(operator string, operand word, s state) {
	switch {
	case fileTests[operator]:
		p.Files = append(p.Files, s.accesses(Stat, Reach{}, operand)...)
	case (operator == "-v" || operator == "-R" || strings.Contains(operator, Hole)) && !syntax.ValidName(operand.text):
		p.effect("may evaluate a subscript")
	}
}

func (r *run) test() {
	words := r.words
	if r.name == "[" && len(words) > 0 {
		words = words[:len(words)-1]
	}
	for i, w := range words {
		if w.splits {
			r.part.effect("has an argument that is only known at run time")
		}
		if i > 0 && !textTests[w.text] {
			r.part.testOperand(words[i-1].text, w, r.state)
		}
		if w.text == "-nt" || w.text == "-ot" || w.text == "-ef" {
			r.part.testOperand(w.text, words[max(i-1, 0)], r.state)
		}
	}
}
