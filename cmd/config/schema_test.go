package config

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"
)

var updateSchema = flag.Bool("update-schema", false, "rewrite the committed schema")

const committedSchema = "../../docs/wilco.schema.json"

func TestCommittedSchemaIsCurrent(t *testing.T) {
	want, err := Schema()
	if err == nil && *updateSchema {
		err = os.WriteFile(committedSchema, want, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(committedSchema); err != nil || string(got) != string(want) {
		t.Fatalf("docs/wilco.schema.json is out of date (%v): run `make schema` and commit the result", err)
	}
}

func TestSchemaAgreesWithTheDocs(t *testing.T) {
	text, _ := Schema()
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(example string) error {
		var value any
		data, err := yaml.YAMLToJSON([]byte(example))
		if err == nil {
			err = json.Unmarshal(data, &value)
		}
		if err != nil {
			return err
		}
		return resolved.Validate(value)
	}

	pages, _ := filepath.Glob("../../docs/*.md")
	block, examples := regexp.MustCompile("(?ms)^```yaml\n(.*?)^```"), 0
	fileName := regexp.MustCompile(`^# \S+\.ya?ml`)
	for _, page := range append(pages, "../../README.md") {
		text, _ := os.ReadFile(page)
		for _, match := range block.FindAllStringSubmatch(string(text), -1) {
			if name := fileName.FindString(match[1]); name != "" && name != "# wilco.yaml" {
				continue
			}
			if examples++; validate(match[1]) != nil {
				t.Errorf("%s: %v\n%s\nStart an example of another file with its name: # other.yaml", page, validate(match[1]), match[1])
			}
		}
	}
	if examples < 10 {
		t.Errorf("found only %d examples", examples)
	}
	for _, wrong := range []string{
		"moddel: a/b", "mode: manaul", "people: {admin: []}", "max_steps: many", "hosts: example.com",
		"channels: {'slack:C1': {permissions: {alow: []}}}", "channels: {'slack:C1': {people: {}}}",
	} {
		if validate(wrong) == nil {
			t.Errorf("the schema takes %q", wrong)
		}
	}
	for path, note := range keyNotes() {
		if !strings.Contains(string(text), `"description": "`+note.description+`"`) {
			t.Errorf("there is a note for %s, which is not a key", path)
		}
	}
}
