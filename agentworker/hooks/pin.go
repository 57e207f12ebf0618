package hooks

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/internal/shellword"
)

// home stands for the home folder in a path. No real path starts so.
const home = "/\x00home"

// pinner points the scripts that a command names at the copies in its origin's
// Root, which the agent cannot change.
type pinner struct {
	catalog.Origin
	workspace string
	cwd       string  // as far as the command's own cd shows it, or else empty
	lacks     *string // a script that Root should have had
}

// pin gives a command as it is to run.
func pin(command string, origin catalog.Origin, workspace string) (string, error) {
	p := pinner{Origin: origin, workspace: workspace, cwd: workspace, lacks: new("")}
	pinned, err := p.rewrite(command)
	if err != nil {
		return "", fmt.Errorf("its command is not valid shell: %w", err)
	} else if *p.lacks != "" {
		return "", fmt.Errorf("%s is not among the repository's trusted files, and the working copy is never run; commit it under .claude/hooks", *p.lacks)
	}
	return pinned, nil
}

func (p *pinner) rewrite(command string) (string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return "", err
	}
	var out strings.Builder
	var copied uint
	scripts, settled := map[*syntax.Word]bool{}, map[*syntax.Word]string{}
	var moveTo *syntax.Word
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Redirect:
			return n.Op == syntax.RdrIn
		case *syntax.CallExpr:
			if len(n.Args) > 1 && (n.Args[0].Lit() == "cd" || n.Args[0].Lit() == "pushd") {
				moveTo = n.Args[len(n.Args)-1]
			} else if script, inline := p.scriptOf(n.Args); !inline {
				scripts[script] = true
			} else {
				text := strings.ReplaceAll(p.text(script), home, "$HOME")
				if inner, err := new(*p).rewrite(text); err == nil && inner != text {
					settled[script] = shellword.Quote(inner)
				}
			}
		case *syntax.Word:
			place := p.place(p.text(n))
			if kept := p.keptCopy(place, scripts[n]); kept != "" && settled[n] == "" {
				settled[n] = shellword.Quote(kept)
			}
			if n == moveTo {
				p.cwd = place
			}
			if settled[n] != "" && n.Pos().Offset() >= copied {
				out.WriteString(command[copied:n.Pos().Offset()] + settled[n])
				copied = n.End().Offset()
				return false
			}
		}
		return true
	})
	return out.String() + command[copied:], nil
}

// scriptOf gives the word that a command runs, past any interpreters and wrappers.
// It is inline if it is shell text and not a file's name.
func (p *pinner) scriptOf(words []*syntax.Word) (script *syntax.Word, inline bool) {
	program := ""
	for i, word := range words {
		text := p.text(word)
		switch name := strings.TrimRight(path.Base(text), "0123456789."); {
		case text == "." || among(name, launchers):
			program = name
		case i == 0 && !strings.Contains(text, "/"):
			return nil, false
		case among(program, shells) && strings.HasPrefix(text, "-") && strings.HasSuffix(text, "c") && i+1 < len(words):
			return words[i+1], true
		case text == "-m", text == "-c", (text == "-e" || text == "-p") && !among(program, shells):
			return nil, false
		case i > 0 && (strings.HasPrefix(text, "-") || strings.Contains(text, "=") || text == "run" || strings.Trim(text, "0123456789.sm") == ""):
		case strings.HasPrefix(text, "@"): // a package
			return nil, false
		case strings.Contains(text, "/"), catalog.IsScriptName(text), among(program, shells):
			return word, false
		default:
			return nil, false
		}
	}
	return nil, false
}

const (
	shells    = "sh bash zsh dash source"
	launchers = shells + " exec command env timeout nice nohup xargs python node bun deno ruby perl php pwsh uv poetry npx bunx tsx ts-node"
	// installed are the folders whose programs no commit holds.
	installed = "node_modules .venv venv vendor"
)

func among(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// text gives a word's value, or nothing if only running the command would tell.
func (p *pinner) text(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	text, ok := p.join(word.Parts)
	if first, bare := word.Parts[0].(*syntax.Lit); bare && strings.HasPrefix(first.Value, "~/") {
		text = home + text[1:]
	}
	if !ok {
		return ""
	}
	return text
}

func (p *pinner) join(parts []syntax.WordPart) (text string, ok bool) {
	for _, part := range parts {
		var piece string
		switch part := part.(type) {
		case *syntax.Lit:
			if piece = strings.ReplaceAll(part.Value, `\ `, " "); strings.ContainsAny(piece, `\*?`) {
				return "", false
			}
		case *syntax.SglQuoted:
			text += part.Value
			continue
		case *syntax.DblQuoted:
			piece, _ = p.join(part.Parts)
		case *syntax.ParamExp:
			if part.Param != nil && part.Repl == nil && part.Slice == nil && !part.Length {
				piece = map[string]string{binding.ProjectDir: p.workspace, "PWD": p.cwd, "HOME": home, "CLAUDE_CONFIG_DIR": home + "/.claude"}[part.Param.Value]
			}
		case *syntax.CmdSubst:
			var printed strings.Builder
			_ = syntax.NewPrinter().Print(&printed, part) // a Builder never fails
			if strings.HasPrefix(printed.String(), "$(git rev-parse --show-toplevel") {
				piece = p.workspace
			} else if printed.String() == "$(pwd)" {
				piece = p.cwd
			}
		}
		if text += piece; piece == "" {
			return "", false
		}
	}
	return text, true
}

// place makes a path absolute, or gives nothing if it cannot.
func (p *pinner) place(text string) string {
	switch {
	case path.IsAbs(text):
		return path.Clean(text)
	case text == "" || p.cwd == "":
		return ""
	}
	return path.Join(p.cwd, text)
}

// keptCopy gives the file in Root that stands for a path, or nothing. A repository's
// script that has none is noted: the agent may have written the one in the workspace.
func (p *pinner) keptCopy(place string, isScript bool) string {
	rel, inWorkspace := strings.CutPrefix(place, p.workspace+"/")
	if !inWorkspace {
		rel = strings.TrimPrefix(place, home+"/")
	}
	folders := strings.Split(rel, "/")
	mustBeKept := isScript && inWorkspace && p.Source == catalog.Repository && !slices.ContainsFunc(folders, func(dir string) bool { return among(dir, installed) })
	if !mustBeKept && (folders[0] != ".claude" || !isScript && !catalog.IsScriptName(rel) && !strings.HasPrefix(rel+"/", ".claude/hooks/")) {
		return ""
	}
	// Root holds .claude, or is that folder under any name, or is a folder inside it.
	for i := range len(folders) + 1 {
		above := path.Join(folders[:i]...)
		if i == 0 || strings.HasSuffix(p.Root, "/"+above) || p.Source != catalog.Repository && (above == ".claude" || above == ".claude/hooks" && i < len(folders)) {
			if kept := filepath.Join(p.Root, path.Join(folders[i:]...)); p.Root != "" && exists(kept) {
				return kept
			}
		}
	}
	if mustBeKept {
		*p.lacks = rel
	}
	return ""
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
