package gate

import (
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

// shortOptions is a cluster such as -rf, and not a long option such as -delete.
var shortOptions = lazyre.New(`^-[A-Za-z]{1,4}$`)

// optionWords gives the words of a pattern that names options and has one star,
// at its end. For any other it gives nil.
func optionWords(spec string) []string {
	prefix, starred := strings.CutSuffix(spec, "*")
	if !starred || !strings.Contains(prefix, " -") || strings.ContainsAny(prefix, "*'\"|&;<>\n") {
		return nil
	}
	return strings.Fields(strings.TrimSuffix(spec, " *"))
}

// matchesReordered reports whether a command has all of the pattern's words,
// with the options anywhere and grouped in any way, as in rm -f -r.
func (p *commandPattern) matchesReordered(command []string) bool {
	if len(p.words) == 0 || p.words[0] != command[0] {
		return false
	}
	rest := command[1:]
	for _, word := range p.words[1:] {
		if strings.HasPrefix(word, "-") {
			if !hasOption(command[1:], word) {
				return false
			}
			continue
		}
		at := slices.IndexFunc(rest, newWildcard(word).match)
		if at < 0 {
			return false
		}
		rest = rest[at+1:]
	}
	return true
}

func hasOption(arguments []string, option string) bool {
	pattern, letters := newWildcard(option), ""
	for _, argument := range arguments {
		if name, _, _ := strings.Cut(argument, "="); pattern.match(argument) || name == option {
			return true
		} else if shortOptions.MatchString(argument) {
			letters += argument
		}
	}
	option = strings.TrimSuffix(option, "*")
	return shortOptions.MatchString(option) && strings.Trim(option, letters) == ""
}
