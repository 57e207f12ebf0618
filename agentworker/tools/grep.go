package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/gitignore"
)

const (
	defaultGrepLines = 250
	maxContextLines  = 200
	maxMatchBytes    = 500    // of one result line
	maxLineMatches   = 10_000 // that -o lists from one line

	modeContent = "content"
	modeFiles   = "files_with_matches"
	modeCount   = "count"
)

// fileTypes holds the languages whose files have other extensions than their
// name. Any other type is taken as an extension.
var fileTypes = map[string]string{
	"c": "c,h", "cpp": "cpp,cc,cxx,hpp,hh,hxx,h", "csharp": "cs", "css": "css,scss", "elixir": "ex,exs", "golang": "go",
	"haskell": "hs", "html": "html,htm", "javascript": "js,jsx,mjs,cjs", "js": "js,jsx,mjs,cjs", "kotlin": "kt,kts",
	"markdown": "md,mdx,markdown", "md": "md,mdx,markdown", "perl": "pl,pm", "protobuf": "proto", "py": "py,pyi",
	"python": "py,pyi", "ruby": "rb", "rust": "rs", "sh": "sh,bash,zsh", "shell": "sh,bash,zsh", "terraform": "tf,tfvars",
	"tf": "tf,tfvars", "ts": "ts,tsx,mts,cts", "typescript": "ts,tsx,mts,cts", "yaml": "yaml,yml", "yml": "yaml,yml",
}

type grep struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path,omitempty"`
	Glob       string `json:"glob,omitempty"`
	Type       string `json:"type,omitempty"`
	Mode       string `json:"output_mode,omitempty"`
	IgnoreCase bool   `json:"-i,omitempty"`
	Numbers    *bool  `json:"-n,omitempty"`
	OnlyMatch  bool   `json:"-o,omitempty"`
	After      int    `json:"-A,omitempty"`
	Before     int    `json:"-B,omitempty"`
	Around     int    `json:"-C,omitempty"`
	Context    int    `json:"context,omitempty"`
	HeadLimit  *int   `json:"head_limit,omitempty"` // 0 means as many as fit
	Offset     int    `json:"offset,omitempty"`
	Multiline  bool   `json:"multiline,omitempty"`
	remark

	matcher *matcher
}

func (g *grep) check() (Call, error) {
	switch {
	case g.Pattern == "" || len(g.Pattern) > maxPatternBytes:
		return nil, fmt.Errorf("pattern is required, of at most %d bytes", maxPatternBytes)
	case !slices.Contains([]string{"", modeContent, modeFiles, modeCount}, g.Mode):
		return nil, errors.New("output_mode must be content, files_with_matches or count")
	case min(g.After, g.Before, g.Around, g.Context) < 0 || max(g.After, g.Before, g.Around, g.Context) > maxContextLines:
		return nil, fmt.Errorf("-A, -B and -C must be from 0 to %d; Read shows more", maxContextLines)
	case g.Offset < 0 || g.HeadLimit != nil && *g.HeadLimit < 0:
		return nil, errors.New("head_limit and offset cannot be negative")
	case strings.ContainsAny(g.Type, gitignore.Specials+"/., "):
		return nil, errors.New("type must be one language or extension, such as go; use glob for anything else")
	}
	var err error
	if g.matcher, err = newMatcher(g.Pattern, g.IgnoreCase, g.Multiline); err != nil {
		return nil, fmt.Errorf("pattern: %w (the syntax is RE2: escape punctuation with a backslash; no lookaround or backreferences)", err)
	}
	return g, cmp.Or(checkPath("path", cmp.Or(g.Path, ".")), checkGlob("glob", g.Glob))
}

func (g *grep) Title() string { return searchTitle("Grep", g.Pattern, g.Path) }

func (g *grep) Preview(env *Env) (Preview, error) {
	if !isOutput(g.Path) {
		start, _, err := env.startAt(g.Path)
		if err != nil {
			return Preview{}, err
		}
		start.root.Close()
	}
	return previewInput(g)
}

func (g *grep) Run(ctx context.Context, env *Env) (Result, error) {
	return search(ctx, func(ctx context.Context) (string, error) {
		out := &listing{offset: g.Offset, limit: defaultGrepLines}
		if g.HeadLimit != nil {
			out.limit = cmp.Or(*g.HeadLimit, maxResultBytes)
		}
		note, err := g.run(ctx, env, out)
		text := string(out.text)
		switch {
		case err != nil:
		case out.full:
			text += fmt.Sprintf("[More follows; narrow the search, or continue with offset %d]", g.Offset+out.shown)
		case out.seen == 0:
			text = "No matches."
		case out.shown == 0:
			text = fmt.Sprintf("Offset %d is past the end of the results (%s).", g.Offset, plural(out.seen, "line"))
		}
		return withNote(text, note), err
	})
}

