package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/pretty"
)

// object is a JSON object whose values are read one by one, so that a bad one costs the others nothing.
type object map[string]json.RawMessage

func (o object) keys() []string { return keysOf(o) }

func keysOf[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// value finds a key whatever its case, dashes and underscores.
func (o object) value(key string) (json.RawMessage, bool) {
	if data, ok := o[key]; ok {
		return data, true
	}
	for _, written := range o.keys() {
		if fold(written) == fold(key) {
			return o[written], true
		}
	}
	return nil, false
}

// parseJSON also takes a byte order mark, comments and trailing commas.
func parseJSON(raw []byte, into any) error {
	text, err := decodeText(raw)
	if err != nil {
		return err
	} else if strings.TrimSpace(text) == "" {
		return errors.New("it is empty")
	}
	err = decode(pretty.Spec([]byte(text+"\n")), into) // which keeps every offset
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(text[:min(len(text), max(0, int(syntax.Offset)-1))], "\n")
		return fmt.Errorf("it is not JSON: line %d: %w", line, err)
	}
	return err
}

// decode says in a file's own terms which value has the wrong type.
func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kinds := map[reflect.Kind]string{reflect.Map: "an object", reflect.Struct: "an object", reflect.Slice: "a list", reflect.String: "text", reflect.Bool: "true or false"}
		return fmt.Errorf("%s must be %s", cmp.Or(wrong.Field, "it"), cmp.Or(kinds[wrong.Type.Kind()], "a number"))
	}
	return err
}

// takeJSON reports whether a file that had not been read yet now has been. It notes why not.
func (r *reader) takeJSON(name string, into any) bool {
	if !r.has(name) || !r.take(name) {
		return false
	}
	err := r.readJSON(name, into)
	if err != nil {
		r.skip(name, err)
	}
	return err == nil
}

func (r *reader) readJSON(name string, into any) error {
	raw, err := r.contents(name)
	if err != nil {
		return err
	}
	return parseJSON(raw, into)
}

// scalar is text that may be written without quotes, such as a port or true.
type scalar string

// UnmarshalJSON implements json.Unmarshaler.
func (s *scalar) UnmarshalJSON(data []byte) error {
	if strings.ContainsRune(`"[{n`, rune(data[0])) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

func (s scalar) isTrue() bool {
	value, _ := Field{Text: string(s)}.Bool(false)
	return value
}

// texts is nil only for nil.
func texts(list []scalar) []string {
	if list == nil {
		return nil
	}
	plain := make([]string, len(list))
	for i, item := range list {
		plain[i] = string(item)
	}
	return plain
}

func textMap(values map[string]scalar) map[string]string {
	if len(values) == 0 {
		return nil
	}
	plain := make(map[string]string, len(values))
	for key, value := range values {
		plain[key] = string(value)
	}
	return plain
}

// items gives the items of a list, or else the one value.
func items(value json.RawMessage) (list []json.RawMessage) {
	if len(value) > 0 && json.Unmarshal(value, &list) != nil {
		return []json.RawMessage{value}
	}
	return list
}
