package tools

import (
	"reflect"
	"testing"

	"github.com/tidwall/gjson"
)

// sampleOf writes a value that has every key of a schema.
func sampleOf(schema gjson.Result) string {
	if schema.Get("type").Str == "array" {
		return "[" + sampleOf(schema.Get("items")) + "]"
	}
	members := ""
	for key, property := range schema.Get("properties").Map() {
		members += `,"` + key + `":` + sampleOf(property)
	}
	if members == "" {
		return "null"
	}
	return "{" + members[1:] + "}"
}

func TestKeysAreTakenAsTheirSchemasSpellThem(t *testing.T) {
	for _, tool := range everyTool {
		if err := checkKeys(gjson.Parse(sampleOf(gjson.Parse(tool.schema))), reflect.TypeOf(tool.newInput())); err != nil {
			t.Errorf("%s: %v", tool.name, err)
		}
	}
	for input, valid := range map[string]bool{
		`{"comm\u0061nd":"ls"}`:                 true,
		`{"Command":"ls"}`:                      false,
		`{"command":"ls","comm\u0061nd":"pwd"}`: false,
		`{"command":"ls","hoſts":["a.test"]}`:   false,
	} {
		if _, err := Parse("Bash", []byte(input)); valid != (err == nil) {
			t.Errorf("%s gave the error %v", input, err)
		}
	}
}
