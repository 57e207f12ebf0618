package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

// wrapper describes a program that runs the command in its arguments.
type wrapper struct {
	valued set
	skip   int // operands before the command
	// safe lists the options with which it adds no effect; nil means that it always does.
	safe set
	// peel says that allow rules see past it, and exact that only a rule
	// without a star may allow it.
	peel, exact bool
	// text lists the options whose value is a command line, and moves those
	// that change the folder.
	text, moves string
}

var wrappers = map[string]wrapper{
	"timeout": {valued: newSet("-k -s --kill-after --signal"), skip: 1, peel: true,
		safe: newSet("-k -s -v --kill-after --signal --foreground --preserve-status --verbose")},
	"time":    {valued: newSet("-f -o --format --output"), peel: true, safe: newSet("-p -v -f --format --verbose --portability")},
	"nice":    {valued: newSet("-n --adjustment"), peel: true, safe: newSet("-n --adjustment -0 -1 -2 -3 -4 -5 -6 -7 -8 -9")},
	"nohup":   {peel: true, safe: set{}},
	"stdbuf":  {valued: newSet("-i -o -e --input --output --error"), peel: true, safe: newSet("-i -o -e --input --output --error")},
	"command": {peel: true, safe: newSet("-p")},
	"builtin": {peel: true, safe: set{}},
	"noglob":  {peel: true, safe: set{}},
	"xargs": {peel: true, safe: newSet("-0 -r -n -I -L -P -d -t --null --no-run-if-empty --max-args"),
		valued: newSet("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var")},
	"env":  {valued: newSet("-u -C -S -a --unset --chdir --split-string --argv0"), safe: set{}, text: "-S --split-string", moves: "-C --chdir"},
	"exec": {valued: newSet("-a")},
	"sudo": {moves: "-D --chdir -i --login -R --chroot",
		valued: newSet("-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir --chroot --close-from --role --type --other-user --command-timeout")},
	"doas":    {valued: newSet("-u -C")},
	"watch":   {valued: newSet("-n -q --interval --equexit"), exact: true},
	"setsid":  {exact: true},
	"ionice":  {valued: newSet("-c -n --class --classdata"), exact: true},
	"flock":   {valued: newSet("-w -E -c --timeout --wait --conflict-exit-code --command"), skip: 1, exact: true, text: "-c --command"},
	"taskset": {skip: 1},
	"chrt":    {skip: 1},
	"chroot":  {skip: 1},
	"busybox": {},
	"toybox":  {},
}

var shells = newSet("sh bash dash ash zsh ksh mksh fish csh tcsh rbash")

// hosts run a command somewhere in their arguments, in ways too varied to
// parse. Each has the subcommands that do so, or none if it always does.
var hosts = func() map[string]set {
	all := map[string]set{
		"docker": newSet("exec run"), "podman": newSet("exec run"), "docker-compose": newSet("exec run"),
		"kubectl": newSet("exec run debug"), "oc": newSet("exec run rsh debug"),
		"npm": newSet("exec x"), "pnpm": newSet("exec dlx"), "yarn": newSet("exec dlx"), "bundle": newSet("exec"),
		"direnv": newSet("exec"), "mise": newSet("exec x"), "asdf": newSet("exec"), "devbox": newSet("run"),
		"uv": newSet("run"), "poetry": newSet("run"), "pipenv": newSet("run"), "pipx": newSet("run"), "pdm": newSet("run"),
		"conda": newSet("run"), "micromamba": newSet("run"), "nix": newSet("run shell develop"), "aws-vault": newSet("exec"),
		"git": newSet("foreach bisect rebase filter-branch difftool"),
	}
	for name := range newSet(`npx bunx uvx ssh su runuser sg script parallel strace ltrace gdb valgrind perf unshare nsenter
		setpriv prlimit numactl fakeroot bwrap firejail proot systemd-run pkexec gosu nix-shell xvfb-run dotenv cross-env
		entr watchexec hyperfine tmux screen at batch unbuffer chronic caffeinate sshpass rlwrap setarch fd`) {
		all[name] = nil
	}
	return all
}()

var interpreterName = lazyre.New(`^(python|pypy|node|nodejs|deno|bun|tsx|ts-node|ruby|perl|php|lua|luajit|Rscript|tclsh|expect|pwsh|osascript|java)[0-9.]*$`)

func isInterpreter(name string) bool { return interpreterName.MatchString(name) }

// launches reports whether the program's whole purpose is to run what it is given.
func launches(name string) bool {
	_, wraps := wrappers[name]
	subcommands, isHost := hosts[name]
	return wraps || isHost && subcommands == nil || shells[name] || isInterpreter(name) ||
		name == "eval" || name == "source" || name == "." || name == "trap"
}

