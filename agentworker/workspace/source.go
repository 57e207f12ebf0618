package workspace

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/wilco/wilco/internal/folder"
	"github.com/wilco/wilco/internal/lazyre"
)

type sourceKind int

const (
	nothing sourceKind = iota
	plainFolder
	localRepository
	remoteRepository
)

// source is what a workspace is made from.
type source struct {
	kind     sourceKind
	location string // a real path, or a URL without credentials

	// What an HTTP URL held, and the scheme and host that may be told.
	user, password, site string
}

// CheckSource reports what is wrong with a source, without using the network.
func CheckSource(source string) error {
	_, err := parseSource(source)
	return err
}

// Reach tries a source as a worker with that environment would, and copies
// nothing. It gives the source's name, without credentials.
func Reach(ctx context.Context, text string, env []string) (name string, err error) {
	s, err := parseSource(text)
	switch {
	case err != nil || s.kind == nothing:
	case s.kind == plainFolder:
		if _, err = os.ReadDir(s.location); err != nil {
			err = fmt.Errorf("%w; let the user that runs Wilco read it", err)
		}
	default:
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		if _, err = reaching(s, env).run(ctx, "ls-remote", "--", s.location, "HEAD"); err != nil {
			err = s.unreachable(err)
		}
	}
	return s.location, err
}

func (s source) unreachable(cause error) error {
	return fmt.Errorf("fetching %s failed (%w); check that git clone works there, without a prompt, for the user that runs Wilco", s.location, cause)
}

// sshShorthand matches git@example.com:team/api.git.
var sshShorthand = lazyre.New(`^(\w[\w.-]*@)?\w[\w.-]*:[^:@]+$`)

func parseSource(text string) (source, error) {
	text = strings.TrimSpace(text)
	var s source
	var err error
	switch {
	case text == "":
	case strings.Contains(text, "://"):
		s, err = parseURL(text, "workspace")
	case sshShorthand.MatchString(text) && !folder.Exists(text):
		s = source{kind: remoteRepository, location: text}
	default:
		s, err = parseFolder(text)
	}
	if err == nil && (s.kind == localRepository || s.kind == remoteRepository) {
		if _, missing := exec.LookPath("git"); missing != nil {
			err = fmt.Errorf("the workspace %s is a git repository, but git is not on PATH; install git", s.location)
		}
	}
	return s, err
}

// parseURL never quotes a bad URL, since any part of it may be a password.
func parseURL(text, what string) (source, error) {
	malformed := errors.New("the " + what + " URL is malformed; write it as https://example.com/team/api.git, " +
		"with no ? or #, and percent-encode any punctuation in a password")
	u, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, "?#") {
		return source{}, malformed
	}
	if u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") {
		return parseFolder(u.Path)
	}
	s := source{kind: remoteRepository}
	password, hasPassword := u.User.Password()
	// An @ in the path is the end of a password that held a slash.
	if u.Hostname() == "" || u.Host[0] == '-' || strings.Contains(u.EscapedPath(), "@") ||
		strings.ContainsFunc(u.User.Username()+password, unicode.IsControl) {
		return source{}, malformed
	}
	switch u.Scheme {
	case "http", "https":
		s.user, s.password, s.site = u.User.Username(), password, u.Scheme+"://"+u.Host
		u.User = nil
	case "ssh", "git":
		if hasPassword {
			return source{}, errors.New("the " + what + " URL holds a password, which only https can use; remove it and use an SSH key")
		}
	default:
		return source{}, errors.New("the " + what + " URL must start with https://, http://, ssh://, git:// or file:///")
	}
	s.location = u.String()
	return s, nil
}

func parseFolder(path string) (source, error) {
	info, err := os.Stat(path)
	if err != nil {
		if i := strings.LastIndex(path, "@"); i >= 0 {
			path = "…" + path[i:] // perhaps a mistyped URL with a password
		}
		return source{}, fmt.Errorf("cannot open the workspace folder %s: %w; set workspace: to a folder or a git URL", path, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return source{}, fmt.Errorf("the workspace %s is not a folder; set workspace: to a folder or a git URL", path)
	}
	if path, err = realPath(path); err != nil {
		return source{}, err
	}
	has := func(name string) bool { return folder.Exists(filepath.Join(path, name)) }
	if has(".git") || has("HEAD") && has("objects") && has("refs") {
		return source{kind: localRepository, location: path}, nil
	}
	return source{kind: plainFolder, location: path}, nil
}
