package gate

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// savedOutput starts the path of a session's own saved tool output.
const savedOutput = "output://"

// filePath gives the path that a file tool works on.
func (j *judgement) filePath(call Call) string {
	switch call.Tool {
	case "Grep", "LS":
		in, _ := decode[struct{ Path string }](j, call)
		return cmp.Or(in.Path, ".")
	case "Glob":
		in, _ := decode[struct{ Path, Pattern string }](j, call)
		if slices.Contains(strings.FieldsFunc(in.Pattern, func(r rune) bool { return strings.ContainsRune("/{,}", r) }), "..") {
			note(&j.denied, "A pattern cannot climb with \"..\"; give the folder as the path")
		}
		fixed := in.Pattern
		if i := strings.IndexAny(fixed, "*?[{"); i >= 0 {
			fixed, _ = path.Split(fixed[:i])
		}
		if path.IsAbs(fixed) || strings.HasPrefix(fixed, "~/") {
			return fixed
		}
		return strings.TrimSuffix(cmp.Or(in.Path, ".")+"/"+fixed, "/")
	case "NotebookEdit", "NotebookRead":
		in, _ := decode[struct {
			Path string `json:"notebook_path"`
		}](j, call)
		return in.Path
	}
	in, _ := decode[struct {
		Path string `json:"file_path"`
	}](j, call)
	if call.Tool == "LSP" && in.Path == "" {
		in, _ := decode[struct{ FilePath string }](j, call)
		return cmp.Or(in.FilePath, ".")
	}
	return in.Path
}

// fileNames gives every name in the workspace that a file tool's path goes by,
// whether the tool cleans it before following links or after.
func (j *judgement) fileNames(name string) ([]string, bool) {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return nil, false
	}
	if !path.IsAbs(name) {
		name = j.tree.Root + "/" + name
	}
	names, ok := j.tree.Resolve(name)
	if ok && strings.Contains(name, "..") {
		var more []string
		more, ok = j.tree.Resolve(path.Clean(name))
		names = slices.Compact(append(names, more...))
	}
	return names, ok
}

// filePaths is filePath for a call that may name several files.
func (j *judgement) filePaths(call Call) []string {
	name := j.filePath(call)
	if call.Tool == "lsp_diagnostics" {
		if in, _ := decode[struct{ Files []string }](j, call); len(in.Files) > 0 {
			return in.Files
		}
		return []string{"."}
	} else if call.Tool != "debug_print" {
		return []string{name}
	}
	in, _ := decode[struct{ Files []string }](j, call)
	if name != "" || in.Files == nil {
		return append(in.Files, name)
	}
	return in.Files
}

func (j *judgement) file(call Call, name string, allow *rule) {
	if strings.HasPrefix(name, savedOutput) && (call.Tool == "Read" || call.Tool == "Grep") {
		j.allowed = "It reads this session's saved output"
		return
	}
	names, inside := j.fileNames(name)
	switch {
	case name == "" || strings.ContainsRune(name, 0):
		note(&j.denied, "%s needs the path of a file in the workspace", call.Tool)
	case !inside:
		note(&j.denied, "%s leads outside the workspace, which file tools never leave", show(name))
	case classes[call.Tool] == reads:
		j.restrictRead(names)
	default:
		j.restrictWrite(names)
		j.edit(names, allow)
	}
}

func (j *judgement) matchesAny(names []string) func(*rule) bool {
	return func(r *rule) bool {
		return slices.ContainsFunc(names, func(name string) bool { return r.path.match(j.tree.Root, name) })
	}
}

func (j *judgement) restrictRead(names []string) {
	if len(j.deny.reads)+len(j.ask.reads) > 0 {
		j.restrict(j.deny.reads, j.ask.reads, "reading "+show(names[0]), j.matchesAny(names))
	}
}

func (j *judgement) restrictWrite(names []string) {
	what, match := "changing "+show(names[0]), j.matchesAny(names)
	j.restrict(j.deny.edits, j.ask.edits, what, match)
	j.restrict(j.deny.reads, nil, what, match)
	if i := slices.IndexFunc(names, protected); i >= 0 {
		note(&j.asked, "Other programs run or obey %s, so changing it always needs approval", show(names[i]))
	}
}

// edit settles a write inside the workspace. A link and its target must both be allowed.
func (j *judgement) edit(names []string, allow *rule) {
	for _, name := range names {
		j.effect("it changes "+show(name), nil, cmp.Or(allow, first(j.allow.edits, j.matchesAny([]string{name}))), CodeOnly)
	}
}
