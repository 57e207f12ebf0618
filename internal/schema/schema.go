// Package schema reads JSON Schemas that others wrote. One that refers to itself
// can overflow the stack, so bound it first, or use it in a process apart.
package schema

import (
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"
)

// Resolve has no loader, so a schema cannot name a file or an address.
func Resolve(text json.RawMessage) (resolved *jsonschema.Resolved, err error) {
	var parsed jsonschema.Schema
	if err = json.Unmarshal(text, &parsed); err == nil {
		resolved, err = parsed.Resolve(nil)
	}
	if err != nil {
		return nil, fmt.Errorf("schema is not a JSON Schema: %w", err)
	}
	return resolved, nil
}

// Check says how a value fails a schema, if it does.
func Check(schemaText, valueText json.RawMessage) error {
	resolved, err := Resolve(schemaText)
	if err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal(valueText, &value); err != nil {
		return err
	}
	return resolved.Validate(value)
}
