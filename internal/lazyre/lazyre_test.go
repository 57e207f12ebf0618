package lazyre

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A faulty pattern would otherwise panic only when its feature is first used.
func TestEveryPatternCompiles(t *testing.T) {
	found := 0
	err := filepath.WalkDir("../..", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "../.." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		} else if err != nil || filepath.Ext(name) != ".go" {
			return err
		}
		source, err := os.ReadFile(name)
		if err != nil || !bytes.Contains(source, []byte("lazyre.New(")) {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "lazyre.New" {
				found++
				if _, err := regexp.Compile(literalsIn(call.Args[0])); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
		return nil
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d patterns: %v", found, err)
	}
}

// literalsIn joins an expression's strings, with a letter for each named constant.
func literalsIn(expression ast.Expr) (text string) {
	for node := range ast.Preorder(expression) {
		switch node := node.(type) {
		case *ast.BasicLit:
			part, _ := strconv.Unquote(node.Value)
			text += part
		case *ast.Ident:
			text += "x"
		}
	}
	return text
}
