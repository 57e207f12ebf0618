package scripts

import (
	"slices"
	"sync"

	"github.com/wilco/wilco/gate"
)

// Pins knows the scripts that approved commands are running. A shell reads
// a script as it goes, so another session of the workspace could otherwise add
// to one what nobody approved. Such sessions are always in one process.
type Pins struct {
	mu    sync.Mutex
	rules map[string][]string // by workspace; a rule appears once for each command
}

// Pin holds from before a command runs until it has ended.
func (s *Pins) Pin(workspace string, names []string) (unpin func()) {
	rules := gate.EditRules(names)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rules == nil {
		s.rules = map[string][]string{}
	}
	s.rules[workspace] = append(s.rules[workspace], rules...)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		left := s.rules[workspace]
		for _, rule := range rules {
			i := slices.Index(left, rule)
			left = slices.Delete(left, i, i+1)
		}
		if s.rules[workspace] = left; len(left) == 0 {
			delete(s.rules, workspace)
		}
	}
}

// AskRules make a change to a pinned script ask.
func (s *Pins) AskRules(workspace string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rules[workspace])
}
