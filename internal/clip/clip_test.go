package clip

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestCuts(t *testing.T) {
	word, rest := FirstWord(" add\u00a0 a  b\n")
	for i, c := range [][2]string{
		{Chars("héllo", 5), "héllo"}, {Chars("héllo", 2), "hé…"}, {Fit("héllo", 5), "héllo"}, {Fit("héllo", 3), "hé…"}, {Fit("ab…", 2), "a…"},
		{Line(" a\n\tb c ", 3), "a b…"}, {Bytes("héllo", 2), "h…"}, {Bytes("hé", 3), "hé"}, {Tail("héllo", 4), "llo"},
		{word, "add"}, {rest, "a  b"},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d: got %q, want %q", i, c[0], c[1])
		}
	}
}

func TestCutsKeepWholeCharactersWithinTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, n := rapid.String().Draw(t, "text"), rapid.IntRange(1, 12).Draw(t, "n")
		head, tail, fit := Head(text, n), Tail(text, n), Fit(text, n)
		if !strings.HasPrefix(text, head) || !strings.HasSuffix(text, tail) || max(len(head), len(tail), utf8.RuneCountInString(fit)) > n {
			t.Fatalf("head %q, tail %q, fit %q", head, tail, fit)
		}
		for _, cut := range []string{head, tail, fit, Chars(text, n), Bytes(text, n), Line(text, n)} {
			if !utf8.ValidString(cut) {
				t.Fatalf("%q holds half a character", cut)
			}
		}
	})
}

func TestEndKeepsTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tail, all := End{Limit: 8}, ""
		for _, part := range rapid.SliceOf(rapid.StringMatching(`[a-z]{0,20}`)).Draw(t, "parts") {
			_, _ = tail.Write([]byte(part))
			all += part
		}
		want := all
		if len(all) > 8 {
			want = "[" + strconv.Itoa(len(all)-8) + " earlier bytes are left out]\n" + all[len(all)-8:]
		}
		if got := tail.Take(); got != want || tail.Take() != "" {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
