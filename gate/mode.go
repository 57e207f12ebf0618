package gate

import (
	"fmt"
	"slices"
	"strings"
)

// Mode says what happens to a call that no rule matches.
type Mode string

// The modes, strictest first.
const (
	Plan     Mode = "plan"
	Manual   Mode = "manual"
	CodeOnly Mode = "code-only"
	Auto     Mode = "auto"
)

var modes = []Mode{Plan, Manual, CodeOnly, Auto}

// ModeNames lists the modes, strictest first.
func ModeNames() (names []string) {
	for _, mode := range modes {
		names = append(names, string(mode))
	}
	return names
}

// ParseMode reads a mode's name or alias, whatever its case and spacing.
func ParseMode(name string) (Mode, error) {
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.Join(strings.Fields(strings.ToLower(name)), "")) {
	case "plan":
		return Plan, nil
	case "manual", "default":
		return Manual, nil
	case "codeonly", "autowrite", "acceptedits":
		return CodeOnly, nil
	case "auto", "fullauto":
		return Auto, nil
	}
	return "", fmt.Errorf("unknown mode %q: use plan, manual, code-only or auto", name)
}

// Looser reports whether m lets more run unasked than the other mode does.
func (m Mode) Looser(than Mode) bool {
	return slices.Index(modes, m) > slices.Index(modes, than)
}
