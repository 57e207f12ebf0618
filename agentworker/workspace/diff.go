package workspace

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

const (
	maxDiffedFile = 1 << 20
	// MaxPatchBytes bounds a Diff's Patch.
	MaxPatchBytes = 8 << 20
)

// Diff is how a workspace's files differ from those that it started with,
// committed or not. Ignored files and .git are left out.
type Diff struct {
	Files, Added, Removed int // the last two count lines
	// Patch is in git's format. It only names files that are binary, over 1 MiB or hidden.
	Patch string
	// Omitted counts the files that Patch had no room for.
	Omitted int
}

// Differs reports whether files or branches are no longer as the workspace started.
func (l *Lease) Differs(ctx context.Context) (differs bool, err error) {
	err = l.locked(ctx, func(ctx context.Context) error {
		now, err := l.look(ctx)
		differs = err == nil && (l.chain.start().differsFrom(now) || len(l.chain.start().newlyUnsaved(now)) > 0)
		return err
	})
	return differs, err
}

// Changed lists the files that are new or differ from those that the workspace started with.
func (l *Lease) Changed(ctx context.Context) (names []string, err error) {
	err = l.locked(ctx, func(ctx context.Context) error {
		now, err := l.look(ctx)
		if err != nil {
			return err
		}
		for _, c := range l.chain.start().fileChanges(now) {
			if c.Entry.isFile() {
				names = append(names, c.Path)
			}
		}
		names = append(names, l.chain.start().newlyUnsaved(now)...)
		return nil
	})
	return names, err
}

func (t tree) newlyUnsaved(next tree) []string {
	return next.namesOf(func(name string, e entry) bool { return e.Kind == unsaved && t[name] != e })
}

// look lists the files as they are now, and saves nothing.
func (h *held) look(ctx context.Context) (tree, error) {
	if err := h.loadChain(); err != nil {
		return nil, err
	}
	return h.chain.scan(ctx, h.m.secrets, nil)
}

// Diff shows no content of the paths that hidden picks. source is as for Prepare.
func (l *Lease) Diff(ctx context.Context, source string, hidden func(name string) bool) (d Diff, err error) {
	err = l.locked(ctx, func(ctx context.Context) error {
		now, err := l.look(ctx)
		if err != nil {
			return err
		}
		start := l.chain.start()
		changes := slices.DeleteFunc(start.fileChanges(now), func(c change) bool {
			old, e := start[c.Path], c.Entry // git knows of no permission but one
			return old.Kind == regular && old.Digest == e.Digest && old.gitMode() == e.gitMode()
		})
		var olds []change
		for _, c := range changes {
			if old := start[c.Path]; old.Size <= maxDiffedFile {
				olds = append(olds, change{c.Path, old})
			}
		}
		r := restorer{m: l.m, base: l.head.Base, source: source}
		defer r.close()
		p := patcher{dir: l.Dir, hidden: hidden}
		if p.copyOld, err = r.contents(ctx, l.chain, olds); err != nil {
			return err
		}
		for _, c := range changes {
			if err := p.add(c.Path, start[c.Path], c.Entry); err != nil {
				return err
			} else if err := ctx.Err(); err != nil {
				return err
			}
		}
		unread := start.newlyUnsaved(now)
		for _, name := range unread {
			p.write(fmt.Sprintf("Not compared: %s (%s)\n", quotePath(name), UnsavedReason))
		}
		d = p.Diff
		d.Files, d.Patch = len(changes)+len(unread), p.text.String()
		return nil
	})
	return d, err
}

type patcher struct {
	Diff
	text    strings.Builder
	dir     string
	hidden  func(name string) bool
	copyOld func(io.Writer, change) error
}

func (p *patcher) add(name string, old, now entry) error {
	if p.Omitted > 0 {
		p.Omitted++
		return nil
	}
	if old.isFile() && now.isFile() && old.Kind != now.Kind {
		if err := p.add(name, old, entry{}); err != nil {
			return err
		}
		old = entry{}
	}
	from, to := quotePath("a/"+name), quotePath("b/"+name)
	header := fmt.Sprintf("diff --git %s %s\n", from, to)
	switch {
	case !old.isFile():
		header, from = header+"new file mode "+now.gitMode()+"\n", "/dev/null"
	case !now.isFile():
		header, to = header+"deleted file mode "+old.gitMode()+"\n", "/dev/null"
	case old.gitMode() != now.gitMode():
		header += "old mode " + old.gitMode() + "\nnew mode " + now.gitMode() + "\n"
	}
	body, err := p.body(name, from, to, old, now)
	if _, hunks, _ := strings.Cut(body, "\n@@"); p.write(header + body) {
		p.Added, p.Removed = p.Added+strings.Count(hunks, "\n+"), p.Removed+strings.Count(hunks, "\n-")
	}
	return err
}

// write adds one file's part, if there is room.
func (p *patcher) write(part string) bool {
	if p.text.Len()+len(part) > MaxPatchBytes {
		p.Omitted++
		return false
	}
	p.text.WriteString(part)
	return true
}

func (p *patcher) body(name, from, to string, old, now entry) (string, error) {
	notShown := func(why string) (string, error) {
		return fmt.Sprintf("Files %s and %s differ (%s)\n", from, to, why), nil
	}
	switch {
	case old.Kind == now.Kind && old.Digest == now.Digest && old.Target == now.Target:
		return "", nil
	case p.hidden(name):
		return notShown("a rule hides this file")
	case max(old.Size, now.Size) > maxDiffedFile:
		return notShown("too large to show")
	}
	before, after := bytes.NewBufferString(old.Target), []byte(now.Target)
	if old.Kind == regular {
		if err := p.copyOld(before, change{name, old}); err != nil {
			return "", err
		}
	}
	if now.Kind == regular {
		// This also catches a link that has just taken the file's place.
		if after, _ = readInside(p.dir, name, maxDiffedFile); objectID("blob", after) != now.Digest {
			return notShown("it is being changed right now")
		}
	}
	if !isText(before.Bytes()) || !isText(after) {
		return fmt.Sprintf("Binary files %s and %s differ\n", from, to), nil
	}
	return udiff.ToUnified(from, to, before.String(), udiff.Lines(before.String(), string(after)), udiff.DefaultContextLines)
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// quotePath quotes as git does, so that a name cannot pass for a line of the patch.
func quotePath(name string) string {
	var quoted strings.Builder
	valid := utf8.ValidString(name)
	for _, b := range []byte(name) {
		switch {
		case b == '"' || b == '\\':
			quoted.WriteString(`\` + string(b))
		case b < ' ' || b == 0x7f || b > 0x7f && !valid:
			fmt.Fprintf(&quoted, `\%03o`, b)
		default:
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(name) {
		return name
	}
	return `"` + quoted.String() + `"`
}
