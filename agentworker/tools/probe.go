package tools

import (
	"fmt"
	"hash/crc32"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

// comment is how a language opens and closes a comment at the end of a line.
type comment struct{ opens, closes string }

// comments is by a file's extension, or else its name or its interpreter's.
var comments = func() map[string]comment {
	all := map[string]comment{}
	for c, names := range map[comment]string{
		{"//", ""}: `.go .js .mjs .cjs .jsx .ts .mts .cts .tsx .java .kt .kts .scala .groovy .gradle .rs .swift .dart .php .zig .sol
			.cs .fs .fsx .cc .cpp .cxx .hh .hpp .cu .mm .d .scss .less .jsonnet .cue jenkinsfile node deno bun php`,
		{"#", ""}: `.py .pyw .pyx .rb .rake .sh .bash .zsh .ksh .fish .pl .pm .r .jl .ex .exs .nim .cr .ps1 .psm1 .awk .coffee .gd
			.yaml .yml .toml .tf .hcl .nix .rego .mk .cmake .bzl makefile gnumakefile cmakelists.txt rakefile gemfile
			sh bash dash zsh ksh fish python ruby perl`,
		{"--", ""}:       ".sql .lua .hs .elm .adb lua",
		{";", ""}:        ".clj .cljs .cljc .lisp .el .scm .rkt",
		{"%", ""}:        ".erl .hrl .tex",
		{"!", ""}:        ".f90 .f95",
		{"'", ""}:        ".vb .vbs",
		{"& rem", ""}:    ".bat .cmd",
		{"/*", " */"}:    ".c .h .css",
		{"(*", " *)"}:    ".ml .pas",
		{"<!--", " -->"}: ".html .htm .xml .vue .svelte",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = c
		}
	}
	return all
}()

var (
	interpreter = lazyre.New(`^#!\s*\S*/(?:env\s+(?:-\S+\s+)*)?([a-z]+)`)
	// embedded finds the edges of the parts of a page that are in another language.
	embedded = lazyre.New(`(?i)<(/?)(?:script|style)\b`)
	// probeMark ends a probe. Formatters may change the spaces around it.
	probeMark = lazyre.New(`(?://|#|--|;|%|!|'|& rem|/\*|\(\*|<!--)\s*` + probeWord + `([0-9a-f]{4})\s*(?:\*/|\*\)|-->)?\s*$`)
)

const probeWord = "wilco-probe:"

// commentIn gives the comment for a line that follows the text before.
func commentIn(name, before string) (comment, error) {
	base := strings.ToLower(path.Base(name))
	c, known := comments[base]
	if !known {
		c, known = comments[path.Ext(base)]
	}
	if match := interpreter.FindStringSubmatch(before); !known && match != nil {
		c, known = comments[match[1]]
	}
	if !known {
		return c, fmt.Errorf("the comment marker for %s is unknown; add the line with Edit, and take it out the same way", name)
	}
	if c == comments[".html"] {
		if edges := embedded.FindAllStringSubmatch(before, -1); len(edges) > 0 && edges[len(edges)-1][1] == "" {
			c = comments[".c"]
		}
	}
	return c, nil
}

// checksum ties a mark to its code, so that a line which a formatter has split,
// or which now holds real code, is never taken for a probe.
func checksum(code string) string {
	return fmt.Sprintf("%04x", crc32.ChecksumIEEE([]byte(strings.Join(strings.Fields(code), "")))&0xffff)
}

// probe is code to put before a line.
type probe struct {
	Line int    `json:"line"`
	Code string `json:"code"`
}

// splitLines keeps each line's ending, and a byte order mark apart from the first.
func splitLines(file string) (mark string, lines []string) {
	body := strings.TrimPrefix(file, byteOrderMark)
	return file[:len(file)-len(body)], slices.Collect(strings.Lines(body))
}

// withProbes numbers lines as the file has them now. A probe after a last line
// that has no ending has none either, which is how withoutProbes knows.
func withProbes(name, file string, probes []probe) (string, error) {
	mark, lines := splitLines(file)
	_, crlf := endingAt(file, 0)
	ending := "\n"
	if crlf || strings.HasSuffix(file, "\r") {
		ending = "\r\n"
	}
	added, starts := make([]string, len(lines)+1), make([]int, len(lines)+1)
	for i, line := range lines {
		starts[i+1] = starts[i] + len(line)
	}
	for _, p := range probes {
		if p.Line > len(added) {
			return "", fmt.Errorf("%s has %s; give a line from 1 to %d", name, plural(len(lines), "line"), len(added))
		}
		before := file[len(mark):][:starts[p.Line-1]]
		if p.Line == 1 && len(lines) > 0 && strings.HasPrefix(lines[0], "#!") {
			return "", fmt.Errorf("the first line of %s names its interpreter and must stay first; give a later line", name)
		} else if p.Line > 1 && strings.HasSuffix(strings.TrimRight(lines[p.Line-2], "\r\n"), `\`) {
			return "", fmt.Errorf("line %d of %s continues the line before; give the line where that statement starts", p.Line, name)
		}
		c, err := commentIn(name, before)
		if err != nil {
			return "", err
		}
		indent := indentAt(lines, p.Line-1)
		if strings.IndexAny(strings.TrimLeft(p.Code, "\r\n"), " \t") == 0 {
			indent = "" // it has its own
		}
		for code := range strings.Lines(p.Code) {
			if code = strings.TrimRight(code, " \t\r\n"); code != "" {
				added[p.Line-1] += fmt.Sprintf("%s%s %s %s%s%s%s", indent, code, c.opens, probeWord, checksum(code), c.closes, ending)
			}
		}
	}
	if last := &added[len(lines)]; *last != "" && len(lines) > 0 && !strings.HasSuffix(file, "\n") {
		*last = ending + strings.TrimSuffix(*last, ending)
	}
	var out strings.Builder
	out.WriteString(mark)
	for i, line := range lines {
		out.WriteString(added[i] + line)
	}
	return out.String() + added[len(lines)], nil
}

// indentAt is that of the next line with anything on it.
func indentAt(lines []string, i int) string {
	for _, line := range lines[i:] {
		if strings.TrimSpace(line) != "" {
			return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		}
	}
	return ""
}

// withoutProbes also gives the lines, as numbered afterwards, that it left in
// because their code no longer fits their mark.
func withoutProbes(file string) (after string, removed int, altered []int) {
	mark, lines := splitLines(file)
	var out []byte
	for i, line := range lines {
		var at []int
		if strings.Contains(line, probeWord) {
			at = probeMark.FindStringSubmatchIndex(line)
		}
		if at == nil || checksum(line[:at[0]]) != line[at[2]:at[3]] {
			if out = append(out, line...); at != nil {
				altered = append(altered, i+1-removed)
			}
			continue
		}
		if removed++; !strings.HasSuffix(line, "\n") {
			out = trimEnding(out)
		}
	}
	return mark + string(out), removed, altered
}
