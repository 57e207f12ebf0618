package catalog

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

const maxScripts = 200 // workflows in one search, and extensions likewise

// Workflow is a saved script. Whether it is a valid one is found when it is used.
type Workflow struct {
	Name   string `json:"name"` // its file's, without the ending, after its plugin's
	Path   string `json:"path"`
	Plugin string `json:"plugin,omitempty"`
	Script string `json:"script"`
}

// script reads a file, given how many of its kind there are already.
func (r *reader) script(name string, already int) (text string, ok bool) {
	if !r.take(name) {
		return "", false
	} else if already >= maxScripts {
		r.skip(name, fmt.Errorf("there are over %d scripts of its kind", maxScripts))
		return "", false
	}
	raw, err := r.contents(name)
	if err == nil {
		text, err = decodeText(raw)
	}
	if err != nil {
		r.skip(name, err)
	}
	return text, err == nil
}

// readFlat visits the files of one folder, and notes the folders in it.
func (r *reader) readFlat(start string, nested error, file func(string)) {
	r.walk(start, func(dir string, _ listing) bool {
		if dir != start && r.take(dir) {
			r.skip(dir, nested)
		}
		return dir == start
	}, file)
}

func (r *reader) readWorkflows(start string) {
	r.readFlat(start, errors.New("workflows are not looked for in subfolders"), func(name string) {
		if !hasEnding(name, ".js", ".mjs") {
			if hasEnding(name, ".ts") && r.take(name) {
				r.skip(name, errors.New("a workflow is plain JavaScript, in a .js file"))
			}
		} else if text, ok := r.script(name, len(r.found.Workflows)); ok {
			origin := r.origin(name)
			r.found.Workflows = append(r.found.Workflows, Workflow{origin.qualified(withoutEnding(path.Base(name))), origin.Path, origin.Plugin, text})
		}
	})
}

var errPiExtension = errors.New("pi's own extensions need pi and Node, and cannot be loaded; write it as one .js file with setup(wilco)")

func (r *reader) readExtensions(start string) {
	r.readFlat(start, errors.New("an extension is one .js file, not a folder"), func(name string) {
		base := path.Base(name)
		switch hidden := strings.HasPrefix(base, "_") || strings.HasPrefix(base, "."); {
		case strings.HasSuffix(base, ".d.ts"), !hasEnding(name, ".js", ".mjs", ".cjs", ".ts", ".mts"), r.taken[r.absolute(name)]:
		case hidden:
			r.skip(name, errors.New("its name starts with _ or a dot"))
		case hasEnding(name, ".ts", ".mts"):
			r.skip(name, errPiExtension)
		case !hasEnding(name, ".js"):
			r.skip(name, errors.New("an extension's name ends in .js"))
		default:
			if text, ok := r.script(name, len(r.found.Extensions)); ok {
				origin := r.origin(name)
				r.found.Extensions = append(r.found.Extensions, Extension{Origin: origin, Name: origin.qualified(withoutEnding(base)), Script: text})
			}
		}
	})
}

func (r *reader) refusePiExtensions(start string) {
	r.readFlat(start, errPiExtension, func(name string) {
		if hasEnding(name, ".js", ".mjs", ".ts", ".mts") && r.take(name) {
			r.skip(name, errPiExtension)
		}
	})
}

// ReadExtensions reads a folder of extensions, which need not exist.
func ReadExtensions(dir, label string, source Source) Found {
	s := newSearch(dir, label, source)
	s.open(s.top).readExtensions(".")
	return s.found
}
