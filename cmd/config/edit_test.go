package config

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/joho/godotenv"
	"pgregory.net/rapid"
)

func TestAddingAnAdminKeepsEveryLine(t *testing.T) {
	const added = `admins: ["slack:U1","slack:U2"]` + "\n"
	for text, want := range map[string]string{
		"":                                     "people:\n  " + added,
		"# ours\nmode: plan":                   "# ours\nmode: plan\npeople:\n  " + added,
		"people:\nmode: plan\n":                "people:\n  " + added + "mode: plan\n",
		"people:\n    users: ['slack:*']\n":    "people:\n    " + added + "    users: ['slack:*']\n",
		"people:\n  admins: [slack:U1] # me\n": "people:\n  # admins: [slack:U1] # me\n  " + added,
		"people:\n  admins:\n  - slack:U1\n\n  users: []\n": "people:\n  # admins:\n  # - slack:U1\n  " + added + "\n  users: []\n",
		"people: {admins: [slack:U1], users: [slack:U3]}\n": "", // refused
	} {
		got, err := withKey("wilco.yaml", text, "people.admins", `["slack:U1","slack:U2"]`, func(f *file) { f.People.Admins = []string{"slack:U1", "slack:U2"} })
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%q became %q (%v), want %q", text, got, err, want)
		}
	}
}

func TestSettingAVariableChangesNoOther(t *testing.T) {
	pieces := []string{"KEY=old", "export KEY = 'x y' # note", "KEY=\"two\nlines\"", "OTHER='a\nKEY=inside'", "KEY_2=$KEY", "# KEY=c", "", "A=1"}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "lines"), "\n")
		value := rapid.StringMatching(`[a-zA-Z0-9$#" =-]{1,12}`).Draw(t, "value")
		want, _ := godotenv.Unmarshal(text)
		want["KEY"] = value
		edited, err := withVariable(text, "KEY", value)
		if got, _ := godotenv.Unmarshal(edited); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q became %q: %v", text, edited, err)
		}
		if !strings.HasPrefix(strings.ReplaceAll(edited, "# ", ""), strings.ReplaceAll(text, "# ", "")) {
			t.Fatalf("%q lost something as %q", text, edited)
		}
	})
}

func TestSavingGoesThroughLinksAndSparesOtherEncodings(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Symlink("real", DotEnv); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{"\uFEFFA=1\r\n": "A=1\nB=2\n", "# caf\xe9\n": "# caf\xe9\n"} {
		if err := os.WriteFile("real", []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		err := SetVariables(map[string]string{"B": "2"})
		if got, _ := os.ReadFile("real"); string(got) != want || (err != nil) != (text == want) {
			t.Errorf("%q became %q (%v), want %q", text, got, err, want)
		}
	}
}
