package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wilco/wilco/internal/lazyre"
)

// DotEnv is read from the current folder.
const DotEnv = ".env"

// Env is where things are, as the environment says.
type Env struct {
	ConfigPath string
	configSet  bool // so that a missing file is an error
	DataDir    string
	Listen     string
}

// Getenv ignores the stray spaces that come with a pasted token.
func Getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// LoadEnv adds what .env sets and the environment does not, then reads it.
func LoadEnv() (env Env, err error) {
	if err := loadDotEnv(); err != nil {
		return env, err
	}
	env.configSet = Getenv("WILCO_CONFIG") != ""
	if env.ConfigPath, err = filepath.Abs(cmp.Or(Getenv("WILCO_CONFIG"), "wilco.yaml")); err != nil {
		return env, err
	}
	if env.DataDir, err = absolute(cmp.Or(Getenv("WILCO_DATA_DIR"), "~/.wilco"), "."); err != nil {
		return env, fmt.Errorf("finding a folder for Wilco's data: %w; set WILCO_DATA_DIR", err)
	}
	env.Listen = cmp.Or(Getenv("WILCO_LISTEN"), "127.0.0.1:7420")
	if _, _, err := net.SplitHostPort(env.Listen); err != nil {
		return env, fmt.Errorf("WILCO_LISTEN is %q; write it as HOST:PORT, such as 127.0.0.1:7420", env.Listen)
	}
	return env, nil
}

// LocalURL is where this machine reaches its server.
func (e Env) LocalURL() string {
	host, port, _ := net.SplitHostPort(e.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// ListensHere reports whether the address is one of this machine's. A .env in
// someone else's project could name any.
func (e Env) ListensHere() bool {
	host, _, _ := net.SplitHostPort(e.Listen)
	ips, err := net.LookupIP(cmp.Or(host, "127.0.0.1"))
	return err == nil && !slices.ContainsFunc(ips, func(ip net.IP) bool { return !isOwn(ip) })
}

func isOwn(ip net.IP) bool {
	if ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	own, _ := net.InterfaceAddrs() // without them, none is
	return slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// StorePath is the file of the built-in store.
func (e Env) StorePath() string { return filepath.Join(e.DataDir, "wilco.db") }

// CheckRole fails unless a process can have the role in this environment.
func CheckRole(role string) error {
	if role != "all" && role != "bot" && role != "worker" {
		return fmt.Errorf("there is no role %q; use --role bot or --role worker, or leave it out to run both", role)
	} else if role != "all" && (Getenv("NATS_URL") == "" || Getenv("REDIS_URL") == "") {
		return fmt.Errorf("--role %s runs one side only, so it needs shared servers; set NATS_URL and REDIS_URL", role)
	}
	return nil
}

// JSONLogs reads WILCO_LOG_FORMAT.
func JSONLogs() (bool, error) {
	switch format := Getenv("WILCO_LOG_FORMAT"); strings.ToLower(format) {
	case "", "text":
		return false, nil
	case "json":
		return true, nil
	default:
		return false, fmt.Errorf("WILCO_LOG_FORMAT is %q; use text or json", format)
	}
}

func loadDotEnv() error {
	if info, err := os.Stat(DotEnv); err != nil || info.IsDir() { // a Python environment often has the name
		return nil
	}
	text, err := readText(DotEnv)
	if err != nil {
		return err
	}
	values, err := godotenv.UnmarshalBytes(text)
	if _, nameless := values[""]; err != nil || nameless {
		// The parser's own error quotes the file, secrets included.
		return fmt.Errorf("%s line %d cannot be read; write each line as NAME=value, and close every quote", DotEnv, firstBadLine(string(text)))
	}
	expanded := withReferencesMarked(string(text))
	for name := range values {
		if os.Getenv(name) == "" {
			value, ok := fillReferences(expanded[name])
			if !ok {
				return fmt.Errorf("%s: the value of %s has a $ that names no variable; put the value in single quotes to keep the $", DotEnv, name)
			}
			if err := os.Setenv(name, value); err != nil {
				return fmt.Errorf("%s: %s: %w", DotEnv, name, err)
			}
		}
	}
	return nil
}

var (
	reference       = lazyre.New(`\$[({]*([A-Z0-9_]+)`)
	markedReference = lazyre.New("\x00\\w+\x00")
)

// withReferencesMarked parses a valid .env. The parser would silently drop each
// $NAME that the file does not set, as in a password, so those are left marked.
func withReferencesMarked(text string) map[string]string {
	var marks strings.Builder
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		fmt.Fprintf(&marks, "%s='\x00%[1]s\x00'\n", match[1])
	}
	values, _ := godotenv.Unmarshal(marks.String() + text)
	return values
}

func fillReferences(value string) (filled string, ok bool) {
	ok = true
	filled = markedReference.ReplaceAllStringFunc(value, func(mark string) string {
		text, set := os.LookupEnv(strings.Trim(mark, "\x00"))
		ok = ok && set
		return text
	})
	return filled, ok
}

func firstBadLine(text string) int {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		values, err := godotenv.Unmarshal(line)
		if _, nameless := values[""]; err != nil || nameless {
			return i + 1
		}
	}
	return len(lines)
}

// readText reads a small text file as UTF-8, or as its byte order mark says.
func readText(path string) ([]byte, error) {
	raw, err := readFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	return []byte(lineEndings.Replace(string(text))), err
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err == nil && len(text) > maxFileBytes {
		err = &fs.PathError{Op: "read", Path: path, Err: errors.New("it is larger than 4 MiB; check that this is the right file")}
	}
	return text, err
}

// absolute resolves ~ and relative paths.
func absolute(path, base string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		return filepath.Join(home, path[1:]), err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	return filepath.Abs(path)
}
