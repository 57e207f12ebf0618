package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/wilco/wilco/internal/lazyre"
)

var (
	percentEscape = lazyre.New(`%[0-9A-F]{2}`)
	// JavaScript leaves these alone in a URL.
	unescapeMarks = strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")
)

// disguises spells a text in the ways that programs commonly print it.
func disguises(text string) []string {
	inJSON := func(escapeHTML bool) string {
		quoted := quoteJSON(text, escapeHTML)
		return string(quoted[1 : len(quoted)-1])
	}
	inHex, query := hex.EncodeToString([]byte(text)), url.QueryEscape(text)
	strict := strings.ReplaceAll(query, "+", "%20")
	all := []string{
		text, inJSON(false), inJSON(true), asciiOnly(inJSON(false)), inHex, strings.ToUpper(inHex),
		query, strict, url.PathEscape(text), url.User(text).String(), unescapeMarks.Replace(strict),
		strings.ReplaceAll(strict, "%2F", "/"), percentEscape.ReplaceAllStringFunc(strict, strings.ToLower),
		strings.ReplaceAll(text, "'", `'\''`),
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		all = append(all, encoding.EncodeToString([]byte(text)), encoding.EncodeToString([]byte(text+"\n")))
		// Within longer data, the characters at each end depend on the neighbours too.
		for before := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, before), text...))
			all = append(all, encoded[(before*8+5)/6:(before+len(text))*8/6])
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// A token's first bytes name its issuer, and are no secret.
const leastClipped, mostClipped = 16, 256

// clipped gives what may be left of a token in text that was cut to fit.
func clipped(token string) (starts []string) {
	if strings.Contains(token, "://") || strings.ContainsFunc(token, unicode.IsSpace) { // its start is ordinary text
		return nil
	}
	for end := range token {
		if leastClipped <= end && end <= mostClipped {
			starts = append(starts, token[:end]+"…")
		}
	}
	return starts
}

func asciiOnly(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			b.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// longLine is the length from which a line of a file is unlikely to occur elsewhere.
const longLine = 40

var (
	// setting is a key and its value in YAML, JSON, INI, .env or .netrc.
	setting = lazyre.New(`([\w.-]+)(?:["']?[ \t]*[:=][ \t]*)("(?:[^"\\]|\\.)*"|'[^']*'|[^\s{\[]\S*)|\b(password)[ \t]+([^\s:=]\S*)`)
	// A public key's value describes the secret, and turns up in honest output.
	publicKey   = lazyre.New(`(?i)(name|cluster|context|server|host|user|namespace|version|kind|type|mode|region|project(.id)?|email|ur[il]|file|path|command|provider|hint)$`)
	privateKey  = lazyre.New(`(?i)pass|pwd|secret|token|credential|auth$|key(.data)?$`)
	urlPassword = lazyre.New(`://[^\s/:@]*:([^\s/]+)@`)
	// credential is what follows an HTTP scheme, or ends a line of .pgpass.
	credential = lazyre.New(`(?im)\b(?:bearer|basic|authorization:[ \t]*token)[ \t]+([\w.~+/-]+=*)["']?[ \t\r,]*$|^[^:\s]+:(?:\d+|\*):[^:\s]+:[^:\s]+:(\S+)`)
	urlPath    = lazyre.New(`://[^/?]*(.*)`)
	word       = lazyre.New(`[\w+/.~-]{20,}=*`)
	unbroken   = lazyre.New(`[A-Za-z0-9+]{16,}`)
	bareValue  = lazyre.New(`^[^\s:=#;\[-][^\s:=]*=*$`)
)

// sensitiveParts gives the pieces of a secret that would do harm by themselves:
// the password in a URL or a header, and the long lines, keys and tokens of a file.
func sensitiveParts(secret string) (parts []string) {
	add := func(part string) {
		if part = strings.TrimSpace(part); len(part) >= MinLength && part != secret {
			parts = append(parts, part)
		}
	}
	// A value may be a file in its turn, as a kubeconfig's client key is.
	addValue := func(value string) {
		add(value)
		if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && isText(string(decoded)) {
			value = string(decoded)
			add(value)
		}
		if len(value) < len(secret) && strings.Contains(value, "\n") {
			parts = append(parts, sensitiveParts(value)...)
		}
	}
	for _, m := range urlPassword.FindAllStringSubmatch(secret, -1) {
		add(m[1])
		if plain, err := url.PathUnescape(m[1]); err == nil {
			add(plain)
		}
	}
	for _, m := range credential.FindAllStringSubmatch(secret, -1) {
		addValue(m[1] + m[2])
	}
	if !strings.Contains(secret, "\n") && !strings.HasPrefix(secret, "{") {
		return parts
	}
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		rest := setting.ReplaceAllStringFunc(line, func(pair string) string {
			m := setting.FindStringSubmatch(pair)
			switch key := m[1] + m[3]; {
			case publicKey.MatchString(key): // but a webhook's path is a token
				return urlPath.ReplaceAllString(urlPath.FindString(pair), "$1")
			case privateKey.MatchString(key):
				addValue(unquote(m[2] + m[4]))
			}
			return pair
		})
		if bareValue.MatchString(line) || rest == line && len(line) >= longLine && !strings.HasPrefix(line, "-----") {
			add(line)
		}
		for _, token := range word.FindAllString(rest, -1) {
			if slices.ContainsFunc(unbroken.FindAllString(token, -1), looksRandom) {
				addValue(token)
			}
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

func unquote(value string) string {
	var text string
	if strings.HasPrefix(value, `"`) && json.Unmarshal([]byte(value), &text) == nil {
		return text
	}
	return strings.Trim(value, `"'`)
}

func isText(data string) bool {
	return utf8.ValidString(data) && !strings.ContainsFunc(data, func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) })
}

// looksRandom tells a token from a name such as provideClusterInfo, by how few
// of its characters are lower-case letters.
func looksRandom(run string) bool {
	others := 0
	for _, c := range run {
		if !unicode.IsLower(c) {
			others++
		}
	}
	return others*5 > len(run)
}