func (r *run) wrap(w wrapper) {
	args := parseArguments(r.words, w.valued, true)
	if r.name == "command" && args.has("-v -V") {
		return
	}
	safe := w.safe != nil && args.only(w.safe)
	if !safe {
		r.part.effect(notReadOnly)
	}
	r.part.ExactOnly = r.part.ExactOnly || w.exact
	if args.has(w.moves) {
		r.state.dirs = lost.dirs
	}
	skipped := args.operands[:min(w.skip, len(args.operands))]
	words := args.operands[len(skipped):]
	if args.unsure || slices.ContainsFunc(skipped, word.mayBeOption) {
		r.opaque("an argument of " + r.name + " is only known at run time")
	}
	if r.name == "flock" && len(words) > 1 && (words[0].text == "-c" || words[0].text == "--command") {
		args.options, words = append(args.options, option{"-c", words[1]}), nil
	}
	for _, o := range args.options {
		if o.is(w.text) {
			r.shellText(o.value.text+" "+join(words, " "), r.state.forget())
			return
		}
	}
	for (r.name == "env" || r.name == "sudo") && len(words) > 0 && !words[0].splits && (strings.Contains(words[0].text, "=") || words[0].text == "-") {
		r.environment([]string{words[0].text})
		words = words[1:]
	}
	switch {
	case len(words) == 0 && (r.name == "sudo" || r.name == "doas" || r.name == "chroot") && (args.has("-s -i --shell --login") || r.name == "chroot"):
		r.readsCommands()
	case len(words) == 0 && r.name == "xargs": // it runs echo
		r.use(Read, Reach{}, args.exactly("-a", "--arg-file")...)
	case len(words) == 0:
		r.part.effect(notReadOnly)
	case r.name == "watch" && !args.has("-x --exec"):
		r.shellText(join(words, " "), r.state.forget())
	default:
		peel := r.peeling && w.peel && safe
		if r.name == "xargs" {
			r.use(Read, Reach{}, args.exactly("-a", "--arg-file")...)
			words, peel, r.stdin = fromInput(words, args, r.stdin), peel && len(args.options) == 0, nil
		}
		if ok, failed := r.start(words, peel); r.name == "command" || r.name == "builtin" {
			r.ok, r.failed = ok, failed
		}
	}
}

var (
	readsEach  = newSet("cat head tail wc grep egrep fgrep rg ls stat du md5sum sha1sum sha256sum")
	xargsPlain = newSet("-0 -r -n -P --null --no-run-if-empty --max-args")
)

// fromInput puts a hole wherever xargs puts its input.
func fromInput(words []word, args arguments, stdin *word) []word {
	if stdin != nil && stdin.found != nil && readsEach[words[0].text] && args.only(xargsPlain) {
		// Twice, since the program may take the first for its pattern or an option's value.
		name := word{text: Hole, raw: "…", found: stdin.found}
		return append(slices.Clone(words), name, name)
	}
	marks := texts(args.exactly("-I", "--replace"))
	if args.has("-i --replace") {
		marks = append(marks, "{}")
	}
	if len(marks) == 0 {
		return append(slices.Clone(words), word{text: Hole, raw: "…", splits: true})
	}
	words = slices.Clone(words)
	for i := range words {
		for _, mark := range marks {
			if mark != "" {
				words[i].text = strings.ReplaceAll(words[i].text, mark, Hole)
			}
		}
	}
	return words
}

var (
	shellValued = newSet("-o -O --rcfile --init-file")
	shellSafe   = newSet("-c -e -u -x")
)

func (r *run) shell() {
	words := slices.Clone(r.words)
	for i, w := range words {
		if len(w.text) > 1 && w.text[0] == '+' {
			words[i].text = "-" + w.text[1:]
		}
	}
	args := parseArguments(words, shellValued, true)
	// Only bash is sure to read a string as the parser does.
	if !args.only(shellSafe) || r.name != "bash" && r.name != "sh" || !args.has("-c") {
		r.part.effect("starts a shell")
	}
	if args.has("-O") {
		r.odd = true
	}
	switch {
	case args.unsure || len(args.operands) > 1 && args.operands[0].mayBeOption():
		r.opaque("an argument of " + r.name + " is only known at run time")
	case args.has("-c") && len(args.operands) > 0:
		text := args.operands[0].text
		if r.name == "sh" && (strings.ContainsAny(text, "{[(") || strings.Contains(text, "$'") || strings.Contains(text, "&>")) {
			r.part.effect("starts a shell")
		}
		r.shellText(text, r.state.forget())
	case len(args.exactly("--version", "--help", "-n")) > 0:
		r.part.effect("starts a shell")
	case len(args.operands) == 0 || args.has("-s") || args.operands[0].text == "-":
		r.readsCommands()
	default:
		r.use(Read, Reach{}, args.operands[0])
		r.executes(args.operands[0], args.operands[1:])
	}
}

// readsCommands handles a shell that runs its standard input.
func (r *run) readsCommands() {
	r.part.effect("starts a shell")
	switch {
	case r.stdin == nil || r.stdin.text == Hole:
		r.opaque("a shell runs whatever reaches its input")
	case r.stdin.isFile:
		r.executes(*r.stdin, nil)
	default:
		r.shellText(r.stdin.text, r.state.forget())
	}
}

