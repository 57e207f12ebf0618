package session

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Values is one extension's state in a thread.
type Values = map[string]json.RawMessage

// Extensions is what a session keeps for them.
type Extensions struct {
	Values map[string]Values // by extension
	// Guards names those that its children, or it as a child, may not go without.
	Guards []string
	Hidden []string // the tools that their filters took out of the epoch

	inherited map[string]Values // a child's parent's, as last heard
}

// Handled is a step of an extension's handler. If it has a Wait, an Aside follows.
type Handled struct {
	Extension string       `json:"extension"`
	Writes    Values       `json:"writes,omitempty"` // null deletes a key
	Wait      *HandlerWait `json:"wait,omitempty"`
}

// HandlerWait holds what a replay of a handler needs, beside its aside's result.
type HandlerWait struct {
	For string    `json:"for"`
	Key string    `json:"key"` // of the call as it was asked for, before any hook or redaction
	At  time.Time `json:"at"`
}

// Handler is one that has made asides.
type Handler struct {
	Values Values // as they were when it began
	Waits  []HandlerWait
}

func (s *State) handle(h *Handled) {
	if t, wait := s.Turn, h.Wait; wait != nil {
		if t.Handlers == nil {
			t.Handlers = map[string]*Handler{}
		}
		if len(t.Asides(wait.For)) == 0 {
			t.Handlers[wait.For] = &Handler{Values: maps.Clone(s.Extensions.Values[h.Extension])}
		}
		t.Handlers[wait.For].Waits = append(t.Handlers[wait.For].Waits, *wait)
	}
	for key, value := range h.Writes {
		s.Extensions.write(h.Extension, key, value)
	}
}

// write never changes a map in place, as Bounds that were sent hold the old one.
func (e *Extensions) write(extension, key string, value json.RawMessage) {
	values, all := Values{}, map[string]Values{}
	maps.Copy(values, e.Values[extension])
	maps.Copy(all, e.Values)
	if values[key] = value; value == nil || string(value) == "null" {
		delete(values, key)
	}
	all[extension], e.Values = values, all
}

// inherit takes whatever the parent has changed since it last said. A guard often
// goes by its state, which must hold for a child as well.
func (e *Extensions) inherit(b *Bounds) {
	for _, side := range []map[string]Values{e.inherited, b.Values} {
		for extension, values := range side {
			for key := range values {
				if now := b.Values[extension][key]; !bytes.Equal(now, e.inherited[extension][key]) {
					e.write(extension, key, now)
				}
			}
		}
	}
	e.inherited, e.Guards = b.Values, slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Guards, b.Guards))))
}
