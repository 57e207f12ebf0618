package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func toJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func wrap(text, ending string) string {
	return regexp.MustCompile(`.{7}`).ReplaceAllString(text, "$0"+ending)
}

func TestDisguisesAreRedacted(t *testing.T) {
	const secret = `n0t/a "real"<p@ss>\wörd?`
	r := New(map[string]string{"S": secret + "\n"})
	for _, text := range []string{
		secret, b64(secret), b64(secret + "\n"), hex.EncodeToString([]byte(secret)), fmt.Sprintf("% X", secret),
		url.QueryEscape(secret), url.PathEscape(secret), `n0t\/a \"real\"<p@ss>\\w\u00f6rd?`,
	} {
		if got := r.String("(" + text + ")"); got != "([redacted S])" {
			t.Errorf("%s: got %s", text, got)
		}
	}
	for _, text := range []string{
		`C:\` + secret, toJSON(toJSON(toJSON(secret))), b64("a" + secret + "z"), b64("ab" + secret + "z"),
		wrap(b64("a"+secret), "\r\n  "), toJSON(wrap(b64(secret), "\n")),
	} {
		got := r.String(text)
		if len(regexp.MustCompile(`\[redacted S\]|[\s"\\]`).ReplaceAllString(got, "")) > 8 || strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

const (
	keyLine    = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7Zm9vYmFyMTIz"
	keyFile    = "-----BEGIN PRIVATE KEY-----\n" + keyLine + "\nq8Lw0xYz1A==\n-----END PRIVATE KEY-----\n"
	publicPart = `apiVersion: v1
kind: Config
current-context: arn:aws:eks:eu-west-1:123456789012:cluster/production-eu
clusters:
- name: production-eu
  cluster:
    server: https://0A1B2C3D4E5F60718293A4B5C6D7E8F9.eks.example.com
users:
- name: deploy-robot
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      provideClusterInfo: true
`
)

var kubeconfig = publicPart + "    token: abcdef.0123456789abcdef\n    password: 'correct horse'\n    client-key-data: " + b64(keyFile) + "\n"

func TestFilesLoseTheirSecretsAndKeepTheirWords(t *testing.T) {
	for _, c := range []struct {
		file, public string
		private      []string
	}{
		{kubeconfig, publicPart, []string{"abcdef.0123456789abcdef", "correct horse", b64(keyFile), keyLine}},
		{strings.ReplaceAll(kubeconfig, "\n", "\r\n"), publicPart, []string{"abcdef.0123456789abcdef"}},
		{keyFile, "-----BEGIN PRIVATE KEY-----", []string{keyLine, "q8Lw0xYz1A==", hex.EncodeToString([]byte(keyLine))}},
		{toJSON(map[string]string{"project_id": "shop-production", "private_key": keyFile}), "private_key shop-production", []string{keyLine}},
		{"[production]\nregion = eu-central-1\naws_secret_access_key = wJal/K7MD/bPxR\n", "[production] region = eu-central-1", []string{"wJal/K7MD/bPxR"}},
		{"A=b\nHOOK_URL=https://hooks.example.com/T1/Xk29fLq0Zr7Vb3Nw8Pd4\n", "https://hooks.example.com", []string{"/T1/Xk29fLq0Zr7Vb3Nw8Pd4"}},
		{"header = \"Authorization: Bearer plum-otter\"\r\nsilent\r\n", "Authorization: Bearer", []string{"plum-otter"}},
		{"Basic " + b64("bob:swordfish"), "Basic", []string{b64("bob:swordfish"), "bob:swordfish"}},
		{"db.example.com:5432:shop:app:swordfish\n", "db.example.com:5432 shop app", []string{"swordfish"}},
		{"machine git.example.com\npassword swordfish\n", "git.example.com password", []string{"swordfish"}},
		{"postgres://app:hunter%402024@db.example.com/shop", "postgres://app@db.example.com/shop", []string{"hunter@2024", "hunter%402024"}},
	} {
		r := New(map[string]string{"F": c.file})
		if got := r.String(c.public); got != c.public {
			t.Errorf("ordinary words were lost: %s", got)
		}
		for _, text := range append(c.private, c.file, b64(strings.TrimSpace(c.file))) {
			if got := r.String(text); strings.Trim(got, "\r\n") != "[redacted F]" {
				t.Errorf("%q: got %q", text, got)
			}
		}
	}
}

func TestOverlappingSecretsAreBothNamed(t *testing.T) {
	r := New(map[string]string{"A": "abcdefgh", "B": "efghijkl", "C": "--abcdefgh--", "SHORT": "x"})
	if got := r.String("x abcdefghijkl --abcdefgh-- --abcdefgh-"); got != "x [redacted A][redacted B] [redacted C] --[redacted A]-" {
		t.Error(got)
	}
}

func TestATokenThatWasClippedIsRedacted(t *testing.T) {
	const token = "sk-ant-api03-Qm9vc3RlcnMgYXJlIGdv"
	r := New(map[string]string{"KEY": token})
	for n := range len(token) {
		text, want := "a "+token[:n]+"… b", "a [redacted KEY] b"
		if n < leastClipped {
			want = text
		}
		if got := r.String(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestNilRedactorChangesNothing(t *testing.T) {
	r := New(nil)
	var out bytes.Buffer
	w := r.Writer(&out)
	_, err := io.Copy(w, r.Reader(strings.NewReader(r.String("text"))))
	if _, changed := r.JSON([]byte(`"a"`)); errors.Join(err, w.Close()) != nil || changed || out.String() != "text" || r.Markers("a") != nil {
		t.Fatal(out.String(), err, changed)
	}
}

// Small alphabets make overlaps and near misses common.
func drawCase(t *rapid.T, alphabet string) (r *Redactor, secrets []string, text string) {
	letters := rapid.RuneFrom([]rune(alphabet))
	secrets = rapid.SliceOfN(rapid.StringOfN(letters, MinLength, 12, -1), 1, 3).Draw(t, "secrets")
	named := map[string]string{}
	for i := range secrets {
		secrets[i] += "XY"[i%2:][:1] // never all filler
		secrets[i] = "X"[:rapid.IntRange(0, 1).Draw(t, "lead")] + secrets[i]
		named[fmt.Sprint(i)] = secrets[i]
	}
	piece := rapid.OneOf(rapid.StringOfN(letters, 0, 9, -1), rapid.SampledFrom(secrets), rapid.Just(secrets[0][:5]))
	return New(named), secrets, strings.ToValidUTF8(strings.Join(rapid.SliceOf(piece).Draw(t, "text"), ""), "")
}

func TestAnyChunkingGivesTheSameCleanText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, secrets, text := drawCase(t, rapid.SampledFrom([]string{"XY", "XYn\\ \n"}).Draw(t, "alphabet"))
		want := r.String(text)
		for _, secret := range secrets {
			if len(strings.TrimSpace(secret)) >= MinLength && strings.Contains(want, secret) {
				t.Fatalf("%q is left in %q", secret, want)
			}
		}
		var written bytes.Buffer
		w := r.Writer(&written)
		for rest := []byte(text); len(rest) > 0; {
			n, _ := w.Write(rest[:rapid.IntRange(1, len(rest)).Draw(t, "chunk")])
			rest = rest[n:]
		}
		read, err := io.ReadAll(r.Reader(iotest.OneByteReader(strings.NewReader(text))))
		if errors.Join(err, w.Close()) != nil || written.String() != want || string(read) != want {
			t.Fatalf("whole %q, written %q, read %q, %v", want, written.String(), read, err)
		}
	})
}

func TestJSONKeepsItsStructure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, _, text := drawCase(t, "XY\"\\,:<é\b")
		text = "_" + text // so that it is no JSON itself
		type entry struct {
			Text, Inner string
			N           int
		}
		data := toJSON(entry{text, toJSON([]string{text}), 7})
		out, changed := r.JSON([]byte(data))
		var got entry
		var inner []string
		if json.Unmarshal(out, &got) != nil || json.Unmarshal([]byte(got.Inner), &inner) != nil {
			t.Fatalf("broken: %s", out)
		}
		if want := r.String(text); got.Text != want || inner[0] != want || got.N != 7 || changed != (want != text) {
			t.Fatalf("got %s, want %q", out, want)
		}
	})
}

