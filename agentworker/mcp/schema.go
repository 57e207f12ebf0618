package mcp

import (
	"encoding/json"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// maxSchemaNodes bounds a schema with its references written out. The validator
// follows them without limit, and would overflow the stack on a circle.
const maxSchemaNodes = 20_000

// validate checks input against as much of a schema as can be understood here.
// Whatever cannot, such as a pattern with lookahead, is left to the server.
func validate(schemaText, input json.RawMessage) error {
	var schema map[string]any
	var value any
	if err := json.Unmarshal(input, &value); err != nil {
		return err
	}
	_ = json.Unmarshal(schemaText, &schema) // anything but an object asks nothing
	if version, _ := schema["$schema"].(string); strings.Contains(version, "/draft-0") {
		schema["$schema"] = "http://json-schema.org/draft-07/schema#"
	} else {
		delete(schema, "$schema")
	}
	delete(schema, "$id")
	var resolved *jsonschema.Resolved
	if budget := maxSchemaNodes; isFinite(schema, schema, &budget) {
		resolved = resolve(schema)
	}
	if resolved == nil {
		resolved = resolve(outline(schema))
	}
	if resolved == nil {
		return nil
	}
	return resolved.Validate(value)
}

// resolve has no loader, so a schema cannot name a file or an address.
func resolve(schema map[string]any) *jsonschema.Resolved {
	text, _ := json.Marshal(schema) // it was decoded from JSON
	var parsed jsonschema.Schema
	if schema == nil || json.Unmarshal(text, &parsed) != nil {
		return nil
	}
	resolved, _ := parsed.Resolve(nil)
	return resolved
}

// outline keeps only which inputs are required, and their types.
func outline(schema map[string]any) map[string]any {
	kinds := map[string]any{}
	properties, _ := schema["properties"].(map[string]any)
	for name, property := range properties {
		if property, _ := property.(map[string]any); property["type"] != nil {
			kinds[name] = map[string]any{"type": property["type"]}
		}
	}
	return map[string]any{"properties": kinds, "required": schema["required"]}
}

// isFinite is false too for a reference that is not a plain path of keys from the root.
func isFinite(root map[string]any, node any, budget *int) bool {
	if *budget--; *budget < 0 {
		return false
	}
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			if !isFinite(root, item, budget) {
				return false
			}
		}
	case map[string]any:
		for key, child := range node {
			// The validator's decoder takes a keyword in any case.
			if text, ok := child.(string); ok && strings.HasPrefix(key, "$") && !strings.EqualFold(key, "$comment") && !strings.EqualFold(key, "$schema") {
				if child = follow(root, text); key != "$ref" || child == nil {
					return false
				}
			}
			if !isFinite(root, child, budget) {
				return false
			}
		}
	}
	return true
}

func follow(root map[string]any, reference string) (node any) {
	path, ok := strings.CutPrefix(reference, "#/")
	if !ok || strings.ContainsAny(path, "~%") {
		return nil
	}
	node = root
	for key := range strings.SplitSeq(path, "/") {
		parent, _ := node.(map[string]any)
		for other := range parent {
			if other != key && strings.EqualFold(other, key) {
				return nil
			}
		}
		node = parent[key]
	}
	return node
}
