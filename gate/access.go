package gate

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/gate/shell"
	"github.com/wilco/wilco/gate/tree"
)

// maxWalks bounds the searches of the workspace that one command can cause.
const maxWalks = 64

// pathRules gives the deny and ask rules that govern a kind of use.
func (j *judgement) pathRules(kind shell.Kind) (deny, ask []*rule) {
	switch kind {
	case shell.Stat:
		return nil, nil
	case shell.List, shell.Read:
		return j.deny.reads, j.ask.reads
	}
	return j.deny.edits, j.ask.edits
}

// access applies the file rules to a command's use of a file. If the use may
// lie outside the workspace, it says so.
func (j *judgement) access(a shell.Access) (outside string) {
	deny, ask := j.pathRules(a.Kind)
	if strings.Contains(a.Path, shell.Hole) {
		if a.Kind != shell.List {
			j.suspect(deny, ask, "the file "+show(a.Word)+" is only known at run time", always)
		}
		if a.Kind == shell.Remove && a.Deep && strings.Trim(a.Path, shell.Hole+"/*") == "" && strings.Contains(a.Path, "/") {
			note(&j.asked, "Removing %s would remove everything if a variable were empty", show(a.Word))
		}
		return "uses " + show(a.Word) + ", which cannot be shown to be inside the workspace"
	}
	names, inside := j.tree.Resolve(a.Path)
	if !inside {
		names = append(names, path.Clean(a.Path))
		if rel, ok := j.tree.Rel(a.Path); ok {
			names = append(names, rel)
		}
		outside = "uses " + show(a.Word) + ", which is outside the workspace"
	}
	switch a.Kind {
	case shell.Stat:
	case shell.List:
		j.restrict(deny, ask, "listing "+show(a.Word), func(r *rule) bool { return j.hidesNames(r, names[len(names)-1]) })
	case shell.Read:
		j.restrictRead(names)
	default:
		j.restrictWrite(names)
	}
	if a.Kind == shell.Remove && j.vital(a.Path) {
		note(&j.asked, "Removing %s always needs approval", show(a.Word))
	}
	if a.Unmatched && a.Kind != shell.List {
		j.suspect(deny, ask, show(a.Word)+" could match a file that it covers", func(r *rule) bool { return r.path.couldMatch(j.tree.Root, names[0]) })
	}
	if !a.Deep {
		return outside
	}
	if inside {
		return j.below(a, names[len(names)-1])
	}
	if strings.HasPrefix(j.tree.Root, strings.TrimSuffix(path.Clean(a.Path), "/")+"/") {
		j.below(a, ".")
	}
	return outside
}

// hidesNames reports whether a rule covers a folder as a whole. The mere name
// of a file such as .env is no secret; the names inside secrets/** are.
func (j *judgement) hidesNames(r *rule, dir string) bool {
	if !r.path.match(j.tree.Root, dir+"/\x01") {
		return false
	}
	if strings.HasSuffix(r.path.glob, "*") && strings.HasSuffix(strings.TrimRight(r.path.glob, "*"), "/") {
		return true
	}
	if j.tree.FS == nil {
		return false
	}
	info, err := fs.Stat(j.tree.FS, dir)
	return err == nil && info.IsDir()
}

// vital reports whether a path is the root, a child of it, home, or the
// workspace or a folder above it.
func (j *judgement) vital(name string) bool {
	rel, _ := j.tree.Real(name)
	name = path.Clean(name)
	return path.Dir(name) == "/" || name == shell.Home+"/*" || strings.HasPrefix(j.tree.Root+"/", name+"/") || rel == "."
}

// below looks through the folder that a recursive command is given, for files
// that a rule covers and for links that lead outside.
func (j *judgement) below(a shell.Access, dir string) (outside string) {
	deny, ask := j.pathRules(a.Kind)
	if a.Kind > shell.Read {
		deny = slices.Concat(deny, j.deny.reads)
	}
	if len(deny)+len(ask) == 0 && !a.Follow {
		return ""
	}
	var tracked func(string) bool
	pending, seen := []string{dir}, map[string]bool{dir: true}
	check := func(name string) {
		match := func(r *rule) bool {
			if a.Kind == shell.List {
				return j.hidesNames(r, path.Dir(name))
			}
			if !r.path.match(j.tree.Root, name) {
				return false
			}
			if a.Tracked && tracked == nil {
				tracked = j.tree.Tracked()
			}
			return !a.Tracked || tracked(name)
		}
		if first(deny, match) != nil || first(ask, match) != nil {
			j.suspect(deny, ask, "the command reaches files below "+show(dir)+" that it covers; name narrower paths, or use Grep or Glob", match)
		}
	}
	visit := func(name string, entry fs.DirEntry) error {
		base := entry.Name()
		if a.Split && strings.ContainsAny(name, shell.Separators) && (len(a.Include) == 0 || matchesName(a.Include, base, true)) {
			outside = "would split the name " + show(name) + " into others"
		}
		switch {
		case entry.IsDir() && (base == ".git" || matchesName(a.ExcludeDir, base, false)):
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0 && a.Follow:
			target, inside := j.tree.Real(j.tree.Root + "/" + name)
			if !inside {
				outside = "follows the link " + show(name) + " out of the workspace"
			} else if !seen[target] {
				seen[target] = true
				check(target)
				if info, err := fs.Stat(j.tree.FS, target); err == nil && info.IsDir() {
					pending = append(pending, target)
				}
			}
		case entry.IsDir(), matchesName(a.Exclude, base, false), len(a.Include) > 0 && !matchesName(a.Include, base, true):
		default:
			check(name)
		}
		return nil
	}
	for ; len(pending) > 0; pending = pending[1:] {
		if j.tree.FS == nil {
			break
		}
		if info, err := fs.Stat(j.tree.FS, pending[0]); err == nil && !info.IsDir() || tree.Absent(err) {
			continue
		}
		if j.walks++; j.walks > maxWalks || !j.tree.Walk(pending[0], visit) {
			j.suspect(deny, ask, show(dir)+" is too large to check", always)
			if a.Follow {
				return "follows links in a folder that is too large to check"
			}
			break
		}
	}
	return outside
}

// matchesName tests a base name against a command's own filters. A filter that
// is more than a plain glob gives the answer unsure.
func matchesName(patterns []string, name string, unsure bool) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if strings.ContainsAny(pattern, "/[{\\"+shell.Hole) {
			return unsure
		}
		matched, _ := path.Match(pattern, name) // it cannot be malformed without [ or \
		return matched
	})
}

// redirect judges a file that the shell opens, which no Bash rule covers.
func (j *judgement) redirect(a shell.Access) {
	outside := j.access(a)
	j.strays = j.strays || outside != ""
	names, inside := j.tree.Resolve(a.Path)
	switch {
	case a.Kind == shell.Read && outside == "":
	case a.Kind == shell.Read:
		j.effect("a redirect "+outside, nil, nil, Auto)
	case outside == "" && inside && !a.Glob:
		j.edit(names, nil)
	default:
		why := "a redirect writes to " + show(a.Word) + ", which cannot be shown to be inside the workspace"
		j.effect(why, nil, nil, Auto)
		// The sandbox's temporary folder is private, and the sandbox confines a path that varies.
		temporary := strings.HasPrefix(a.Path, "/tmp/") && !strings.Contains(a.Path, "..") && !strings.HasPrefix(a.Path, j.tree.Root+"/")
		if a.Glob || !temporary && !strings.Contains(a.Path, shell.Hole) {
			note(&j.asked, "A%s", why[1:])
		}
	}
}
