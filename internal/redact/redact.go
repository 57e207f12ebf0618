// Package redact replaces known secrets, and the usual encodings of them, with
// a marker that names the secret. It guards against accidents: a program that
// holds a secret can always invent a disguise that is not known here.
package redact

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// MinLength is the length in bytes, surrounding space aside, of the shortest
// secret that can be told from ordinary text. New ignores shorter ones.
const MinLength = 8

// Redactor knows a set of secrets. It never changes, so goroutines may share
// it. A nil Redactor knows none.
type Redactor struct {
	patterns *automaton
	markers  []string
}

// New takes secrets by name. It returns nil when there is nothing to redact.
func New(secrets map[string]string) *Redactor {
	r := &Redactor{patterns: newAutomaton()}
	var values []string
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		if value := strings.TrimSpace(secrets[name]); len(value) >= MinLength {
			values, r.markers = append(values, value), append(r.markers, "[redacted "+name+"]")
		}
	}
	if len(values) == 0 {
		return nil
	}
	add := func(secret int, text string) {
		for _, spelling := range append(disguises(text), clipped(text)...) {
			r.patterns.add(spelling, int32(secret))
		}
	}
	// Whole values go first, so that one which another secret contains keeps its name.
	for i, value := range values {
		add(i, value)
	}
	for i, value := range values {
		for _, part := range sensitiveParts(value) {
			add(i, part)
		}
	}
	r.patterns.link()
	return r
}

// String replaces each secret with "[redacted NAME]". The line breaks within a
// secret follow its marker, so that later lines keep their numbers.
func (r *Redactor) String(s string) string {
	if r == nil || !holdsPattern(r.patterns, s) {
		return s
	}
	stream := stream{Redactor: r}
	return string(stream.flush(stream.push(nil, []byte(s))))
}

// Markers gives the markers of known secrets that the text holds.
func (r *Redactor) Markers(text string) (found []string) {
	if r == nil {
		return nil
	}
	for _, marker := range r.markers {
		if strings.Contains(text, marker) {
			found = append(found, marker)
		}
	}
	return found
}

// JSON redacts within each string of a JSON text, keys included, and leaves
// every other byte alone. If nothing changes, it returns data itself.
func (r *Redactor) JSON(data []byte) (out []byte, changed bool) {
	if r == nil {
		return data, false
	}
	copied := 0
	for start, end := nextString(data, 0); end > 0; start, end = nextString(data, end) {
		if clean := r.literal(data[start:end]); clean != nil {
			out, copied = append(append(out, data[copied:start]...), clean...), end
		}
	}
	if out == nil {
		return data, false
	}
	return append(out, data[copied:]...), true
}

// nextString finds a string with its quotes. The end is 0 if there is none.
func nextString(data []byte, from int) (start, end int) {
	start = -1
	for {
		i := bytes.IndexByte(data[from:], '"')
		if i < 0 {
			return 0, 0
		}
		quote := from + i
		backslashes := i - len(bytes.TrimRight(data[from:quote], `\`))
		if from = quote + 1; start < 0 {
			start = quote
		} else if backslashes%2 == 0 {
			return start, from
		}
	}
}

// literal gives the redacted form of a JSON string, or nil if it is clean.
func (r *Redactor) literal(quoted []byte) []byte {
	// The automaton sees through every escape of a printable character but \u.
	if !holdsPattern(r.patterns, quoted[1:len(quoted)-1]) && !bytes.Contains(quoted, []byte(`\u`)) {
		return nil
	}
	var text string
	if json.Unmarshal(quoted, &text) != nil {
		text = string(quoted[1 : len(quoted)-1])
	}
	clean := text
	if trimmed := strings.TrimSpace(text); trimmed != "" && strings.IndexByte(`{["`, trimmed[0]) >= 0 && json.Valid([]byte(text)) {
		inner, _ := r.JSON([]byte(text))
		clean = string(inner)
	}
	if clean = r.String(clean); clean == text {
		return nil
	}
	return quoteJSON(clean, false)
}

func quoteJSON(text string, escapeHTML bool) []byte {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(text) // a string always encodes
	return bytes.TrimSpace(quoted.Bytes())
}