func (g *grep) run(ctx context.Context, env *Env, out *listing) (note string, err error) {
	if isOutput(g.Path) {
		return "", g.searchOne(ctx, env, g.Path, out)
	}
	start, isDir, err := env.startAt(g.Path)
	if err != nil {
		return "", err
	}
	defer start.root.Close()
	if !isDir {
		return "", g.searchOne(ctx, env, start.rel, out)
	}

	// Finding the files first, and reading again only those that are shown,
	// keeps the order fixed and the memory small.
	mode := cmp.Or(g.Mode, modeFiles)
	if g.Mode == "" && (g.OnlyMatch || g.After+g.Before+g.Around+g.Context > 0) {
		mode = modeContent
	}
	var mu sync.Mutex
	counts := map[string]int{}
	wanted := g.filter(start.prefix())
	w := walker{env: env, enter: func(rel string) bool { return wanted(rel, true) }, visit: func(e entry) error {
		if !e.kind.IsRegular() || !wanted(e.rel, false) || env.unreadable(e.rel) {
			return nil
		}
		fd, err := e.open(0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		count, err := g.count(ctx, descriptor(fd), mode, false)
		// Few files match, so only those pay for redaction. Counting them again
		// keeps a pattern from testing guesses at a secret.
		if count > 0 && env.Redact != nil {
			if _, err := unix.Seek(fd, 0, io.SeekStart); err != nil {
				return err
			}
			count, err = g.count(ctx, env.Redact.Reader(descriptor(fd)), mode, false)
		}
		if count > 0 {
			mu.Lock()
			defer mu.Unlock()
			counts[e.rel] = count
		}
		if errors.Is(err, errBinary) {
			return nil
		}
		return err
	}}
	if err := w.walk(ctx, start); err != nil {
		return "", err
	}
	for _, rel := range slices.Sorted(maps.Keys(counts)) {
		if mode != modeContent {
			out.add(summaryLine(mode, rel, counts[rel]))
		} else if f, err := env.openRedacted(place{start.root, rel}); err != nil {
			w.skip(rel, err)
		} else if err := errors.Join(g.show(ctx, f, rel, false, out), f.Close()); err != nil {
			w.skip(rel, err)
		}
		if out.full {
			break
		}
	}
	return w.note(), nil
}

// filter applies glob and type. A glob may be written from the workspace root
// or from the folder being searched.
func (g *grep) filter(prefix string) func(rel string, isDir bool) bool {
	var globs, types gitignore.Rules
	if pattern := strings.TrimPrefix(g.Glob, "./"); pattern != "" {
		globs = gitignore.Rules{gitignore.NewRule("", pattern), gitignore.NewRule(prefix, pattern)}
	}
	if g.Type != "" {
		for extension := range strings.SplitSeq(cmp.Or(fileTypes[strings.ToLower(g.Type)], g.Type), ",") {
			types = append(types, gitignore.NewRule("", "*."+extension))
		}
	}
	excludes := strings.HasPrefix(g.Glob, "!")
	return func(rel string, isDir bool) bool {
		_, matched := globs.Decide(rel, isDir)
		if isDir {
			return !excludes || !matched
		}
		_, typed := types.Decide(rel, false)
		return (globs == nil || matched != excludes) && (types == nil || typed)
	}
}

func (g *grep) searchOne(ctx context.Context, env *Env, path string, out *listing) error {
	f, err := env.open(ctx, path)
	if err != nil {
		return err
	}
	defer f.Close()
	var count int
	if g.Mode == "" || g.Mode == modeContent {
		err = g.show(ctx, f, "", isOutput(path), out)
	} else if count, err = g.count(ctx, f, g.Mode, isOutput(path)); count > 0 {
		out.add(summaryLine(g.Mode, path, count))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func summaryLine(mode, path string, count int) string {
	if mode == modeCount {
		return fmt.Sprintf("%s:%d", path, count)
	}
	return path
}

// count counts matching lines, stopping at the first unless mode needs them all.
func (g *grep) count(ctx context.Context, in io.Reader, mode string, binaryToo bool) (count int, err error) {
	s := scan{matcher: g.matcher, binaryToo: binaryToo, maxSpans: 1, visit: func(int, []byte, [][]int) bool {
		count++
		return mode == modeCount
	}}
	err = s.run(ctx, in)
	return count, err
}

// show lists matching lines and their context as grep does, each after the
// file's name unless that is empty.
func (g *grep) show(ctx context.Context, in io.Reader, name string, binaryToo bool, out *listing) error {
	before, after, maxSpans := cmp.Or(g.Before, g.Around, g.Context), cmp.Or(g.After, g.Around, g.Context), 1
	if g.OnlyMatch {
		before, after, maxSpans = 0, 0, maxLineMatches
	}
	lastShown, lastMatch := -1, -1-after
	add := func(number int, separator, text string) {
		if before+after > 0 && out.seen > 0 && number != lastShown+1 {
			out.add("--")
		}
		if g.Numbers == nil || *g.Numbers {
			text = fmt.Sprint(number, separator, text)
		}
		if name != "" {
			text = name + separator + text
		}
		out.add(text)
		lastShown = number
	}
	var recent []string // the lines just before, not yet shown
	s := scan{matcher: g.matcher, binaryToo: binaryToo, everyLine: before+after > 0, maxSpans: maxSpans}
	s.visit = func(number int, line []byte, spans [][]int) bool {
		switch {
		case g.OnlyMatch:
			for _, span := range spans {
				if span[0] < span[1] {
					add(number, ":", excerpt(line[span[0]:span[1]], 0))
				}
			}
			if len(spans) == maxLineMatches {
				add(number, "-", "[any later matches on this line are left out]")
			}
		case spans != nil:
			for i, text := range recent {
				add(number-len(recent)+i, "-", text)
			}
			add(number, ":", excerpt(line, spans[0][0]))
			recent, lastMatch = recent[:0], number
		case number <= lastMatch+after:
			add(number, "-", excerpt(line, 0))
		case before > 0:
			recent = append(recent[max(len(recent)+1-before, 0):], excerpt(line, 0))
		}
		return !out.full
	}
	return s.run(ctx, in)
}

// excerpt cuts a long line down to the part around an offset.
func excerpt(line []byte, at int) string {
	if len(line) <= maxMatchBytes {
		return string(line)
	}
	lead := clip.Tail(line[:at], maxMatchBytes/4)
	rest := clip.Head(line[at:], maxMatchBytes-len(lead))
	text := string(lead) + string(rest)
	if len(lead) < at {
		text = "…" + text
	}
	if at+len(rest) < len(line) {
		text += "…"
	}
	return text
}