var (
	interpreterValued = newSet("-c -e -m -W -X -r --eval --print --require --import -jar -cp")
	scriptExtensions  = newSet(".py .js .mjs .cjs .ts .mts .tsx .rb .pl .php .lua .R .ps1 .jar .java .go .sh .mk")
	editsInPlace      = lazyre.New(`^-[0-9alnpw]*i`)
	startsProcess     = lazyre.New(`\b(system|popen|subprocess|child_process|exec[lv]p?e?|execSync|spawn(Sync)?|shell_exec|passthru|qx)\b|\bexec\s*["']`)
)

func (r *run) interpreter() {
	r.part.effect("runs code")
	args := parseArguments(r.words, interpreterValued, true)
	inline := args.has("-c -e -E -p --eval --print") || r.name == "php" && args.has("-r")
	perlLike := strings.HasPrefix(r.name, "perl") || strings.HasPrefix(r.name, "ruby") || strings.HasPrefix(r.name, "php")
	starts := func(code string) bool {
		return startsProcess.MatchString(code) || perlLike && (strings.Count(code, "`") > 1 || strings.Contains(code, "%x"))
	}
	if r.stdin != nil && !r.stdin.isFile && starts(r.stdin.text) || inline && starts(join(r.words, " ")) {
		r.opaque("its inline code starts other programs")
	}
	if perlLike && inline && slices.ContainsFunc(r.words, func(w word) bool { return editsInPlace.MatchString(w.text) }) {
		r.use(Write, Reach{}, args.operands...)
	}
	for _, module := range args.exactly("-m") {
		r.part.MayRun = append(r.part.MayRun, join(append([]word{module}, args.operands...), " "))
	}
	switch {
	case inline || args.has("-m"):
	case len(args.operands) > 0 && args.operands[0].text != "-":
		if script := args.operands[0]; script.known() && script.text != "run" {
			r.executes(script, args.operands[1:])
		}
		r.namedScripts()
	case r.stdin != nil && r.stdin.isFile:
		r.executes(*r.stdin, nil)
	case r.stdin != nil && r.stdin.text == Hole:
		r.opaque("an interpreter runs whatever reaches its input")
	default:
		r.namedScripts()
	}
}

// namedScripts records the arguments that are source files in the workspace.
func (r *run) namedScripts() {
	for _, w := range r.words {
		if base := path.Base(w.text); scriptExtensions[path.Ext(base)] || base == "Makefile" {
			for _, name := range r.state.paths(w) {
				if r.tree.Exists(name) {
					r.part.Scripts = append(r.part.Scripts, name)
				}
			}
		}
	}
}

// targeted launchers take a host, container or folder before the command.
var targeted = newSet("ssh docker podman docker-compose direnv kubectl oc")

var gitCommandMarks = newSet("run -x --exec --extcmd")

// isCommand reports whether the word after these is surely a launcher's command.
func (r *run) isCommand(before []word) bool {
	if r.name == "git" && !slices.Contains(texts(r.words), "foreach") {
		return len(before) > 0 && gitCommandMarks[before[len(before)-1].text]
	}
	if !targeted[r.name] {
		return len(before) == 0
	}
	return len(before) == 1 && !strings.HasPrefix(before[0].text, "-") || len(before) > 0 && before[len(before)-1].text == "--"
}

// guessLaunch lets deny and ask rules look at every tail of the arguments of a
// program that runs a command somewhere among them.
func (r *run) guessLaunch() {
	if r.name == "make" || r.name == "go" && len(r.words) > 0 && r.words[0].text == "run" {
		r.namedScripts()
	}
	subcommands, ok := hosts[r.name]
	from := slices.IndexFunc(r.words, func(w word) bool { return subcommands[w.text] }) + 1
	if !ok || subcommands != nil && from == 0 {
		return
	}
	if r.name != "git" {
		r.part.Words = nil
	}
	r.namedScripts()
	words := r.words[from:]
	if r.stdin != nil && !r.stdin.isFile && r.stdin.text != Hole {
		words = append(slices.Clone(words), *r.stdin)
	}
	for i, w := range words {
		if i == 64 {
			r.opaque(r.name + " has too many arguments to check")
			return
		}
		text := join(words[i:], " ")
		r.text += len(text)
		// An unknown word among a launcher's options is most likely a value.
		if w.known() || r.isCommand(words[:i]) {
			r.part.MayRun = append(r.part.MayRun, text, strings.TrimPrefix(text, path.Dir(w.text)+"/"))
		}
		if strings.ContainsAny(w.text, " ;|&\n") {
			_, value, _ := strings.Cut(w.text, "=")
			for _, piece := range strings.FieldsFunc(w.text+";"+value, func(c rune) bool { return strings.ContainsRune(";|&\n()`", c) }) {
				r.part.MayRun = append(r.part.MayRun, strings.TrimPrefix(strings.TrimSpace(piece), "sudo "))
			}
		}
	}
}
