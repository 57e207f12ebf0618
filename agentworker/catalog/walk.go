package catalog

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/folder"
)

const (
	maxEntries = 200_000 // files and folders looked at in one search
	maxDepth   = 24
	maxLinks   = 4 // on the way to one file, since links to folders of links multiply
)

// listing is the contents of a folder, in the order of their names.
type listing []fs.DirEntry

func (l listing) has(name string) bool {
	_, ok := slices.BinarySearchFunc(l, name, func(entry fs.DirEntry, name string) int { return strings.Compare(entry.Name(), name) })
	return ok
}

// skillFile gives the name of the SKILL.md in a folder, or else nothing.
func (l listing) skillFile() string {
	if i := slices.IndexFunc(l, func(entry fs.DirEntry) bool { return isSkillFile(entry.Name()) && !entry.IsDir() }); i >= 0 {
		return l[i].Name()
	}
	return ""
}

func isSkillFile(name string) bool { return strings.EqualFold(path.Base(name), "SKILL.md") }

func hasEnding(name string, endings ...string) bool {
	return slices.Contains(endings, strings.ToLower(path.Ext(name)))
}

func isMarkdown(name string) bool { return hasEnding(name, ".md", ".markdown") }

func withoutEnding(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// walker visits what is at or below a path, following links.
type walker struct {
	*reader
	enter func(dir string, contents listing) bool // says whether to go on into a folder
	file  func(name string)
	links int // that led here
}

// walk does nothing if start does not exist.
func (r *reader) walk(start string, enter func(string, listing) bool, file func(string)) {
	if r.has(start) {
		walker{reader: r, enter: enter, file: file}.visit(start, nil)
	}
}

func (w walker) visit(name string, above []fs.FileInfo) {
	if !w.wants(name) && !folder.Within(w.top, w.absolute(name)) {
		return
	}
	switch info, err := fs.Stat(w.fsys, name); {
	case err != nil:
		if w.take(name) {
			w.skip(name, unreadable(err))
		}
	case !info.IsDir():
		w.file(name)
	case !slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
		w.list(name, append(above, info))
	}
}

func (w walker) list(dir string, above []fs.FileInfo) {
	if w.entries > maxEntries {
		return // and a note has said so
	}
	contents, err := fs.ReadDir(w.fsys, dir)
	switch w.entries += len(contents); {
	case err != nil:
		w.skip(dir, unreadable(err))
	case len(above) > maxDepth:
		w.skip(dir, fmt.Errorf("it is more than %d folders deep", maxDepth))
	case w.entries > maxEntries:
		w.skip(dir, fmt.Errorf("there are over %d files to look through, so all after it are skipped too; name a narrower folder", maxEntries))
	case w.enter(dir, contents):
		for _, entry := range contents {
			if name := path.Join(dir, entry.Name()); entry.Type().IsRegular() {
				w.file(name)
			} else if entry.Name() != ".git" && entry.Name() != "node_modules" {
				w.follow(name, entry, above)
			}
		}
	}
}

func (w walker) follow(name string, entry fs.DirEntry, above []fs.FileInfo) {
	if entry.Type()&fs.ModeSymlink != 0 {
		w.links++
	}
	if w.links > maxLinks {
		w.skip(name, fmt.Errorf("it is behind more than %d links; link to it directly", maxLinks))
	} else {
		w.visit(name, above)
	}
}
