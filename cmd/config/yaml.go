package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/wilco/wilco/internal/spelling"
)

// source is a file's name and the line of each of its keys, by paths such as
// "permissions.allow[2]".
type source struct {
	name  string
	lines map[string]int
}

// errorAt blames the nearest line that is known for a path.
func (s source) errorAt(path string, cause error) error {
	at := path
	for at != "" && s.lines[at] == 0 {
		at = at[:max(0, strings.LastIndexAny(at, ".["))]
	}
	return fmt.Errorf("%s line %d: %s: %w", s.name, max(s.lines[at], 1), path, cause)
}

func decode(name string, text []byte) (parsed file, src source, err error) {
	src = source{name: name, lines: map[string]int{}}
	tree, err := parser.ParseBytes(text, 0)
	if err != nil {
		return parsed, src, src.syntaxError(err)
	}
	docs := slices.DeleteFunc(tree.Docs, func(d *ast.DocumentNode) bool { return d.Body == nil })
	if len(docs) == 0 {
		return parsed, src, nil
	} else if len(docs) > 1 {
		return parsed, src, fmt.Errorf("%s line %d: a second YAML document starts here; remove the --- line above it", name, lineOf(docs[1].Body))
	}
	if err := src.check(docs[0].Body, reflect.TypeFor[file](), ""); err != nil {
		return parsed, src, err
	}
	if err := yaml.NodeToValue(docs[0].Body, &parsed, yaml.Strict()); err != nil {
		return parsed, src, src.syntaxError(err)
	}
	return parsed, src, nil
}

func (s source) syntaxError(err error) error {
	var located yaml.Error
	if !errors.As(err, &located) || located.GetToken() == nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	remedy := `indent with spaces, and put quotes around a value that holds ": " or starts with * or [`
	if strings.Contains(located.GetMessage(), "already defined") {
		remedy = "keep one, or merge the two"
	}
	return fmt.Errorf("%s line %d: %s; %s", s.name, located.GetToken().Position.Line, located.GetMessage(), remedy)
}

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }

// check compares a node with the type that it will be read into, since the
// decoder's own errors speak of Go types, and notes each line on the way.
func (s source) check(node ast.Node, want reflect.Type, path string) error {
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	} else if want.Kind() == reflect.Interface { // it is passed on to another program
		return nil
	}
	switch node := node.(type) {
	case *ast.AnchorNode:
		return s.check(node.Value, want, path)
	case *ast.AliasNode, *ast.NullNode, nil:
		return nil
	case *ast.MappingNode:
		if want.Kind() == reflect.Struct || want.Kind() == reflect.Map {
			return s.checkKeys(node, want, path)
		}
	case *ast.SequenceNode:
		if want.Kind() == reflect.Slice {
			for i, value := range node.Values {
				item := fmt.Sprintf("%s[%d]", path, i)
				s.lines[item] = lineOf(value)
				if err := s.check(value, want.Elem(), item); err != nil {
					return err
				}
			}
			return nil
		}
	default:
		if scalarFits(node, want.Kind()) {
			return nil
		}
	}
	if path == "" {
		return fmt.Errorf("%s line %d: the file must hold keys and values, such as mode: manual", s.name, lineOf(node))
	}
	return s.errorAt(path, errors.New("this must be "+describeKind(want.Kind())))
}

func scalarFits(node ast.Node, kind reflect.Kind) bool {
	switch kind {
	case reflect.String:
		return true
	case reflect.Bool:
		return node.Type() == ast.BoolType
	case reflect.Float64:
		return node.Type() == ast.FloatType || node.Type() == ast.IntegerType
	case reflect.Int, reflect.Int64:
		return node.Type() == ast.IntegerType
	}
	return false
}

func describeKind(kind reflect.Kind) string {
	switch kind {
	case reflect.Struct, reflect.Map:
		return "a section, with its keys indented below it"
	case reflect.Slice:
		return `a list, such as ["one", "two"]`
	case reflect.String:
		return `a single value; put quotes around it if it holds a colon or starts with [ or {`
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	}
	return "a whole number"
}

func (s source) checkKeys(node *ast.MappingNode, want reflect.Type, path string) error {
	for _, pair := range node.Values {
		if pair.Key.IsMergeKey() {
			continue
		}
		key := pair.Key.GetToken().Value
		child := strings.TrimPrefix(path+"."+key, ".")
		s.lines[child] = lineOf(pair.Key)
		var valueType reflect.Type
		if want.Kind() == reflect.Map {
			valueType = want.Elem()
		} else if known := keysOf(want); known[key] != nil {
			valueType = known[key]
		} else {
			return s.errorAt(child, unknownKey(key, known, want))
		}
		if err := s.check(pair.Value, valueType, child); err != nil {
			return err
		}
	}
	return nil
}

func unknownKey(key string, known map[string]reflect.Type, in reflect.Type) error {
	// A key that slipped out of its section is likelier than a misspelling.
	for _, name := range slices.Sorted(maps.Keys(known)) {
		if section := known[name]; section.Kind() == reflect.Struct && keysOf(section)[key] != nil {
			return fmt.Errorf("unknown key here; indent it under %q", name)
		}
	}
	if in != reflect.TypeFor[file]() && keysOf(reflect.TypeFor[file]())[key] != nil {
		return errors.New("unknown key here; it belongs at the top level, with no indent")
	}
	nearest, _ := spelling.Nearest(key, slices.Sorted(maps.Keys(known)))
	return fmt.Errorf("unknown key; did you mean %q?", nearest)
}

func keysOf(section reflect.Type) map[string]reflect.Type {
	keys := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(section) {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			keys[name] = field.Type
		}
	}
	return keys
}
