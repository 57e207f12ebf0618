package catalog

import (
	"encoding/json"

	"github.com/goccy/go-yaml/ast"
)

// json gives a field with all that is nested in it and every scalar as text, or
// nil if it is not valid YAML.
func (f Field) json() json.RawMessage {
	t := tree{anchors: map[string]json.RawMessage{}, left: 4 * maxFrontmatter * maxDepth}
	return t.encode(f.node)
}

type tree struct {
	anchors map[string]json.RawMessage
	left    int // bytes, since aliases can multiply a value
}

func (t *tree) encode(node ast.Node) json.RawMessage {
	var value any
	switch node := node.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		data := t.encode(node.Value)
		t.anchors[node.Name.GetToken().Value] = data
		return data
	case *ast.AliasNode:
		return t.spend(t.anchors[node.Value.GetToken().Value])
	case *ast.TagNode, nil:
		return nil
	case *ast.LiteralNode:
		value = node.Value.Value
	case *ast.SequenceNode:
		list := make([]json.RawMessage, len(node.Values))
		for i, item := range node.Values {
			if list[i] = t.encode(item); list[i] == nil {
				return nil
			}
		}
		value = list
	case ast.MapNode:
		pairs := object{}
		for pair := node.MapRange(); pair.Next(); {
			key, data := pair.Key().GetToken().Value, t.encode(pair.Value())
			if pairs[key] = data; data == nil || key == "<<" {
				return nil
			}
		}
		value = pairs
	default:
		value = node.GetToken().Value
	}
	data, _ := json.Marshal(value) // it holds only text and JSON
	return t.spend(data)
}

func (t *tree) spend(data json.RawMessage) json.RawMessage {
	if t.left -= len(data); t.left < 0 {
		return nil
	}
	return data
}