func TestJSONSeesThroughAnyEscapeAndSparesNumbers(t *testing.T) {
	out, _ := New(map[string]string{"PIN": "12345678"}).JSON([]byte(`{"a": 12345678, "12\u003345678": "{\"b\":\"\\u00312345678\"}"}`))
	if string(out) != `{"a": 12345678, "[redacted PIN]": "{\"b\":\"[redacted PIN]\"}"}` {
		t.Error(string(out))
	}
}

func TestStreamsHoldBackOnlyAPossibleStart(t *testing.T) {
	r := New(map[string]string{"S": "swordfish"})
	var out strings.Builder
	w := r.Writer(&out)
	if fmt.Fprint(w, "the sword"); out.String() != "the " {
		t.Errorf("got %q", out.String())
	}
	if fmt.Fprint(w, strings.Repeat(" ", maxGap+1)); out.Len() != len("the sword")+maxGap+1 {
		t.Errorf("endless space is held: %q", out.String())
	}
	got, err := io.ReadAll(r.Reader(io.MultiReader(strings.NewReader("the swordfis"), iotest.ErrReader(io.ErrClosedPipe))))
	if string(got) != "the " || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(kubeconfig, toJSON([]string{kubeconfig}))
	f.Add(`a","b":"c`, `{"x":"a","b":"c"}`)
	f.Fuzz(func(t *testing.T, secret, data string) {
		if out, _ := New(map[string]string{"S": secret}).JSON([]byte(data)); json.Valid([]byte(data)) && !json.Valid(out) {
			t.Fatal(string(out))
		}
	})
}

func BenchmarkCleanEntry(b *testing.B) {
	r := New(map[string]string{"KUBE": kubeconfig, "TOKEN": "tok_4f9a8b7c6d5e4f3a2b1c"})
	entry := []byte(toJSON(map[string]string{"text": strings.Repeat("func main() { return errors.New(\"a thing failed\") }\n", 20)}))
	for name, run := range map[string]func(){
		"JSON":       func() { r.JSON(entry) },
		"json.Valid": func() { json.Valid(entry) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(entry)))
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}

// Every byte of this text ends a match.
func BenchmarkOverlaps(b *testing.B) {
	r := New(map[string]string{"S": strings.Repeat("a", 4000)})
	for _, size := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.SetBytes(int64(size))
			for text := strings.Repeat("a", size); b.Loop(); {
				r.String(text)
			}
		})
	}
}
