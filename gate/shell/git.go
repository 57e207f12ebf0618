package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

var (
	gitGlobalValued   = newSet("-C -c --git-dir --work-tree --namespace --config-env --attr-source")
	gitGlobalSafe     = newSet("-C -c -P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects --version")
	gitDisplaySetting = lazyre.New(`^(?i:color\.[a-z]+|core\.quotepath)=\w+$`)

	// gitReaders only read, unless given one of gitUnsafe.
	gitReaders = newSet(`status log show diff blame annotate grep shortlog describe rev-parse rev-list ls-files ls-tree
		cat-file merge-base name-rev show-ref show-branch for-each-ref count-objects check-ignore check-attr
		diff-tree diff-index diff-files whatchanged range-diff cherry version`)
	gitValued = newSet(`--grep --author --committer --since --until --after --before --max-count --skip --output
		--contents --ignore-revs-file --exclude-from`)
	gitLogValued  = newSet("-n -S -G -L -O --grep --author --committer --since --until --after --before --max-count --skip --output")
	gitGrepValued = newSet("-e -f -A -B -C -m --max-depth --max-count")

	gitSummaries = newSet(`--stat --numstat --shortstat --name-only --name-status --summary --dirstat --compact-summary
		--quiet --no-patch -s --raw`)

	gitDiffFlags = newSet("-p -w --patch --cached --staged --no-color --oneline")

	gitListValued  = newSet("--sort --format --points-at")
	gitListOptions = newSet(`-a -r -v -l -i --all --remotes --verbose --list --show-current --contains --no-contains --merged
		--no-merged --points-at --sort --format --color --no-color --column --no-column --abbrev --no-abbrev --ignore-case
		-n -0 -1 -2 -3 -4 -5 -6 -7 -8 -9`)
	gitConfigOptions = newSet(`-l -z --list --get --get-all --get-regexp --local --show-origin --show-scope --name-only --null
		--bool --int --all`)
	gitRemoteOptions = newSet("-v --verbose --push --all")
)

const (
	gitUnsafe = `--output --ext-diff --textconv --filters --open-files-in-pager --show-signature --help -O --contents
		--ignore-revs-file --exclude-from --exclude-per-directory --pathspec-from-file --resolve-git-dir --alternate-refs --remerge-diff`
	gitPatches = `-p -u -U -c -L -W --patch --patch-with-stat --patch-with-raw --unified --cc --dd --diff-merges --word-diff
		--word-diff-regex --color-words --binary --check --function-context`
)

func (r *run) git() {
	global := parseArguments(r.words, gitGlobalValued, true)
	steers := func(setting word) bool { return !gitDisplaySetting.MatchString(setting.text) }
	if !global.only(gitGlobalSafe) || slices.ContainsFunc(global.exactly("-c"), steers) {
		r.part.effect("is given an option that can make git run other programs")
	}
	for _, setting := range global.exactly("-c", "--config-env") {
		key, value, _ := strings.Cut(setting.text, "=")
		switch key = strings.ToLower(key); {
		case strings.HasPrefix(key, "alias.") || strings.Contains(key, Hole):
			r.opaque("it defines a git alias")
		case slices.ContainsFunc([]string{"pager", "editor", "command", "fsmonitor", "external"}, func(end string) bool { return strings.HasSuffix(key, end) }):
			r.shellText(value, r.state.forget())
		}
	}
	// Another folder may hold a repository whose configuration runs programs.
	if slices.ContainsFunc(r.state.dirs, func(dir string) bool { return dir != r.tree.Root }) {
		r.part.effect("runs git in another folder, whose configuration could run programs")
	}
	for _, dir := range global.exactly("-C") {
		r.use(Stat, Reach{}, dir)
		r.state.dirs = r.state.paths(dir)
		if r.changed || slices.ContainsFunc(r.state.dirs, r.inOtherRepository) {
			r.part.effect("runs git in another repository, whose configuration could run programs")
		}
	}
	if r.tree.Exists(r.tree.Root+"/HEAD") && !r.tree.Exists(r.tree.Root+"/.git") {
		r.part.effect("runs git in a bare repository, whose configuration could run programs")
	}
	if slices.ContainsFunc(r.words, func(w word) bool { return w.glob }) {
		r.part.effect("is given a glob, which could match a file named like an option")
	}
	if len(global.operands) == 0 {
		return
	}
	sub, words := global.operands[0].text, global.operands[1:]
	if !r.gitSubcommand(sub, words) {
		r.part.effect(notReadOnly)
		r.guessLaunch()
	}
}

func (r *run) inOtherRepository(dir string) bool {
	rel, inside := r.tree.Real(dir)
	for ; inside && rel != "."; rel = path.Dir(rel) {
		if at := r.tree.Root + "/" + rel; r.tree.Exists(at+"/HEAD") || r.tree.Exists(at+"/.git") {
			return true
		}
	}
	return !inside
}

