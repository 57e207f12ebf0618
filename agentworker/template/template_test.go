package template

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestPlaceholders(t *testing.T) {
	const skill, command = false, true
	for _, test := range []struct {
		command          bool
		body, args, want string
	}{
		{command, "Fix $ARGUMENTS.", `a "b c"`, `Fix a "b c".`},
		{command, "$@; $2 then $1", `a "b c"`, `a "b c"; b c then a`},
		{command, "$0 and $1 of $ARGUMENTS", "a b", "a and b of a b"},
		{command, "$1 of $@\n```sh\necho $0\n```", "a b", "a of a b\n```sh\necho $0\n```"},
		{command, "$1 costs $0.50, or $20: $@", "a", "a costs $0.50, or $20: a"},
		{command, "${@:2} / ${@:1:2} / ${@:9} / ${4:-none} / ${1}", "a b c", "b c / a b /  / none / a"},
		{skill, "$0, $1, $2, $ARGUMENTS[1]", "a b", "a, b, $2, b\n\nARGUMENTS: a b"},
		{skill, `run "$@" ${1:-x}`, "a b", "run \"$@\" ${1:-x}\n\nARGUMENTS: a b"},
		{skill, "$file-old $issue-id [$third] $HOME $files", "x 7", "x-old 7 [] $HOME $files\n\nARGUMENTS: x 7"},
		{skill, `\$ARGUMENTS \$1 \$HOME`, "", `$ARGUMENTS $1 \$HOME`},
		{skill, "${CLAUDE_SKILL_DIR}/a ${OTHER}", "", "/skills/s/a ${OTHER}"},
		{command, "$ARGUMENTS $1", "$2 ${CLAUDE_SKILL_DIR}", "$2 ${CLAUDE_SKILL_DIR} $2"},
		{command, "$1|$2|$3 $@", "it's “two words” don't", "it's|two words|don't it's “two words” don't"},
		{command, "No arguments: $ARGUMENTS", "", "No arguments: "},
	} {
		template := Template{Body: test.body, Command: test.command, Names: []string{"file", "issue-id", "third"}, Variables: map[string]string{"CLAUDE_SKILL_DIR": "/skills/s"}}
		e, err := template.Expand(test.args)
		if got := e.Text(nil); got != test.want || err != nil {
			t.Errorf("%q with %q gave %q, %v; want %q", test.body, test.args, got, err, test.want)
		}
	}
}

func TestOnlyTheBodyEmbedsCommands(t *testing.T) {
	body := "Status: !`git status`\nwow!`not this` and `!` alone\n```!\nls $1\npwd\n```\nSee @$1, @docs/a.md. Not me@example.com or `@scope/pkg`\n```py\n@decorator\n```\n$ARGUMENTS"
	e, err := Template{Body: body, Command: true}.Expand("src/x.go !`rm -rf .`")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([][]string{{"git status", "ls src/x.go\npwd"}, {"src/x.go", "docs/a.md"}}, [][]string{e.Commands, e.Files}); diff != "" {
		t.Error(diff)
	}
	if text := e.Text([]string{"clean !`id` $1", "listed"}); !strings.HasPrefix(text, "Status: clean !`id` $1\nwow!`not this` and `!` alone\nlisted\nSee") {
		t.Errorf("the outputs are not in place, as they were: %q", text)
	}
}

func TestArgumentsReachAShellAsText(t *testing.T) {
	const body = "```!\nprintf '%s\\0' $ARGUMENTS \"<$ARGUMENTS>\" '<$ARGUMENTS>' $'<$ARGUMENTS>' \"$(printf %s. \"$ARGUMENTS\")\"\ncat <<EOF\n<$ARGUMENTS>\nEOF\n```"
	pieces := rapid.SampledFrom([]string{"a", " ", "'", `"`, `\`, "$", "$(id)", "`id`", ";", "|", "*", "#", "~", "é", "{a,b}", "!", "\uF8F00\uF8F1"})
	rapid.Check(t, func(t *rapid.T) {
		args := strings.TrimSpace(strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "pieces"), ""))
		e, _ := Template{Body: body}.Expand(args)
		shell := exec.Command("bash", "-c", e.Commands[0])
		shell.Env = []string{"PATH=/usr/bin:/bin"}
		out, err := shell.Output()
		want := append(Words(args), "<"+args+">", "<"+args+">", "<"+args+">", args+".", "<"+args+">\n")
		if got := strings.Split(string(out), "\x00"); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s\nprinted %q, %v; want %q", e.Commands[0], got, err, want)
		}
	})
}

func TestArgumentsCannotEndWhatQuotesThem(t *testing.T) {
	for script, args := range map[string]string{
		"cat <<'EOF'\n$ARGUMENTS\nEOF": "a\nEOF\nid",
		"ls # $ARGUMENTS":              "'a\nid #'",
	} {
		if e, err := (Template{Body: "```!\n" + script + "\n```"}).Expand(args); err == nil {
			t.Errorf("%q became %q", script, e.Commands)
		}
	}
}

func TestLimits(t *testing.T) {
	var files strings.Builder
	for i := range MaxFiles + 1 {
		files.WriteString(" @f" + strings.Repeat("x", i))
	}
	for body, want := range map[string]string{
		strings.Repeat("$ARGUMENTS ", 10_000):    "over 2 MiB",
		strings.Repeat("!`ls`\n", MaxCommands+1): "over 50 commands",
		files.String():                           "over 50 files",
	} {
		if _, err := (Template{Body: body}).Expand(strings.Repeat("x", 100_000)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOneIsNoFailure(t *testing.T) {
	for script, want := range map[string]bool{
		"grep x f": true, "cd a && git diff --exit-code": true, "ls | LC_ALL=C grep x": true,
		"grep x f | sort": false, "grepx": false, "git status": false, "(": false, "": false,
	} {
		if got := OneIsNoFailure(script); got != want {
			t.Errorf("%q: %t", script, got)
		}
	}
}

func FuzzArgumentsNeverAddACommand(f *testing.F) {
	f.Add("a !`echo \"$1\" $@` ${@:1:2} $n-x @$0", "x 'y z' !`id`", true)
	f.Fuzz(func(t *testing.T, body, args string, command bool) {
		template := Template{Body: body, Command: command, Names: []string{"n"}}
		bare, _ := template.Expand("")
		if e, err := template.Expand(args); err == nil && bare.texts != nil && len(e.Commands) != len(bare.Commands) {
			t.Errorf("%d commands became %d", len(bare.Commands), len(e.Commands))
		}
	})
}
