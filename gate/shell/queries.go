package shell

import (
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

var (
	// versioned programs print their version and load none of the project's
	// code, which yarn, pnpm and cargo may.
	versioned = lazyre.New(`^(python[0-9.]*|node|npm|ruby|perl|java|gcc|g\+\+|cc|clang|make|cmake|bash|curl|tar)$`)
	tarLists  = lazyre.New(`^-?[vzjJ]*t[vzjJ]*f$`)
)

// query handles the forms in which a program that can change things only
// answers a question, and reports whether this is one.
func (r *run) query() bool {
	if slices.ContainsFunc(r.words, func(w word) bool { return !w.known() || w.glob }) {
		return false
	}
	switch args := texts(r.words); len(args) {
	case 0:
		return r.name == "less" || r.name == "more" // without a terminal they copy their input
	case 1:
		return args[0] == "--version" && versioned.MatchString(r.name) ||
			slices.Contains([]string{"go version", "node -v", "npm -v", "python -V", "python3 -V", "java -version"}, r.name+" "+args[0])
	case 2:
		// To tar, a name with a colon is on another machine; unzip expands globs itself.
		lists := r.name == "tar" && tarLists.MatchString(args[0]) || r.name == "unzip" && args[0] == "-l"
		if lists = lists && !strings.HasPrefix(args[1], "-") && !strings.ContainsAny(args[1], ":*?["); lists {
			r.use(Read, Reach{}, r.words[1])
		}
		return lists
	}
	return false
}
