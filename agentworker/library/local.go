package library

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/wilco/wilco/agentworker/catalog"
)

// Local is the part of a channel's catalog that each worker has on its own machine.
type Local struct {
	// AtStart is all of it as it was first read. A session asks a Shelf instead.
	AtStart *catalog.Set

	bundled *catalog.Set
	folders []*Folder
}

// NewLocal starts from what comes with Wilco.
func NewLocal(bundled *catalog.Set) *Local { return &Local{AtStart: bundled, bundled: bundled} }

// With lays a folder over the others of its source.
func (l *Local) With(f *Folder) *Local {
	return &Local{l.AtStart.With(f.noted()), l.bundled, append(slices.Clip(l.folders), f)}
}

// Folder is one that is read again at each reload.
type Folder struct {
	// Found is what it held when it was last there. Once a Shelf has the folder, only that may use it.
	Found catalog.Found

	dir        string
	source     catalog.Source
	seen       bool           // whether it has ever been there
	problem    []catalog.Note // why Found is out of date
	generation int64
}

// CatalogFolder reads one that catalog: lists.
func CatalogFolder(dir string) *Folder { return (&Folder{dir: dir, source: catalog.Folder}).read() }

// ExtensionsFolder reads the operator's own, which need not exist.
func ExtensionsFolder(dir string) *Folder {
	return (&Folder{dir: dir, source: catalog.Operator}).read()
}

// Refused stands for a folder of the operator's that is never read, and says why.
func Refused(dir, why string) *Folder {
	return &Folder{source: catalog.Operator, Found: catalog.Found{Notes: []catalog.Note{{Path: filepath.Base(dir), Text: why, Skipped: true}}}}
}

func (f *Folder) read() *Folder {
	if f.dir == "" {
		return f
	}
	label := filepath.Base(f.dir)
	_, err := os.ReadDir(f.dir)
	switch f.problem = nil; {
	case err == nil && f.source == catalog.Operator:
		f.Found, f.seen = catalog.ReadExtensions(f.dir, label, f.source), true
	case err == nil:
		f.Found, f.seen = catalog.ReadPath(f.dir, label), true
	case f.seen: // a mount that has gone must not take guards with it
		text := fmt.Sprintf("it cannot be read now (%v), so what it last held stays in use; put it back, empty if need be, and reload", errors.Unwrap(err))
		f.problem = []catalog.Note{{Path: label, Text: text}}
	case !errors.Is(err, fs.ErrNotExist):
		f.problem = []catalog.Note{{Path: label, Text: fmt.Sprintf("it cannot be read (%v)", errors.Unwrap(err)), Skipped: true}}
	}
	return f
}

func (f *Folder) noted() catalog.Found {
	found := f.Found
	found.Notes = slices.Concat(f.problem, found.Notes)
	return found
}

// lay puts the folders of one source over a set, as of a reload, and says which could not be read.
func (l *Local) lay(set *catalog.Set, source catalog.Source, generation int64) (_ *catalog.Set, problems []catalog.Note) {
	for _, f := range l.folders {
		if f.source != source {
			continue
		}
		if f.generation != generation {
			f.read().generation = generation
		}
		set, problems = set.With(f.noted()), append(problems, f.problem...)
	}
	return set, problems
}
