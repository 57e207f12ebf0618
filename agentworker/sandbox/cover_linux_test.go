package sandbox

import (
	"strings"
	"testing"
)

func TestBoxHidesWhatIsCovered(t *testing.T) {
	f := open(t, Options{}).confined()
	f.want(Command{Script: `mkdir -p a/keys b; for name in .env open a/.env a/open a/keys/k b/open; do echo "$name" > "$name"; done; ln -s .env link; ln -s /etc a/out`}, "")
	const script = `cat .env link open a/.env a/open a/keys/k b/open 2>/dev/null; ls a | head -1`
	f.want(Command{Script: script, ReadOnly: true, Cover: []string{".env", "a/.env", "a/keys", "gone/x"}}, "open\na/open\nb/open\nkeys\n")
	if out, _ := f.run(Command{Script: script, ReadOnly: true}); !strings.Contains(out, "a/keys/k") {
		t.Errorf("the next command read %q", out)
	}
	for _, c := range []Command{{Cover: []string{".env"}}, {ReadOnly: true, Cover: []string{"\xff"}}, {ReadOnly: true, Cover: []string{"a/out/passwd"}}} {
		if _, err := f.Run(t.Context(), c); err == nil {
			t.Errorf("%+v ran", c)
		}
	}
}
