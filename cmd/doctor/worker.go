package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/wilco/wilco/agentworker/browser"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/extension"
	"github.com/wilco/wilco/agentworker/github"
	"github.com/wilco/wilco/agentworker/lsp"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/bot"
)

func (e *exam) models(ctx context.Context) {
	models, err := e.config.Models()
	if !e.check("model", err, "") {
		return
	}
	refs := []*model.Ref{e.config.Judge}
	if !e.config.NamesModel() {
		if ref, err := models.Default(); e.check("model", err, "") {
			refs = append(refs, &ref)
		}
	}
	for _, settings := range e.config.EverySettings() {
		refs = append(refs, settings.Model)
		if ref, err := model.ParseRef(settings.SubagentModel); err == nil { // an alias depends on the session
			refs = append(refs, &ref)
		}
	}
	seen := map[string]bool{}
	for _, ref := range refs {
		if ref == nil || !once(seen, ref.String()) {
			continue
		}
		if err := models.Probe(ctx, *ref); errors.Is(err, model.ErrUnconfirmed) {
			e.add(warning, "model", err.Error())
		} else {
			e.check("model", err, ref.String()+" is available")
		}
	}
}

func (e *exam) workspaces(ctx context.Context) {
	if version, err := exec.CommandContext(ctx, "git", "--version").Output(); err != nil {
		e.add(warning, "git", "repositories and plugins need it, and it does not run here; install git")
	} else {
		e.add(passed, "git", strings.TrimPrefix(strings.TrimSpace(string(version)), "git "))
	}
	seen := map[string]bool{}
	for _, settings := range e.config.EverySettings() {
		if !once(seen, settings.Workspace) {
			continue
		} else if settings.Workspace == "" {
			e.add(unused, "workspace", "threads start in an empty folder; set workspace: to a git URL or a folder")
			continue
		}
		name, err := workspace.Reach(ctx, settings.Workspace, os.Environ())
		e.check("workspace", err, name)
	}
}

func (e *exam) github(ctx context.Context) {
	client, _, err := e.config.GitHub()
	if !e.check("github", err, "") {
		return
	}
	seen := map[github.Target]bool{{}: true}
	for _, settings := range e.config.EverySettings() {
		if to := settings.PullRequests; once(seen, to) {
			e.check("github", client.Check(ctx, to), "the token can see "+to.String())
		}
	}
}

func (e *exam) catalog(ctx context.Context) {
	var pool extension.Pool
	defer pool.Close()
	said := map[string]bool{}
	note := func(v verdict, text string) {
		if once(said, text) {
			e.add(v, "catalog", text)
		}
	}
	seen := map[*catalog.Set]bool{}
	for _, settings := range e.config.EverySettings() {
		if !once(seen, settings.Catalog.AtStart) {
			continue
		}
		set, err := pool.Load(ctx, settings.Catalog.AtStart, bot.CommandNames())
		if !e.check("catalog", err, "") {
			continue
		}
		note(passed, fmt.Sprintf("agents: %d, skills and commands: %d, plugins: %d, extensions: %d", len(set.All()), len(set.Skills), len(set.Plugins), len(set.Extensions)))
		for _, line := range catalog.NoteLines(set.Notes, 10) {
			note(warning, line)
		}
	}
	for _, line := range e.config.Warnings {
		note(warning, strings.TrimPrefix(line, "Catalog: "))
	}
}

func (e *exam) sandbox(context.Context) {
	options := e.config.Sandbox
	options.Hide, options.Path = []string{e.env.DataDir, e.env.ConfigPath}, os.Getenv("PATH")
	host, err := sandbox.New(options)
	if !e.check("sandbox", err, "") {
		return
	}
	for _, guarantee := range host.Guarantees() {
		e.add(passed, "sandbox", guarantee)
	}
	for _, gap := range host.Gaps() {
		e.add(warning, "sandbox", gap+" So every command will ask; run Wilco on Linux with user namespaces, or on Linux 6.12 or later.")
	}
	e.programs(host)
}

// programs fails only for one that the configuration asks for.
func (e *exam) programs(host *sandbox.Host) {
	if path, err := (&browser.Service{Options: e.config.Browser, Sandbox: host}).Program(); err != nil && e.config.Browser.Path == "" {
		e.add(unused, "chromium", err.Error())
	} else {
		e.check("chromium", err, path)
	}
	seen := map[string]bool{}
	for _, settings := range e.config.EverySettings() {
		for _, server := range lsp.Known(settings.LanguageServers) {
			program := server.Command[0]
			if !once(seen, server.Name+" "+program) {
				continue
			}
			switch path := host.Find(program); {
			case strings.Contains(program, "/"):
				e.add(unused, "language server", program+" is looked for when a thread needs it")
			case path != "":
				e.add(passed, "language server", program+" is on commands' PATH")
			case server.Install() != "":
				e.add(unused, "language server", "no "+program+"; to add it: "+server.Install())
			default:
				e.add(failed, "language server", "commands find no "+program+"; install it in a bin folder on PATH, or correct language_servers."+server.Name)
			}
		}
	}
}
