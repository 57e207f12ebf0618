package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/wilco/wilco/internal/folder"
)

const (
	maxFileBytes  = 1 << 20
	maxTotalBytes = 256 << 20 // in one search
	maxRemarks    = 10        // about one file
)

// search is what the readers of one folder, and of the plugins that it leads to, share.
type search struct {
	top, label string // the absolute path that was asked for, and what to call it
	source     Source
	// survey says that everything at or below top is wanted, wherever it lies, and nothing else.
	survey bool

	found   Found
	taken   map[string]bool // files, by absolute path
	skills  map[string]bool // by name and real folder
	home    func() string   // the real path of the user's
	entries int
	bytes   atomic.Int64
}

func newSearch(name, label string, source Source) *search {
	if absolute, err := filepath.Abs(name); err == nil {
		name = absolute
	}
	return &search{top: name, label: label, source: source, taken: map[string]bool{}, skills: map[string]bool{}, home: sync.OnceValue(realHome)}
}

// reader reads one folder. Its methods take slash-separated names below that folder.
type reader struct {
	*search
	fsys   fs.FS
	dir    string // absolute, as it was named
	real   string // dir without links; empty if the files are not on this machine
	root   string // for Origin.Root
	plugin Plugin // zero outside one
	pages  []page // still to be parsed
}

// open gives a reader that follows links wherever they lead.
func (s *search) open(dir string) *reader {
	resolved, _ := filepath.EvalSymlinks(dir) // reading will say what is wrong
	return &reader{search: s, fsys: os.DirFS(dir), dir: dir, real: resolved}
}

// confined calls read with a reader whose links cannot lead out of dir.
func (s *search) confined(dir string, read func(*reader)) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return unreadable(err)
	}
	defer root.Close()
	r := s.open(dir)
	r.fsys = root.FS()
	read(r)
	r.parsePages()
	return nil
}

func (r *reader) absolute(name string) string { return filepath.Join(r.dir, name) }

// below gives what is left of an absolute path that is dir or lies in it.
func below(dir, name string) (rest string, ok bool) {
	return strings.CutPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}

// shown names a file for people.
func (s *search) shown(absolute string) string {
	if rest, ok := below(s.top, absolute); !ok {
		return absolute
	} else if rest != "" {
		return path.Join(s.label, rest)
	}
	return s.label
}

func (r *reader) wants(name string) bool { return !r.survey || folder.Within(r.absolute(name), r.top) }

// take reports whether a file is wanted and has not been read already.
func (r *reader) take(name string) bool {
	absolute := r.absolute(name)
	fresh := !r.taken[absolute] && r.wants(name)
	r.taken[absolute] = true
	return fresh
}

func (r *reader) origin(name string) Origin {
	return Origin{Path: r.shown(r.absolute(name)), Source: r.source, Plugin: r.plugin.Name, Root: r.root}
}

// Qualified puts a plugin's name, if there is one, before that of something in it.
func Qualified(plugin, name string) string {
	if plugin == "" {
		return name
	}
	return plugin + ":" + name
}

func (o Origin) qualified(name string) string { return Qualified(o.Plugin, name) }

func (r *reader) skip(name string, why error) {
	if r.wants(name) {
		r.found.Notes = append(r.found.Notes, Note{r.shown(r.absolute(name)), why.Error(), true})
	}
}

// remark notes what in a file is not used.
func (r *reader) remark(name string, remarks ...string) {
	if more := len(remarks) - maxRemarks; more > 0 {
		remarks = append(remarks[:maxRemarks:maxRemarks], fmt.Sprintf("and %d more", more))
	}
	if len(remarks) > 0 && r.wants(name) {
		r.found.Notes = append(r.found.Notes, Note{Path: r.shown(r.absolute(name)), Text: strings.Join(remarks, "; ")})
	}
}

// has is true of a broken link too, so that reading it gives a note.
func (r *reader) has(name string) bool {
	_, err := fs.Lstat(r.fsys, name)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

func unreadable(err error) error {
	if located, ok := errors.AsType[*fs.PathError](err); ok {
		err = located.Err
	}
	if strings.Contains(err.Error(), "escapes from parent") { // package os exports no such error
		return errors.New("it is behind a link that is absolute or leads out of its plugin or repository; put the file itself there")
	}
	return fmt.Errorf("it cannot be read (%w)", err)
}

// contents may be called from many goroutines.
func (r *reader) contents(name string) ([]byte, error) {
	switch info, err := fs.Stat(r.fsys, name); {
	case err != nil:
		return nil, unreadable(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("it is over %d MiB", maxFileBytes>>20)
	case r.bytes.Add(info.Size()) > maxTotalBytes:
		return nil, fmt.Errorf("there are over %d MiB of files to read; name a narrower folder", maxTotalBytes>>20)
	}
	raw, err := fs.ReadFile(r.fsys, name)
	if err != nil {
		return nil, unreadable(err)
	}
	return raw, nil
}
