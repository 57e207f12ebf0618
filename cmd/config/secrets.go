package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/internal/redact"
	"github.com/wilco/wilco/internal/serverurl"
)

var variableName = lazyre.New(`^[A-Za-z_][A-Za-z0-9_]*$`)

// ownSecret matches the variables that hold Wilco's own credentials.
var ownSecret = lazyre.New(`^((SLACK|DISCORD)_\w*(TOKEN|SECRET)|\w+_API_KEY|WILCO_AUDIT_KEY|WILCO_BROWSER_KEY|WILCO_METRICS_TOKEN|WILCO_TOKEN)$`)

// minTokenAsUser tells the token in https://TOKEN@host from a person's name.
const minTokenAsUser = 26

func (c *Config) checkSecrets() error {
	for _, name := range slices.Sorted(maps.Keys(c.file.Secrets)) {
		section := c.file.Secrets[name]
		if !variableName.MatchString(name) {
			return c.src.errorAt("secrets."+name, errors.New("name a secret after the variable that commands find it in, such as GH_TOKEN"))
		}
		if section.Env != "" && section.File != "" {
			return c.src.errorAt("secrets."+name, errors.New("give env or file, not both"))
		}
	}
	return nil
}

// Secrets reads the secrets' values, and gives the files that hold them. The
// error is about the first that cannot be had; the rest are still returned.
func (c *Config) Secrets() (secrets map[string]agentworker.Secret, files []string, err error) {
	secrets = map[string]agentworker.Secret{}
	for _, name := range slices.Sorted(maps.Keys(c.file.Secrets)) {
		secret, file, problem := c.readSecret(name, c.file.Secrets[name])
		if problem == nil && len(strings.TrimSpace(secret.Value)) < redact.MinLength {
			problem = fmt.Errorf("its value has fewer than %d characters, too few to be told from ordinary text and redacted; use a longer one", redact.MinLength)
		}
		if problem != nil {
			err = cmp.Or(err, c.src.errorAt("secrets."+name, problem))
			continue
		}
		if secrets[name] = secret; secret.AsFile {
			files = append(files, file)
		}
	}
	return secrets, files, err
}

func (c *Config) readSecret(name string, section secretSection) (secret agentworker.Secret, file string, err error) {
	if section.File == "" {
		if secret.Value = Getenv(cmp.Or(strings.TrimSpace(section.Env), name)); secret.Value == "" {
			// The name is not repeated, in case it is the secret itself.
			err = errors.New("its variable is not set; set it in the environment or .env, and give only its name here")
		}
		return secret, "", err
	}
	if file, err = absolute(strings.TrimSpace(section.File), c.dir); err != nil {
		return secret, "", err
	}
	if folder := c.workspaceHolding(file); folder != "" {
		return secret, "", fmt.Errorf("the file lies in the workspace %s, which is copied for every command to read; move it out", folder)
	}
	content, err := readFile(file)
	if err != nil {
		return secret, "", fmt.Errorf("%w; name a file that Wilco can read", err)
	}
	return agentworker.Secret{Value: string(content), AsFile: true}, file, nil
}

// workspaceHolding gives the workspace folder that a file really lies in, if any.
func (c *Config) workspaceHolding(file string) string {
	file, _ = filepath.EvalSymlinks(file) // reading it reports a fault
	for _, s := range c.scopes() {
		if folder, err := filepath.EvalSymlinks(strings.TrimPrefix(s.Workspace, "file://")); err == nil && strings.HasPrefix(file, folder+"/") && filepath.IsAbs(folder) {
			return folder
		}
	}
	return ""
}

// Redactor hides the configured secrets that this process can read, and Wilco's own.
func (c *Config) Redactor() *redact.Redactor {
	values := map[string]string{}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); ownSecret.MatchString(name) {
			values[name] = Getenv(name)
		}
	}
	for _, provider := range c.file.Providers {
		values[provider.KeyEnv] = Getenv(provider.KeyEnv)
	}
	values[githubTokenVariable], _, _ = c.githubToken()
	logins, _ := serverurl.Private(Getenv)
	maps.Copy(values, logins)
	addresses := map[string]string{"search.searxng": c.file.Search.SearXNG}
	for _, s := range c.scopes() {
		addresses[s.path+"workspace"] = s.Workspace
	}
	for name, address := range addresses {
		if parsed, err := url.Parse(strings.TrimSpace(address)); err == nil {
			values[name], _ = parsed.User.Password()
			if user := parsed.User.Username(); len(user) >= minTokenAsUser {
				values[name+" token"] = user
			}
		}
	}
	// Local servers take placeholder keys, such as "ollama".
	maps.DeleteFunc(values, func(_, value string) bool { return len(value) < redact.MinLength })
	secrets, _, _ := c.Secrets() // a worker reports what is missing; a bot need not have them
	for name, secret := range secrets {
		values[name] = secret.Value
	}
	hooks, _, _ := c.Webhooks() // the other way round
	for _, hook := range hooks {
		values["webhooks."+hook.Name] = hook.Secret
	}
	return redact.New(values)
}

func (c *Config) readCredential(path string, section credentialSection) (gate.CredentialRule, error) {
	rule := gate.CredentialRule(section)
	if err := gate.CheckCredentialRule(section.Match); err != nil {
		return rule, c.src.errorAt(path+".match", err)
	}
	if len(section.Secrets)+len(section.Hosts) == 0 {
		return rule, c.src.errorAt(path, errors.New("this gives nothing; list secrets, hosts or both"))
	}
	return rule, c.checkGranted(path, section.Secrets, section.Hosts)
}
