package firstrun

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualsLinksResolveAndTheReadmeHasEveryPage(t *testing.T) {
	t.Parallel()
	const readme = "../../README.md"
	var (
		code    = regexp.MustCompile("(?ms)^```.*?^```")
		link    = regexp.MustCompile(`\]\(([^:)#]*)(?:#([^)]+))?\)`)
		heading = regexp.MustCompile(`(?m)^#+ (.+)`)
		marks   = regexp.MustCompile(`[^\w -]`)
	)
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	texts, anchors := map[string]string{}, map[string]bool{}
	for _, page := range append(pages, readme) {
		text, err := os.ReadFile(page)
		must(t, err)
		texts[page] = code.ReplaceAllString(string(text), "")
		for _, title := range heading.FindAllStringSubmatch(texts[page], -1) {
			anchors[page+"#"+strings.ReplaceAll(strings.ToLower(marks.ReplaceAllString(title[1], "")), " ", "-")] = true
		}
	}
	for page, text := range texts {
		if page != readme && !strings.Contains(texts[readme], "](docs/"+filepath.Base(page)+")") {
			t.Errorf("the README does not lead to %s", page)
		}
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || match[2] != "" && !anchors[target+"#"+match[2]] {
				t.Errorf("%s: %s leads nowhere", page, match[0][1:])
			}
		}
	}
}
