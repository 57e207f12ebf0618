package agentworker

import (
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
)

// bundledOn reports whether a bundled extension, web or browser, is neither
// switched off nor replaced by a file. With no catalog yet, it is.
func (*run) bundledOn(known *catalog.Set, name string) bool {
	if known == nil {
		return true
	}
	on, switched := known.Switches[name]
	return (on || !switched) && !slices.ContainsFunc(known.Extensions, func(e catalog.Extension) bool { return strings.EqualFold(e.Name, name) })
}