// gitSubcommand reports whether this form of the subcommand only reads.
func (r *run) gitSubcommand(sub string, words []word) bool {
	if gitReaders[sub] {
		r.gitRead(sub, words)
		return true
	}
	args := parseArguments(words, gitListValued, false)
	action := ""
	if len(args.operands) > 0 {
		action = args.operands[0].text
	}
	leads := len(words) > 0 && words[0].text == action
	switch sub {
	case "branch", "tag":
		lists := args.exactly("-l", "--list", "--contains", "--no-contains", "--merged", "--no-merged", "--points-at") != nil
		return args.only(gitListOptions) && (lists || len(args.operands) == 0) && (sub == "branch" || !args.has("-a -v"))
	case "remote":
		return args.only(gitRemoteOptions) && (len(args.operands) == 0 || action == "get-url")
	case "config":
		ordered := parseArguments(words, nil, true) // after a key, an option is taken for its value
		gets := ordered.exactly("-l", "--list", "--get", "--get-all", "--get-regexp") != nil || action == "get" || action == "list"
		return args.only(gitConfigOptions) && (gets || len(ordered.operands) == 1 && strings.Contains(action, "."))
	case "symbolic-ref":
		return args.only(newSet("--short -q --quiet")) && len(args.operands) == 1
	case "worktree", "submodule":
		return args.only(newSet("--porcelain -v --recursive")) && len(args.operands) == 1 && (action == "list" || action == "status")
	case "notes":
		return leads && (action == "list" || action == "show") && len(args.options) == 0 && !args.unsure
	case "stash":
		if leads && (action == "list" || action == "show") {
			r.gitRead("log", words[1:])
			return true
		}
	case "reflog":
		if len(args.operands) == 0 || action == "show" && leads || action == "HEAD" || isNumber(action) {
			r.gitRead("log", words)
			return true
		}
	case "checkout":
		if args.dashes >= 0 {
			r.use(Write, Reach{Deep: true, Tracked: true}, args.operands[args.dashes:]...)
		}
	case "rm", "mv", "restore":
		if args.exactly("--staged", "--cached") == nil {
			r.use(Write, Reach{Deep: true, Tracked: true}, args.operands...)
		}
	}
	return false
}

func (r *run) gitRead(sub string, words []word) {
	valued, diffs := gitValued, strings.Contains(sub, "diff") || sub == "show"
	switch {
	case sub == "grep":
		valued = gitGrepValued
	case diffs || sub == "log" || sub == "whatchanged":
		valued = gitLogValued
	}
	args := parseArguments(words, valued, false)
	if args.unsure {
		r.part.effect("has an argument that is only known at run time")
	}
	// An option that the table lacks may swallow another, so look at every word.
	for _, o := range slices.Concat(args.options, parseArguments(slices.DeleteFunc(slices.Clone(words), func(w word) bool { return !strings.HasPrefix(w.text, "--") || w.text == "--" }), nil, false).options) {
		if o.is(gitUnsafe) && o.name != "--text" && o.name != "--exclude" && o.name != "--filter" ||
			o.name == "-f" && sub == "grep" || o.name == "-X" && sub == "ls-files" || o.name == "-S" && (sub == "blame" || sub == "annotate") {
			r.part.effect("may do more than read with " + o.name)
		}
	}
	r.use(Write, Reach{}, args.exactly("--output")...)
	operands := args.operands
	if sub == "grep" && !args.has("-e -f") && len(operands) > 0 {
		operands = operands[1:]
		args.dashes = max(args.dashes-1, min(args.dashes, 0))
	}
	summary := slices.ContainsFunc(args.options, func(o option) bool { return gitSummaries[o.name] })
	content := args.has(gitPatches) && valued["-L"] || diffs && !summary || sub == "grep" || sub == "status" && args.has("-v --verbose") ||
		sub == "cat-file" && !args.has("-t -s -e")
	if !content {
		kind := Stat
		if sub == "blame" || sub == "annotate" {
			kind = Read
		}
		r.use(kind, Reach{}, operands...)
		return
	}
	r.gitContent(args, operands)
}

// gitContent records the files whose content a subcommand prints.
func (r *run) gitContent(args arguments, operands []word) {
	reach := Reach{Deep: true, Tracked: !args.has("--no-index --untracked")}
	var paths []word
	narrowed, revisions := true, false
	for _, w := range args.exactly("-L") {
		r.use(Read, Reach{}, w.with(w.text[strings.LastIndexByte(w.text, ':')+1:]))
	}
	for i, w := range operands {
		isPath := args.dashes >= 0 && i >= args.dashes
		colon := strings.LastIndexByte(w.text, ':')
		switch {
		case isPath && strings.ContainsAny(w.text, "*?[:\\"):
			narrowed = false
			r.use(Stat, Reach{}, w)
			if !strings.HasPrefix(w.text, ":") {
				r.use(Read, Reach{}, word{text: w.text, glob: true, unmatched: true})
			}
		case colon >= 0 && strings.HasPrefix(w.text[colon+1:], "./") || colon >= 0 && strings.HasPrefix(w.text[colon+1:], "../"):
			r.use(Read, reach, w.with(w.text[colon+1:]))
		case colon >= 0 && !strings.HasPrefix(w.text, "/") && !strings.HasPrefix(w.text, "../") && !strings.Contains(w.text, ":/") && !strings.Contains(w.text, "{"):
			r.use(Read, reach, w.with(r.tree.Root+"/"+w.text[colon+1:]))
		case isPath || slices.ContainsFunc(r.state.paths(w), r.tree.Exists) && args.dashes < 0 && i == len(operands)-1 && args.only(gitDiffFlags):
			paths = append(paths, w)
		default:
			revisions = true
			r.use(Read, reach, w)
			if colon >= 0 {
				r.use(Read, Reach{}, w.with(w.text[colon+1:]))
			}
		}
	}
	r.use(Read, reach, paths...)
	if !narrowed || args.has("--full-diff --follow") || len(paths) == 0 && (revisions || len(operands) == 0) {
		r.use(Read, reach, word{text: r.tree.Root})
	}
}
