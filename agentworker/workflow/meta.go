package workflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
	"github.com/dop251/goja/token"

	"github.com/wilco/wilco/internal/lazyre"
)

// opening matches any comments, and then the one export that a script has.
var opening = lazyre.New(`^((?:\s|//[^\n]*\n|/\*(?s:.*?)\*/)*)export(\s+const\s+meta\b)`)

var errOpening = errors.New(`a workflow must open with export const meta = {name: "…", description: "…"}`)

// compile makes a script the body of an async function, which gives it await and
// return. Its lines keep their numbers.
func compile(script string) (*goja.Program, *Meta, error) {
	script = strings.TrimPrefix(script, "\ufeff")
	if len(script) > MaxScriptBytes {
		return nil, nil, fmt.Errorf("the script is over %d KiB", MaxScriptBytes>>10)
	} else if !opening.MatchString(script) {
		return nil, nil, errOpening
	}
	// A source map's address would be read as a file.
	tree, err := goja.Parse("workflow.js", "(async function () {"+opening.ReplaceAllString(script, "$1$2")+"\n})", parser.WithDisableSourceMaps)
	if err != nil {
		return nil, nil, err
	}
	meta, err := readMeta(tree)
	if err != nil {
		return nil, nil, err
	}
	program, err := goja.CompileAST(tree, true)
	return program, meta, err
}

func readMeta(tree *ast.Program) (*Meta, error) {
	var function *ast.FunctionLiteral
	if only, ok := tree.Body[0].(*ast.ExpressionStatement); ok && len(tree.Body) == 1 {
		function, _ = only.Expression.(*ast.FunctionLiteral)
	}
	if function == nil {
		return nil, errors.New("the script closes a brace that it never opened")
	}
	declaration, ok := function.Body.List[0].(*ast.LexicalDeclaration)
	if !ok {
		return nil, errOpening
	}
	text, impure := literal(declaration.List[0].Initializer)
	if impure != nil {
		return nil, fmt.Errorf("meta must be a pure literal, with no variables, calls, spreads or interpolation (line %d)", tree.File.Position(int(impure.Idx0())-tree.File.Base()).Line)
	}
	meta := new(Meta)
	if json.Unmarshal(text, meta) != nil || strings.TrimSpace(meta.Name) == "" || strings.TrimSpace(meta.Description) == "" {
		return nil, errors.New("meta needs a name and a description, which are strings, and any phases are a list of {title}")
	}
	return meta, nil
}

// literal gives an expression as JSON, or else the part of it that is no literal.
func literal(node ast.Expression) (text json.RawMessage, impure ast.Node) {
	switch n := node.(type) {
	case *ast.StringLiteral:
		return encode(n.Value.String()), nil
	case *ast.NumberLiteral, *ast.BooleanLiteral, *ast.NullLiteral: // no field of Meta takes one
		return json.RawMessage("0"), nil
	case *ast.UnaryExpression:
		if _, number := n.Operand.(*ast.NumberLiteral); number && n.Operator == token.MINUS {
			return json.RawMessage("0"), nil
		}
	case *ast.TemplateLiteral:
		if n.Tag == nil && len(n.Expressions) == 0 {
			return encode(n.Elements[0].Parsed.String()), nil
		}
	case *ast.ArrayLiteral:
		items := make([]json.RawMessage, len(n.Value))
		for i, item := range n.Value {
			if item == nil {
				return nil, n
			} else if items[i], impure = literal(item); impure != nil {
				return nil, impure
			}
		}
		return encode(items), nil
	case *ast.ObjectLiteral:
		return objectLiteral(n)
	}
	return nil, node
}

func objectLiteral(object *ast.ObjectLiteral) (_ json.RawMessage, impure ast.Node) {
	fields := map[string]json.RawMessage{}
	for _, property := range object.Value {
		keyed, ok := property.(*ast.PropertyKeyed)
		if !ok || keyed.Computed {
			return nil, property
		}
		key, ok := keyed.Key.(*ast.StringLiteral)
		if !ok {
			return nil, property
		} else if fields[key.Value.String()], impure = literal(keyed.Value); impure != nil {
			return nil, impure
		}
	}
	return encode(fields), nil
}

func encode[T string | []json.RawMessage | map[string]json.RawMessage](value T) json.RawMessage {
	data, _ := json.Marshal(value) // these always encode
	return data
}
