package library

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/internal/lazyre"
)

// Source is where a plugin is fetched from. A stored one holds no credentials.
type Source struct {
	Location string `json:"location"` // a git URL, or a folder's absolute path
	Git      bool   `json:"git,omitempty"`
	Ref      string `json:"ref,omitempty"`
	Path     string `json:"path,omitempty"` // of a folder within it
	// Entry is set if that is a marketplace, which calls itself Marketplace.
	Entry       string `json:"entry,omitempty"`
	Marketplace string `json:"marketplace,omitempty"`
}

func (s Source) String() string {
	text := s.Location
	if s.Entry != "" {
		text = s.Entry + "@" + text
	}
	if s.Ref != "" {
		text += " --ref " + s.Ref
	}
	if s.Path != "" {
		text += " --path " + s.Path
	}
	return text
}

func (s Source) samePlace(other Source) bool {
	return s.Location == other.Location && s.Path == other.Path
}

// Wish is a source as someone typed it.
type Wish struct{ Source, Name, Ref, Path string }

var (
	namedSource = lazyre.New(`^([\pL\pN][\pL\pN\pM._-]*)@(.+)$`)
	refSuffix   = lazyre.New(`^(.+)#(\w[\w./+-]*)$`)
	githubRepo  = lazyre.New(`^\w[\w.-]*/\.?\w[\w.-]*$`)
	wholeCommit = lazyre.New(`^[0-9a-fA-F]{40}$`)
)

// source also knows the marketplaces of the installed plugins by name. Its
// errors do not quote a source with an @, which may be a URL with a password.
func (w Wish) source(installed []Plugin) (s Source, name string, err error) {
	text, name := strings.TrimSpace(w.Source), strings.TrimSpace(w.Name)
	typed := fmt.Sprintf("%.200q", text)
	if strings.Contains(text, "@") {
		typed = "the source"
	}
	// In git@example.com:team/tools.git, git is no plugin.
	if parts := namedSource.FindStringSubmatch(text); parts != nil && name == "" && !isFolder(text) &&
		(strings.Contains(parts[2], "://") || strings.Contains(parts[2], "@") || !workspace.IsGitURL(text)) {
		name, text = parts[1], parts[2]
	}
	if s.Ref = strings.TrimSpace(w.Ref); !isFolder(text) && s.Ref == "" {
		if parts := refSuffix.FindStringSubmatch(text); parts != nil {
			text, s.Ref = parts[1], parts[2]
		}
	}
	if s.Path, err = innerPath(w.Path); err != nil {
		return s, name, err
	}
	known := slices.IndexFunc(installed, func(p Plugin) bool { return text != "" && strings.EqualFold(p.Source.Marketplace, text) })
	switch {
	case known >= 0 && name != "" && !isFolder(text):
		from := installed[known].Source
		s.Location, s.Path, s.Ref = from.Location, cmp.Or(s.Path, from.Path), cmp.Or(s.Ref, from.Ref)
		s.Git = from.Git || s.Ref != ""
	case isFolder(text):
		bare := isFolder(filepath.Join(text, "objects")) && isFolder(filepath.Join(text, "refs"))
		s.Location, err = filepath.Abs(text)
		s.Git = bare || s.Ref != ""
	case workspace.IsGitURL(text):
		s.Location, s.Git = text, true
	default:
		err = fmt.Errorf("%s is not a folder, a git URL or the marketplace of an installed plugin; write a URL in full, as in https://github.com/team/tools", typed)
	}
	return s, name, err
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// innerPath gives "" for the top.
func innerPath(written string) (string, error) {
	switch name := path.Clean(strings.TrimSpace(written)); {
	case name == ".":
		return "", nil
	case !filepath.IsLocal(name):
		return "", fmt.Errorf("the path %.100q leads outside the source; give one from its top, such as plugins/deploy", written)
	default:
		return name, nil
	}
}

// remote reads an entry's source that is not in its marketplace's own folder.
func remote(from catalog.PluginSource) (workspace.Export, error) {
	export := workspace.Export{URL: strings.TrimSpace(from.URL), Revision: strings.TrimSpace(cmp.Or(from.SHA, from.Ref)), Foreign: true}
	switch repo := strings.TrimSpace(from.Repo); {
	case !slices.Contains([]string{"github", "url", "git-subdir"}, from.Kind):
		return export, fmt.Errorf("its source is of the kind %.30q, and Wilco fetches only paths, github, url and git-subdir; put its files in a folder, and add that", from.Kind)
	case from.SHA != "" && !wholeCommit.MatchString(export.Revision):
		return export, errors.New(`its "sha" must be the 40 digits of a commit`)
	case from.Kind == "github" && !githubRepo.MatchString(repo):
		return export, errors.New(`its "repo" must be written as OWNER/NAME`)
	case from.Kind == "github":
		export.URL = githubURL(repo)
	case from.Kind == "git-subdir" && githubRepo.MatchString(export.URL):
		export.URL = githubURL(export.URL)
	}
	return export, nil
}

func githubURL(repo string) string {
	return "https://github.com/" + strings.TrimSuffix(repo, ".git") + ".git"
}
