package shell

import (
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

var (
	jqLoads    = lazyre.New(`\b(import|include)\s*["#]|\bmodulemeta\b`)
	awkEscapes = lazyre.New(`system[^\w/"]|getline|ARGV|ARGC|SYMTAB|@\s*(load|include|namespace|[\w:]+\s*\()|\\\n|\x00`)
	awkOptions = newSet("-F -v")
)

// awk accepts a program that has no way to name a file or a command.
func (r *run) awk(args arguments, scripts []word) {
	if len(scripts) == 0 || !args.only(awkOptions) {
		r.part.effect(notReadOnly)
		return
	}
	text := scripts[0].text
	if awkEscapes.MatchString(text) || awkRedirects(text) {
		r.part.effect("has a program that may write files or run commands")
	}
	if awkRuns.MatchString(text) {
		r.opaque("its awk program starts other programs")
	}
}

var (
	awkPiece    = lazyre.New(`(?s)"(?:[^"\\\n]|\\.)*"|.`)
	awkRedirect = lazyre.New(`print[^;}]*[>|]`)
	awkGroup    = lazyre.New(`\([^()|]*\)`)
	awkCompares = strings.NewReplacer("||", "", ">=", "")
)

// awkRedirects reports whether a print statement may hold a > or | outside a
// string. Where a comment or a regular expression could hide the end of a
// string or statement, everything after the first print counts.
func awkRedirects(text string) bool {
	var code strings.Builder
	for _, at := range awkPiece.FindAllStringIndex(text, -1) {
		piece, unclear := text[at[0]:at[1]], false
		if piece == "/" {
			body, _, closed := strings.Cut(text[at[1]:], "/")
			unclear = closed && strings.ContainsAny(body, `"\[;}()`)
		}
		if unclear || piece == "#" || piece == `"` {
			_, printed, _ := strings.Cut(text, "print")
			return strings.ContainsAny(awkCompares.Replace(printed), ">|")
		}
		code.WriteByte(piece[0])
	}
	// Within parentheses, > compares.
	return awkRedirect.MatchString(awkGroup.ReplaceAllStringFunc(awkCompares.Replace(code.String()), func(group string) string {
		if strings.Contains(group, "print") {
			return group
		}
		return "()"
	}))
}

var awkRuns = lazyre.New(`system\s*\(|\|&?\s*getline|print.*[^|"]\|\s*"`)

// sed accepts a script whose every command only edits the stream.
func (r *run) sed(script string) {
	s := &sedScript{rest: script}
	for s.skip(" \t\n;{}"); s.rest != ""; s.skip(" \t\n;{}") {
		s.address()
		switch command := s.take(); {
		case s.bad || strings.Contains(script, Hole):
		case command == 's':
			delimiter := s.take()
			s.delimited(delimiter, true)
			s.delimited(delimiter, false)
			s.skip("gpiImM0123456789 \t")
			if !s.bad && (s.rest == "" || strings.IndexByte(";}\n#ew", s.rest[0]) >= 0) { // e and w are read as commands next
				continue
			}
		case command == 'y':
			delimiter := s.take()
			s.delimited(delimiter, false)
			if s.delimited(delimiter, false); !s.bad {
				continue
			}
		case strings.IndexByte("{}pPdDnNgGhHxzF=", command) >= 0:
			continue
		case strings.IndexByte("qQl", command) >= 0:
			s.skip(" 0123456789")
			continue
		case strings.IndexByte(":btT", command) >= 0:
			s.skip(" ")
			s.until(" \t;\n}")
			continue
		case strings.IndexByte("#aic", command) >= 0:
			s.until("\n")
			continue
		case command == 'e':
			r.opaque("its sed script runs commands")
		case strings.IndexByte("rR", command) >= 0:
			r.use(Read, Reach{}, word{text: strings.TrimSpace(s.until("\n"))})
			continue
		case strings.IndexByte("wW", command) >= 0:
			r.use(Write, Reach{}, word{text: strings.TrimSpace(s.until("\n"))})
			r.part.effect("has a script that writes a file")
			continue
		}
		r.part.effect("has a script that may write files or run commands")
		return
	}
}

// sedScript is the unread part of a sed script.
type sedScript struct {
	rest string
	bad  bool
}

func (s *sedScript) skip(characters string) { s.rest = strings.TrimLeft(s.rest, characters) }

func (s *sedScript) until(characters string) (text string) {
	end := strings.IndexAny(s.rest, characters)
	if end < 0 {
		end = len(s.rest)
	}
	text, s.rest = s.rest[:end], s.rest[end:]
	return text
}

func (s *sedScript) take() (c byte) {
	if s.rest == "" {
		s.bad = true
		return 0
	}
	c, s.rest = s.rest[0], s.rest[1:]
	return c
}

func (s *sedScript) address() {
	for !s.bad {
		s.skip("0123456789$,~+! \t")
		if !strings.HasPrefix(s.rest, "/") && !strings.HasPrefix(s.rest, `\`) {
			return
		}
		delimiter := s.take()
		if delimiter == '\\' {
			delimiter = s.take()
		}
		s.delimited(delimiter, true)
		s.skip("IM")
	}
}

// delimited reads up to the closing delimiter, which in a regular expression
// does not count inside brackets.
func (s *sedScript) delimited(delimiter byte, isRegexp bool) {
	s.bad = s.bad || strings.IndexByte("\\\n[]", delimiter) >= 0 || delimiter >= 0x80
	for c := s.take(); !s.bad && c != delimiter; c = s.take() {
		switch {
		case c == '\\':
			s.take()
		case c == '\n':
			s.bad = true
		case c == '[' && isRegexp:
			s.rest = strings.TrimPrefix(strings.TrimPrefix(s.rest, "^"), "]")
			for c = s.take(); !s.bad && c != ']'; c = s.take() {
				if c == '[' && s.rest != "" && strings.IndexByte(":.=", s.rest[0]) >= 0 {
					var closed bool
					_, s.rest, closed = strings.Cut(s.rest[1:], s.rest[:1]+"]")
					s.bad = !closed
				}
			}
		}
	}
}
