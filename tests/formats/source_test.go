package formats

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	st "github.com/wilco/wilco/storage/storagetest"
)

const module = "github.com/wilco/wilco/"

// source reads types from their declarations, since most records' types are not exported.
type source struct {
	t      *testing.T
	files  map[string][]*ast.File // by folder
	layout layout
}

func (s *source) parse(dir string) []*ast.File {
	if s.files[dir] == nil {
		for _, name := range st.Must(filepath.Glob(filepath.Join("../..", dir, "*.go")))(s.t) {
			if !strings.HasSuffix(name, "_test.go") {
				s.files[dir] = append(s.files[dir], st.Must(parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution))(s.t))
			}
		}
	}
	return s.files[dir]
}

// groups yields a package's declarations of one kind.
func (s *source) groups(dir string, kind token.Token) func(func(*ast.File, []ast.Spec) bool) {
	return func(yield func(*ast.File, []ast.Spec) bool) {
		for _, file := range s.parse(dir) {
			for _, decl := range file.Decls {
				if group, ok := decl.(*ast.GenDecl); ok && group.Tok == kind && !yield(file, group.Specs) {
					return
				}
			}
		}
	}
}

// named adds a type to the layout, with all that it holds, and gives what to call it.
func (s *source) named(dir, name string) string {
	full := dir + "." + name
	if s.layout[full] != nil {
		return full
	}
	for file, specs := range s.groups(dir, token.TYPE) {
		i := slices.IndexFunc(specs, func(spec ast.Spec) bool { return spec.(*ast.TypeSpec).Name.Name == name })
		if i < 0 {
			continue
		}
		is := specs[i].(*ast.TypeSpec).Type
		if fields, ok := is.(*ast.StructType); ok {
			return s.structure(full, dir, file, fields)
		}
		values := s.constants(dir, name)
		if len(values) == 0 {
			return s.spell(full, dir, file, is)
		}
		values["(kind)"], s.layout[full] = types.ExprString(is), values
		return full
	}
	return name // built in, or a type parameter
}

// constants gives the strings of a type, and for numbers their positions.
func (s *source) constants(dir, name string) map[string]string {
	values := map[string]string{}
	for _, specs := range s.groups(dir, token.CONST) {
		var last *ast.ValueSpec
		for i, spec := range specs {
			c := spec.(*ast.ValueSpec)
			if len(c.Values) > 0 {
				last = c
			}
			if last.Type == nil || types.ExprString(last.Type) != name {
				continue
			} else if value := types.ExprString(last.Values[0]); strings.Contains(value, "iota") {
				values[c.Names[0].Name] = "= " + strings.ReplaceAll(value, "iota", fmt.Sprint(i))
			} else {
				values["'"+strings.Trim(value, `"`)+"'"] = "value"
			}
		}
	}
	return values
}

func (s *source) structure(full, dir string, file *ast.File, is *ast.StructType) string {
	fields := map[string]string{}
	s.layout[full] = fields
	for _, field := range is.Fields.List {
		var key, options string
		if field.Tag != nil {
			key, options, _ = strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		}
		add := func(name string) {
			if fields[name] = s.spell(full+"."+name, dir, file, field.Type); strings.Contains(options, "string") {
				fields[name] = "quoted " + fields[name]
			}
		}
		switch {
		case key == "-":
		case len(field.Names) == 0 && key == "":
			for name, inner := range s.layout[s.spell(full, dir, file, field.Type)] {
				fields[name] = cmp.Or(fields[name], inner)
			}
		case len(field.Names) == 0:
			add(key)
		}
		for _, name := range field.Names {
			if key != "-" && name.IsExported() {
				add(cmp.Or(key, name.Name))
			}
		}
	}
	return full
}

// spell leaves out pointers, which change nothing that is stored. A struct with no name is called as its place is.
func (s *source) spell(place, dir string, file *ast.File, expr ast.Expr) string {
	switch e := expr.(type) {
	case *ast.Ident:
		return s.named(dir, e.Name)
	case *ast.StarExpr:
		return s.spell(place, dir, file, e.X)
	case *ast.StructType:
		return s.structure(place, dir, file, e)
	case *ast.MapType:
		return "{}" + s.spell(place, dir, file, e.Value)
	case *ast.ArrayType:
		if e.Len == nil {
			return "[]" + s.spell(place, dir, file, e.Elt)
		}
	case *ast.SelectorExpr:
		for _, imported := range file.Imports {
			if to, ours := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), module); ours && path.Base(to) == types.ExprString(e.X) {
				return s.named(to, e.Sel.Name)
			}
		}
	}
	return types.ExprString(expr)
}
