package tools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/wilco/wilco/agentworker/model"
)

// SearchName is the tool that gives the schemas of deferred tools.
const SearchName = "ToolSearch"

const (
	defaultMatches = 5
	maxMatches     = 20
	maxQueryChars  = 2000
	// maxNamesBytes bounds the list of deferred tools that every request carries.
	maxNamesBytes = 2000
)

// loaders are offered only beside deferred tools.
var loaders = []tool{{
	name:        SearchName,
	description: "Get the schemas of more tools, by names or keywords: ",
	schema:      `{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`,
	newInput:    func() input { return new(ToolSearch) },
}, {
	name:        model.Carrier,
	description: "Call one of ToolSearch's tools.",
	schema: `{"type":"object","properties":{"name":{"type":"string"},` +
		`"input":{"type":"string","description":"Its arguments, as a JSON object"}},"required":["name","input"]}`,
	newInput: func() input { return new(emptyCarrier) },
}}

// Offer completes an epoch's tools with the means to reach the deferred ones.
func Offer(offered []model.Tool) []model.Tool {
	deferred := deferredOf(offered)
	if len(deferred) == 0 {
		return offered
	}
	search := loaders[0].spec()
	search.Description += listNames(deferred) + "."
	return append(slices.Clip(offered), search, loaders[1].spec())
}

func deferredOf(offered []model.Tool) []model.Tool {
	return slices.DeleteFunc(slices.Clone(offered), func(t model.Tool) bool { return !t.Deferred })
}

func listNames(specs []model.Tool) string {
	var names []string
	size := 0
	for i, t := range specs {
		if size += len(t.Name) + len(", "); size > maxNamesBytes {
			names = append(names, fmt.Sprintf("and %d more", len(specs)-i))
			break
		}
		names = append(names, t.Name)
	}
	return strings.Join(names, ", ")
}

// Describe gives a model all that it needs in order to call a tool.
func Describe(t model.Tool) string {
	var schema bytes.Buffer
	_ = json.Compact(&schema, t.Schema) // a tool with no schema takes no arguments
	how := "Call it directly"
	if t.Deferred {
		how = fmt.Sprintf("Call it through %s, with the name %s", model.Carrier, t.Name)
	}
	return fmt.Sprintf("%s: %s\n%s. Its arguments: %s", t.Name, t.Description, how, cmp.Or(schema.String(), "{}"))
}

// ToolSearch looks tools up by name or by keyword.
type ToolSearch struct {
	Query      string `json:"query"`
	MaxResults int    `json:"max_results"`
	remark
}

func (s *ToolSearch) check() (Call, error) { return s, checkText("query", s.Query, 1, maxQueryChars) }

// Title shows the query.
func (s *ToolSearch) Title() string { return SearchName + " " + oneLine(s.Query) }

// Words gives the query's names and keywords, in lower case.
func (s *ToolSearch) Words() []string {
	query := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s.Query)), "select:")
	return strings.FieldsFunc(query, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,+*"'`, r) })
}

// Find answers from an epoch's tools. A query that is only names, with or
// without "select:" before them, gets exactly those.
func (s *ToolSearch) Find(offered []model.Tool) Result {
	words, selects := s.Words(), strings.HasPrefix(strings.ToLower(strings.TrimSpace(s.Query)), "select:")
	named := slices.DeleteFunc(slices.Clone(offered), func(t model.Tool) bool { return !slices.Contains(words, strings.ToLower(t.Name)) })
	found := named
	if len(named) == 0 || !selects && len(named) < len(words) {
		found = ranked(deferredOf(offered), words)
		found = found[:min(len(found), cmp.Or(max(s.MaxResults, 0), defaultMatches))]
	}
	var parts []string
	for _, t := range found[:min(len(found), maxMatches)] {
		parts = append(parts, Describe(t))
	}
	if len(found) == 0 || selects && len(named) < len(words) {
		parts = append(parts, "Nothing else matches. The tools that can be looked up are: "+cmp.Or(listNames(deferredOf(offered)), "none")+".")
	}
	return Result{Text: strings.Join(parts, "\n\n")}
}

// ranked gives the tools that match any word, best first.
func ranked(specs []model.Tool, words []string) []model.Tool {
	scores := map[string]int{}
	for _, t := range specs {
		name, description := strings.ToLower(t.Name), strings.ToLower(t.Description)
		for _, word := range words {
			switch {
			case name == word:
				scores[t.Name] += 100
			case len(word) < 3: // in nearly every description
			case strings.Contains(name, word):
				scores[t.Name] += 10
			case strings.Contains(description, word):
				scores[t.Name]++
			}
		}
	}
	specs = slices.DeleteFunc(specs, func(t model.Tool) bool { return scores[t.Name] == 0 })
	slices.SortStableFunc(specs, func(a, b model.Tool) int { return scores[b.Name] - scores[a.Name] })
	return specs
}

// emptyCarrier is a Carrier call that could not be unwrapped.
type emptyCarrier struct {
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
}

func (*emptyCarrier) check() (Call, error) {
	return nil, errors.New("name must be one of " + SearchName + "'s tools, and input its arguments")
}
