package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/tidwall/gjson"
)

// checkKeys refuses what encoding/json lets by in a value that it has decoded: a
// key in another letter case, or given twice. A guard reads the same input with
// another parser, and could be shown one path or command while another is used.
func checkKeys(value gjson.Result, into reflect.Type) (err error) {
	for into.Kind() == reflect.Pointer {
		into = into.Elem()
	}
	switch {
	case reflect.PointerTo(into).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case into.Kind() == reflect.Slice && value.IsArray():
		value.ForEach(func(_, item gjson.Result) bool {
			err = checkKeys(item, into.Elem())
			return err == nil
		})
	case into.Kind() == reflect.Struct && value.IsObject():
		unused := keysOf(into)
		value.ForEach(func(key, item gjson.Result) bool {
			if field := unused[key.Str]; field == nil {
				err = fmt.Errorf("the key %q is repeated or in the wrong letter case", key.Str)
			} else {
				err = checkKeys(item, field)
			}
			delete(unused, key.Str)
			return err == nil
		})
	}
	return err
}

// keysOf takes a field without a tag by its name in lower case.
func keysOf(structure reflect.Type) map[string]reflect.Type {
	keys := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(structure) {
		if field.IsExported() {
			tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys[cmp.Or(tag, strings.ToLower(field.Name))] = field.Type
		}
	}
	return keys
}
