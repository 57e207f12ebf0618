package mcp

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/internal/shellword"
)

// access is what a server may do with the workspace.
type access int

const (
	hidden access = iota
	reads
	writes
)

// access hides the workspace from whatever has secrets, as nothing else keeps a
// program from loading what the agent wrote.
func (s *Server) access() access {
	switch bound := s.bound(); {
	case !s.IsLocal(), len(bound.Secrets) > 0 && !bound.Workspace:
		return hidden
	case s.session.ReadOnly:
		return reads
	}
	return writes
}

// command says how to run the server. It starts unasked, so unless an admin says
// otherwise it starts outside the workspace, where npx, python -m and their like
// would find the agent's files first.
func (s *Server) command(grant *binding.Grant, dirs sandbox.Dirs) (sandbox.Dirs, sandbox.Command, error) {
	workspace, own := dirs.Workspace, grant.Home+"-work"
	c, err := grant.Furnish(sandbox.Command{})
	if err == nil {
		err = os.MkdirAll(own, 0o700)
	}
	if err != nil {
		return dirs, c, err
	}
	if s.access() != writes {
		dirs.Workspace = own
	}
	if s.access() == reads {
		c.Read = append(c.Read, workspace)
	}
	folder := grant.Home
	words := append([]string{s.Command}, s.Args...)
	if s.bound().Workspace {
		folder = workspace
	} else if words, err = s.anchor(words, workspace); err != nil {
		return dirs, c, err
	} else if s.Source == catalog.Repository && s.Root != "" {
		folder = s.Root
	}
	run, unset := grant.Exec(words[0], words[1:]...)
	var exports []string
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		word, missing := grant.Word(s.Env[name])
		if unset = append(unset, missing...); binding.IsName(name) && grant.NamesFile(s.Env[name]) {
			exports = append(exports, "export "+name+"="+word+"\n")
		} else {
			c.Env[name], _ = grant.Expand(s.Env[name])
		}
	}
	c.Script = "cd -- " + shellword.Quote(folder) + " || exit\n" + strings.Join(exports, "") + run
	return dirs, c, unsetError(grant.Key, unset)
}

var (
	scriptEndings = []string{".js", ".mjs", ".cjs", ".ts", ".mts", ".py", ".sh", ".rb", ".php", ".pl", ".jar", ".go", ".csproj"}
	// beforeCode are the words that are followed by a program, or by the folder of one.
	beforeCode = []string{
		"node", "python", "python3", "bun", "deno", "tsx", "sh", "bash", "ruby", "npx", "uvx", "run", "-y",
		"--directory", "--prefix", "--cwd", "--from", "--with-editable", "--manifest-path", "--require", "--import", "-C",
	}
)

// anchor points the words that name a path in the project at the base copy if they
// name code, and at the workspace if they name data.
func (s *Server) anchor(words []string, workspace string) ([]string, error) {
	anchored := slices.Clone(words)
	for i, word := range words {
		before, flag := "", ""
		if i > 0 {
			before = filepath.Base(words[i-1])
		}
		if name, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(word, "-") {
			before, flag, word = name, name+"=", value
		}
		isCode := i == 0 || slices.Contains(beforeCode, before) || slices.Contains(scriptEndings, filepath.Ext(word))
		rel, ok := inProject(word)
		// A bare word may be a package's name or a program's, and is a path only if the file is there.
		if bare := isCode && filepath.IsLocal(word) && (strings.Contains(word, "/") || i > 0 && filepath.Ext(word) != ""); !ok && bare {
			rel, ok = word, isIn(s.Root, word) || isIn(workspace, word)
		}
		switch {
		case !ok:
		case (isCode || s.access() == hidden && rel != ".") && isIn(s.Root, rel):
			anchored[i] = flag + filepath.Join(s.Root, rel)
		case isCode:
			return nil, fmt.Errorf("it would run %s from the workspace, which the agent can change. Put that among the files that come with the definition, or have an admin accept this with bindings: {%q: {workspace: true}} in wilco.yaml", words[i], s.bindingKey())
		case s.access() == hidden:
			return nil, fmt.Errorf("it is given secrets, and so cannot see %s in the workspace. If it loads no code from there, an admin can set bindings: {%q: {workspace: true}} in wilco.yaml", words[i], s.bindingKey())
		default:
			anchored[i] = flag + filepath.Join(workspace, rel)
		}
	}
	return anchored, nil
}

// inProject gives the path, relative to the project, that a word plainly names.
func inProject(word string) (rel string, ok bool) {
	if rest, named := strings.CutPrefix(word, "${"+binding.ProjectDir); named && (strings.HasPrefix(rest, "}") || strings.HasPrefix(rest, ":-")) {
		_, rest, _ = strings.Cut(rest, "}")
		word = "." + rest
	}
	return filepath.Clean(word), (word == "." || strings.HasPrefix(word, "./")) && filepath.IsLocal(word)
}

func isIn(folder, rel string) bool {
	_, err := os.Lstat(filepath.Join(folder, rel))
	return folder != "" && err == nil
}
