package tools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/agentworker/model"
)

// Decode reads the input of a tool that another package has, as strictly as Parse does.
func Decode[T any](spec model.Tool, raw json.RawMessage) (in T, err error) {
	if err = decode(raw, &in, string(spec.Schema)); err != nil {
		err = fmt.Errorf("invalid input for %s: %w", spec.Name, err)
	}
	return in, err
}

func decode[T any](raw json.RawMessage, in *T, schemaText string) error {
	if bytes.Equal(bytes.TrimSpace(raw), []byte("null")) {
		return nil // which would make an interface nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	// Ignoring a key such as "cwd" or "append" would do what nobody asked for.
	decoder.DisallowUnknownFields()
	err := decoder.Decode(in)
	if err == nil && len(bytes.TrimSpace(raw[decoder.InputOffset():])) > 0 {
		err = errors.New("text follows the JSON object")
	} else if err == nil {
		err = checkKeys(gjson.ParseBytes(raw), reflect.TypeOf(*in))
	}
	if err == nil {
		return nil
	}
	problem := oneLine(strings.TrimPrefix(err.Error(), "json: "))
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		problem = fmt.Sprintf("%s cannot be a JSON %s", cmp.Or(mismatch.Field, "the input"), oneLine(mismatch.Value))
	}
	var schema struct {
		Properties map[string]struct{ Type string }
	}
	if err := json.Unmarshal([]byte(schemaText), &schema); err != nil {
		return err
	}
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(schema.Properties)) {
		keys = append(keys, fmt.Sprintf("%s (%s)", key, schema.Properties[key].Type))
	}
	return fmt.Errorf("%s; give an object with the keys %s", problem, strings.Join(keys, ", "))
}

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
