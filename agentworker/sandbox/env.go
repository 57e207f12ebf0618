package sandbox

import (
	"bytes"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/wilco/wilco/agentworker/sandbox/supervisor"
)

const (
	// maxVariable is Linux's limit on one NAME=value.
	maxVariable = 128<<10 - 1
	ownLoopback = "localhost,127.0.0.1,::1"
)

// baseEnv is what every command gets. None of it comes from Wilco's own environment.
func baseEnv(tools toolchains, configured map[string]string) map[string]string {
	env := map[string]string{
		"PATH": strings.Join(tools.path, ":"), "LANG": "C.UTF-8", "USER": "wilco", "LOGNAME": "wilco",
		"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "EDITOR": "false", "DEBIAN_FRONTEND": "noninteractive",
		"GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0",
		"GIT_AUTHOR_NAME": "Wilco", "GIT_AUTHOR_EMAIL": "wilco@localhost",
		"GIT_COMMITTER_NAME": "Wilco", "GIT_COMMITTER_EMAIL": "wilco@localhost",
		"NO_PROXY": ownLoopback, "no_proxy": ownLoopback,
		// Each would ask its registry for news, and be reported as a blocked host.
		"NPM_CONFIG_UPDATE_NOTIFIER": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1",
		"PYTHONUNBUFFERED": "1",
	}
	if runtime.GOOS == "darwin" {
		env["LANG"] = "en_US.UTF-8"
	}
	maps.Copy(env, tools.env)
	maps.Copy(env, configured)
	return env
}

// environment returns c's variables, with NUL between them.
func (h *Host) environment(dirs Dirs, c Command) ([]byte, error) {
	env := maps.Clone(h.env)
	env["HOME"], env["TMPDIR"], env["PWD"], env["SHELL"] = dirs.Home, dirs.Temp, dirs.Workspace, h.spec.Shell
	env["PATH"] = strings.Join(append([]string{env["PATH"]}, c.Path...), ":")
	maps.Copy(env, c.Env)
	// The supervisor sets these, and no other proxy can be reached.
	for _, name := range supervisor.ProxyVariables {
		delete(env, name)
	}
	addGitConfig(env, "safe.directory", "*")
	addGitConfig(env, "gc.autoDetach", "false") // a detached one would be killed half way
	addGitConfig(env, "maintenance.autoDetach", "false")
	if c.ReadOnly || c.Fresh {
		// These run programs that an earlier command could have chosen.
		addGitConfig(env, "core.fsmonitor", "false")
		addGitConfig(env, "core.hooksPath", "/dev/null")
	}
	if c.ReadOnly {
		env["GIT_CONFIG_GLOBAL"] = "/dev/null"
	}

	var out []byte
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			return nil, fmt.Errorf("sandbox: %q cannot be the name of a variable", name)
		case strings.ContainsRune(value, 0) || len(name)+1+len(value) > maxVariable:
			return nil, fmt.Errorf("sandbox: variable %s must be under 128 KiB and hold no NUL byte", name)
		}
		out = append(append(append(append(out, name...), '='), value...), 0)
	}
	return bytes.TrimSuffix(out, []byte{0}), nil
}

// addGitConfig appends a setting that outranks every configuration file.
func addGitConfig(env map[string]string, key, value string) {
	count, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"])
	n := strconv.Itoa(count)
	env["GIT_CONFIG_KEY_"+n], env["GIT_CONFIG_VALUE_"+n], env["GIT_CONFIG_COUNT"] = key, value, strconv.Itoa(count+1)
}
