package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

const maxGlobResults = 500

type glob struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
	remark
}

func (g *glob) check() (Call, error) {
	return g, cmp.Or(checkFilePath("pattern", g.Pattern), checkGlob("pattern", g.Pattern), checkFilePath("path", cmp.Or(g.Path, ".")))
}

func (g *glob) Title() string { return searchTitle("Glob", g.Pattern, g.Path) }

func searchTitle(tool, pattern, path string) string {
	if path != "" {
		pattern += " in " + path
	}
	return tool + " " + oneLine(pattern)
}

// split gives the deepest folder that holds every match, and the pattern below it.
func (g *glob) split() (folder, pattern string) {
	folder, pattern = doublestar.SplitPattern(g.Pattern)
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(g.Path, folder)
	}
	return folder, cmp.Or(pattern, "**")
}

func (g *glob) Preview(env *Env) (Preview, error) {
	folder, _ := g.split()
	if _, err := env.resolve(folder); err != nil {
		return Preview{}, err
	}
	return previewInput(g)
}

func (g *glob) Run(ctx context.Context, env *Env) (Result, error) {
	return search(ctx, func(ctx context.Context) (string, error) { return g.run(ctx, env) })
}

func (g *glob) run(ctx context.Context, env *Env) (string, error) {
	folder, pattern := g.split()
	start, _, err := env.startAt(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Sprintf("No files match: there is no folder %s.", folder), nil
	}
	if err != nil {
		return "", err
	}
	defer start.root.Close()

	var mu sync.Mutex
	var paths []string
	below, anyDepth, depth := len(start.prefix()), strings.Contains(pattern, "**"), strings.Count(pattern, "/")
	w := walker{
		env:   env,
		enter: func(rel string) bool { return anyDepth || strings.Count(rel[below:], "/") < depth },
		visit: func(e entry) error {
			if doublestar.MatchUnvalidated(pattern, e.rel[below:]) && !env.unreadable(e.rel) {
				mu.Lock()
				defer mu.Unlock()
				paths = append(paths, e.rel)
			}
			return nil
		},
	}
	if err := w.walk(ctx, start); err != nil {
		return "", err
	}
	slices.Sort(paths)
	out := listing{limit: maxGlobResults}
	for _, path := range paths {
		if !out.add(path) {
			break
		}
	}
	text := string(out.text)
	switch {
	case out.full:
		text += fmt.Sprintf("[The first %d of %d files; narrow the pattern or path]", out.shown, len(paths))
	case len(paths) == 0 && anyDepth:
		text = "No files match. Ignored files are left out."
	case len(paths) == 0:
		text = "No files match. Ignored files are left out, and only **/ looks in every subfolder."
	}
	return withNote(text, w.note()), nil
}

const (
	maxPatternBytes = 4096
	maxAlternatives = 1024
)

// checkGlob validates a pattern. Matching tries every combination of braces,
// so their number is bounded.
func checkGlob(key, pattern string) error {
	if len(pattern) > maxPatternBytes || !doublestar.ValidatePattern(pattern) {
		return fmt.Errorf("%s is not a valid glob; close every [ and {, or escape it with a backslash", key)
	}
	combinations := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		if combinations *= 1 + strings.Count(group, ","); combinations > maxAlternatives {
			return fmt.Errorf("%s has over %d combinations of {alternatives}; split it into several calls", key, maxAlternatives)
		}
	}
	return nil
}
