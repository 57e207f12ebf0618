package lsp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/clip"
)

const (
	warning = 2
	hint    = 4
)

// describe calls only those files clean that a server is known to have finished with.
func describe(batches []*batch, notes []string) (text string, complete bool) {
	var lines, clean []string
	complete = true
	for _, b := range batches {
		var unchecked, unsure []string
		for _, f := range b.files {
			found := f.lines()
			lines = append(lines, found...)
			switch {
			case f.problem != nil:
				notes, complete = append(notes, fmt.Sprintf("Not checked by %s: %s: %v. It may be left out of the build, or the project's settings may be broken; the compiler will say.", b.server.Name, f.rel, f.problem)), false
			case !f.checked:
				unchecked, complete = append(unchecked, f.rel), false
			case f.unsure:
				unsure = append(unsure, f.rel)
			case found == nil:
				clean = append(clean, f.rel)
			}
		}
		if unchecked != nil {
			notes = append(notes, fmt.Sprintf("Not checked by %s: %s: %v.", b.server.Name, some(unchecked), b.err))
		} else if b.server.caveat != "" {
			notes = append(notes, b.server.caveat)
		}
		if unsure != nil {
			notes = append(notes, fmt.Sprintf("%s has reported nothing more for %s, but it does not say when it has finished; only the compiler can confirm that.", b.server.Name, some(unsure)))
		}
	}
	if clean != nil {
		lines = append(lines, "No problems in "+some(clean)+".")
	}
	return cmp.Or(strings.Join(append(lines, notes...), "\n"), "No source file has changed. Name the files to check."), complete
}

// lines has the gravest first, and leaves out hints, which are about style.
func (f *file) lines() (lines []string) {
	slices.SortStableFunc(f.found, func(a, b diagnostic) int {
		return cmp.Or(a.Severity-b.Severity, a.Range.Start.Line-b.Range.Start.Line, a.Range.Start.Character-b.Range.Start.Character)
	})
	for _, d := range f.found {
		severity := "error"
		switch {
		case d.Severity >= hint:
			continue
		case d.Severity > warning:
			severity = "note"
		case d.Severity == warning:
			severity = "warning"
		}
		line := fmt.Sprintf("%s:%d:%d: %s: %s", f.rel, d.Range.Start.Line+1, d.Range.Start.Character+1, severity, strings.ReplaceAll(clip.Chars(d.Message, 2000), "\n", "\n    "))
		if d.Source != "" {
			line += fmt.Sprintf(" (%.40s)", d.Source)
		}
		lines = append(lines, line)
	}
	return lines
}

func some(names []string) string {
	const few = 20
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
