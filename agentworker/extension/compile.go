package extension

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/wilco/wilco/internal/lazyre"
)

const (
	maxScriptBytes = 1 << 20
	maxExports     = 100
	// defaultExport is the variable that takes the place of export default.
	defaultExport = "$_default"
)

var (
	exportWord = lazyre.New(`^export\b(\s+default\b)?`)
	importWord = lazyre.New(`^import\b`)
)

// compile takes a module's export keywords away, since the interpreter has no
// modules. The parser finds them, by failing there, so one in a string or a
// comment is left alone. Lines keep their numbers.
func compile(file, script string) (*goja.Program, error) {
	if len(script) > maxScriptBytes {
		return nil, fmt.Errorf("%s: it is over %d MiB", file, maxScriptBytes>>20)
	}
	script = strings.TrimPrefix(script, "\ufeff")
	for range maxExports + 1 {
		// A source map's address would be read as a file.
		tree, err := goja.Parse(file, script, parser.WithDisableSourceMaps)
		if err == nil {
			program, err := goja.CompileAST(tree, true)
			return program, withLine(file, err)
		}
		syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err)
		if !ok || syntax.File == nil || syntax.Offset < 0 || syntax.Offset > len(script) {
			return nil, withLine(file, err)
		}
		before, rest := script[:syntax.Offset], script[syntax.Offset:]
		found := exportWord.FindStringSubmatch(rest)
		if found == nil {
			if importWord.MatchString(rest) {
				syntax.Message = "an extension is one file and cannot import; bundle what it needs into it"
			}
			return nil, withLine(file, err)
		}
		instead := ""
		if found[1] != "" {
			instead = "var " + defaultExport + " =" + strings.TrimSuffix(found[1], "default")
		}
		script = before + instead + rest[len(found[0]):]
	}
	return nil, fmt.Errorf("%s: it has over %d exports; export only setup", file, maxExports)
}

func withLine(file string, err error) error {
	if syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok && syntax.File != nil {
		return fmt.Errorf("%s:%d: SyntaxError: %s", file, syntax.File.Position(syntax.Offset).Line, syntax.Message)
	} else if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// placeIn gives the innermost line of a stack that is in the file, as in guard.js:12.
func placeIn(file string, stack []goja.StackFrame) string {
	if i := slices.IndexFunc(stack, func(frame goja.StackFrame) bool { return frame.SrcName() == file }); i >= 0 {
		return fmt.Sprint(file, ":", stack[i].Position().Line)
	}
	return file
}
