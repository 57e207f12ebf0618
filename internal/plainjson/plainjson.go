// Package plainjson writes JSON that people, models and grep are to read, and so
// leaves <, > and & as they are.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal gives a value on one line.
func Marshal(value any) ([]byte, error) { return encode(value, "") }

// Indent gives a value with a line for each part.
func Indent(value any) ([]byte, error) { return encode(value, "  ") }

func encode(value any, indent string) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
