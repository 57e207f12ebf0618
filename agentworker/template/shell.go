package template

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/internal/shellword"
)

// maxParsed keeps a deeply nested script from the parser. The gate proves nothing of one so long.
const maxParsed = 10_000

var (
	// A marker stands for a value while a script is parsed. It is made of private-use characters.
	marker    = lazyre.New("\uF8F0(\\d+)\uF8F1")
	plainWord = lazyre.New(`^[\pL\pN_./:@%+,=-]+$`)

	inSingleQuotes = strings.NewReplacer("'", `'\''`)
	inDollarQuotes = strings.NewReplacer(`\`, `\\`, "'", `\'`)
	inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	inHereDocument = strings.NewReplacer(`\`, `\\`, "$", `\$`, "`", "\\`")
)

func parse(script string) *syntax.File {
	if len(script) > maxParsed {
		return &syntax.File{}
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return &syntax.File{}
	}
	return file
}

// script writes each value so that the shell takes it as text, whatever quotes it stands in.
func (f *filler) script(text string) string {
	var values []value
	marked := f.fill(strings.ReplaceAll(text, "\uF8F0", ""), func(v value) string {
		values = append(values, v)
		return "\uF8F0" + strconv.Itoa(len(values)-1) + "\uF8F1"
	})
	quoting := map[string]*strings.Replacer{}
	mark := func(text string, how *strings.Replacer) {
		for _, found := range marker.FindAllString(text, -1) {
			quoting[found] = how
		}
	}
	markParts := func(parts []syntax.WordPart, how *strings.Replacer) {
		for _, part := range parts {
			if literal, ok := part.(*syntax.Lit); ok {
				mark(literal.Value, how)
			}
		}
	}
	syntax.Walk(parse(marked), func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.SglQuoted:
			if mark(n.Value, inSingleQuotes); n.Dollar {
				mark(n.Value, inDollarQuotes)
			}
		case *syntax.DblQuoted:
			markParts(n.Parts, inDoubleQuotes)
		case *syntax.Redirect:
			if n.Hdoc != nil && plainWord.MatchString(n.Word.Lit()) {
				markParts(n.Hdoc.Parts, inHereDocument)
			} else if n.Hdoc != nil {
				markParts(n.Hdoc.Parts, strings.NewReplacer())
			}
		}
		return true
	})
	filled := strings.TrimSpace(marker.ReplaceAllStringFunc(marked, func(found string) string {
		index, _ := strconv.Atoi(strings.Trim(found, "\uF8F0\uF8F1")) // it was written above
		if how := quoting[found]; how != nil {
			return how.Replace(values[index].text)
		}
		words := slices.Clone(values[index].words)
		for i, w := range words {
			if !plainWord.MatchString(w) {
				words[i] = shellword.Quote(w)
			}
		}
		return strings.Join(words, " ")
	}))
	// No quoting holds in a comment or in backticks, or keeps a line from ending a here-document.
	if meant := countStatements(marked); meant > 0 && countStatements(filled) > meant {
		f.brokeOut = true
	}
	return filled
}

func countStatements(script string) (count int) {
	for node := range syntax.Preorder(parse(script)) {
		if _, ok := node.(*syntax.Stmt); ok {
			count++
		}
	}
	return count
}

var findsNothing = lazyre.New(`^(grep|rg|find|diff|test|\[|git diff|git grep)( |$)`)

// OneIsNoFailure reports whether a script ends in a program, such as grep, whose
// exit code 1 is only an answer.
func OneIsNoFailure(script string) bool {
	statements := parse(script).Stmts
	if len(statements) == 0 {
		return false
	}
	last := statements[len(statements)-1].Cmd
	for chain, ok := last.(*syntax.BinaryCmd); ok; chain, ok = last.(*syntax.BinaryCmd) {
		last = chain.Y.Cmd
	}
	call, ok := last.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && findsNothing.MatchString(script[call.Args[0].Pos().Offset():])
}
