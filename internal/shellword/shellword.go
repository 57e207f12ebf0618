// Package shellword writes text for a shell.
package shellword

import "strings"

// Quote makes text one word for bash.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
