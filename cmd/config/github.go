package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/github"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/lazyre"
)

type githubSection struct {
	URL    string            `yaml:"url"`
	Token  secretSection     `yaml:"token"`
	Logins map[string]string `yaml:"logins"`
}

type pullRequestsSection struct {
	Repository string `yaml:"repository"`
	Base       string `yaml:"base"`
}

const githubTokenVariable = "GITHUB_TOKEN"

var (
	repositoryName = lazyre.New(`^(\w[\w-]*)/(\.?[\w-][\w.-]*?)(?:\.git)?$`)
	notABranch     = lazyre.New(`[[:cntrl:] ~^:?*\[\\]|\.\.|@\{|//|^[-/.]|[/.]$`)
	githubLogin    = lazyre.New(`^[A-Za-z0-9][\w-]{0,38}$`)
	githubToken    = lazyre.New(`^[!-~]{20,}$`)
)

// readPullRequests passes no repository on to a channel with a workspace of its
// own, whose commits were not meant for it.
func (c *Config) readPullRequests(written Scope, s *scope) error {
	if written.Workspace != nil {
		s.PullRequests = github.Target{}
	}
	section, path := written.PullRequests, s.path+"pull_requests"
	if section == nil {
		return nil
	}
	parts := repositoryName.FindStringSubmatch(strings.TrimSpace(section.Repository))
	base := strings.TrimSpace(section.Base)
	switch {
	case parts == nil:
		return c.src.errorAt(path+".repository", errors.New("write the repository as OWNER/NAME, such as team/api"))
	case notABranch.MatchString(base):
		return c.src.errorAt(path+".base", errors.New("this is not a branch's name; leave it out for the default branch"))
	case s.Workspace == "":
		return c.src.errorAt(path, errors.New("there is nothing to push; set workspace: to the repository too"))
	}
	s.PullRequests = github.Target{Owner: parts[1], Name: parts[2], Base: base}
	return nil
}

func (c *Config) readGitHub() (err error) {
	section := c.file.GitHub
	if c.github.Site, err = github.ParseSite(section.URL); err != nil {
		return c.src.errorAt("github.url", err)
	}
	if section.Token.Env != "" && section.Token.File != "" {
		return c.src.errorAt("github.token", errors.New("give env or file, not both"))
	}
	c.github.Logins = map[string]string{}
	for _, person := range slices.Sorted(maps.Keys(section.Logins)) {
		login := strings.TrimPrefix(strings.TrimSpace(section.Logins[person]), "@")
		id, err := gate.ParsePerson(person)
		if err == nil && (gate.IsGroup(id) || !githubLogin.MatchString(login)) {
			err = errors.New(`give one person's id and their GitHub login, as in "slack:U01": octocat`)
		}
		if err != nil {
			return c.src.errorAt("github.logins."+person, err)
		}
		c.github.Logins[id] = login
	}
	return nil
}

// githubToken also gives the file that holds it, if one does.
func (c *Config) githubToken() (token, file string, err error) {
	secret, file, err := c.readSecret(githubTokenVariable, c.file.GitHub.Token)
	if token = secret.Value; err == nil && file != "" {
		var text []byte
		text, err = readText(file)
		token = strings.TrimSpace(string(text))
	}
	if err == nil && !githubToken.MatchString(token) {
		err = errors.New("its value is not a token; give only the token, on one line")
	}
	return token, file, err
}

// GitHub gives a client, and any file that holds its token. The client is nil
// unless some channel opens pull requests.
func (c *Config) GitHub() (client *github.Client, files []string, err error) {
	options := c.github
	var file string
	options.Token, file, err = c.githubToken()
	if file != "" {
		files = []string{file}
	}
	scopes := c.scopes()
	first := slices.IndexFunc(scopes, func(s scope) bool { return s.PullRequests != github.Target{} })
	if first < 0 {
		return nil, files, nil
	} else if section := c.file.GitHub.Token; err != nil && cmp.Or(section.Env, section.File) == "" {
		return nil, nil, c.src.errorAt(scopes[first].path+"pull_requests", errors.New("this needs a token; set "+githubTokenVariable+" to one in the environment or .env, or set github.token"))
	} else if err != nil {
		return nil, nil, c.src.errorAt("github.token", err)
	}
	client, err = github.New(options)
	return client, files, err
}
