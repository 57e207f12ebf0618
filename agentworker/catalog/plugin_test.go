package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

func TestAPluginsPartsAreNamespaced(t *testing.T) {
	dir := folderOf(t, map[string]string{
		manifestFile:        `{"name": "p", "version": 1.10, "userConfig": {"port": {"default": 80}, "key": {"sensitive": true}}}`,
		"agents/db/lint.md": "Read ${CLAUDE_PLUGIN_ROOT}/rules.md", "agents/b.md": "---\nname: p:helper\ndescription: d\nskills: own, other\nhooks: {Stop: []}\n---\n",
		"commands/go.md": "Go", "skills/folder/SKILL.md": "---\nname: own\ncontext: fork\nagent: helper\n---\nDo it.", "workflows/w.js": "", "extensions/e.js": "",
		hooksFile: aHook, ".lsp.json": aChecker, ".mcp.json": `{"s": {"command": "serve", "args": ["${user_config.port}", "${user_config.key}"]}}`,
	})
	plugin, found := ReadPlugin(dir, "label", Operator, nil)
	mustHold(t, found, "plugin p, server p:s, hook Stop, extension p:e, language server p:go, workflow p:w, agent p:db:lint, agent p:helper, command p:go, skill p:own",
		"label/agents/b.md: hooks is not used in a plugin's agent")
	set := BundledAgents().With(found)
	lint, _ := set.Find("Lint")
	helper, _ := set.Find("p:helper")
	if lint.Prompt != "Read "+dir+"/rules.md" || lint.Root != dir || helper.Root != "" || !slices.Equal(helper.Skills, []string{"p:own", "other"}) || set.Skill("own").Agent != "p:helper" {
		t.Errorf("%+v\n%+v\n%+v", lint, helper, set.Skill("own"))
	}
	if hook := set.Hooks[0]; plugin.Version != "1.10" || hook.Plugin != "p" || hook.Root != dir || hook.Options["port"] != "80" ||
		!slices.Equal(set.Servers[0].Args, []string{"${user_config.port:-80}", "${user_config.key}"}) {
		t.Errorf("%+v\n%+v\n%+v", plugin, hook, set.Servers)
	}
	if !with(t, "tools: Agent(lint)").MaySpawn(lint.Name) || with(t, "disallowedTools: Agent(lint)").MaySpawn(lint.Name) || with(t, "tools: Agent(q:*)").MaySpawn(lint.Name) {
		t.Error("MaySpawn does not follow a plugin's names")
	}
}

func TestAManifestsPathsStayInsideThePlugin(t *testing.T) {
	dir := folderOf(t, map[string]string{
		"outside.md": named("outside"), "p/link.md": "->../outside.md",
		"p/" + manifestFile: `{"name": "My Plugin",
			"agents": ["./team/a.md", {"path": "./team/b.md"}, "../outside.md", "/etc/passwd", "./link.md", "./gone.md", 7],
			"commands": {"inline": {"content": "Say hello"}, "named": {"source": "./docs/x.md"}}, "skills": "./more",
			"hooks": ["./hooks", {"SessionStart": [{"hooks": [{"command": "true"}]}]}], "mcpServers": ` + aServer + `, "lspServers": "./lsp.json"}`,
		"p/team/a.md": named("a"), "p/team/b.md": named("b"), "p/agents/unlisted.md": named("unlisted"), "p/docs/x.md": "X",
		"p/skills/s/SKILL.md": aSkill, "p/more/t/SKILL.md": aSkill, "p/" + hooksFile: aHook, "p/lsp.json": aChecker,
	})
	mustHold(t, ReadPath(dir+"/p", "p"), strings.ReplaceAll("plugin P, server P:s, hook Stop, hook SessionStart, language server P:go, agent P:a, agent P:b, command P:inline, command P:named, skill P:s, skill P:t", "P", "My-Plugin"),
		`"../outside.md" leads outside`, `"/etc/passwd" leads outside`, "link.md was skipped: it is behind a link", "does not exist: gone.md", "not a path", "unlisted.md was skipped")

	_, found := ReadPlugin(folderOf(t, map[string]string{"SKILL.md": "---\nname: pdf\n---\nDo it."}), "plugins/lone", Operator, nil)
	mustHold(t, found, "plugin lone, skill lone:pdf")
	plugin, found := ReadPlugin(folderOf(t, map[string]string{manifestFile: "{\n\"name\": 'p'}", "commands/a.md": "A"}), "broken", Operator, nil)
	if mustHold(t, found, "", "broken was skipped: .claude-plugin/plugin.json: it is not JSON: line 2"); plugin.Problem == "" {
		t.Errorf("%+v", plugin)
	}
}

const aMarketplace = `{"name": "m", "metadata": {"pluginRoot": "./all"}, "renames": {"old": "merged"}, "plugins": [
	{"name": "merged", "source": "merged", "version": "2", "mcpServers": ` + aServer + `},
	{"name": "some", "source": "./", "strict": false, "skills": ["./skills/one"]},
	{"name": "checker", "source": "./all/checker", "strict": false, "lspServers": ` + aChecker + `},
	{"name": "clash", "source": "./all/clash", "strict": false},
	{"name": "off", "source": "./all/checker", "defaultEnabled": false},
	{"name": "far", "source": {"source": "git-subdir", "url": "https://example.com/a.git", "path": "a/b/", "sha": "1234"}},
	{"name": "up", "source": "../up"}, {"name": "deep", "source": {"source": "git-subdir", "path": "../up"}}, {"name": "none"}]}`

func TestAMarketplacesEntriesAddToOrStandInForManifests(t *testing.T) {
	dir := folderOf(t, map[string]string{
		marketplaceFile: aMarketplace, "all/merged/" + manifestFile: `{"name": "merged"}`, "all/merged/commands/c.md": "C", "all/checker/README.md": "",
		"all/clash/" + manifestFile: `{"name": "clash", "commands": "./c"}`, "skills/one/SKILL.md": aSkill, "skills/two/SKILL.md": aSkill,
	})
	mustHold(t, ReadPath(dir, "m"), "plugin checker, plugin merged, plugin some, server merged:s, language server checker:go, command merged:c, skill some:one",
		"names components too", "off by default", "need `wilco plugin add`: far", `"up" is left out: the path`, `"deep" is left out: the path`, `"none" is left out: its source`)
	m, err := ReadMarketplace(dir)
	if err != nil || m.Entry("old").Source.Path != "all/merged" || m.Entry("FAR").Source != (PluginSource{Kind: "git-subdir", URL: "https://example.com/a.git", Path: "a/b", SHA: "1234"}) || m.Entry("x") != nil {
		t.Fatalf("%+v, %v", m, err)
	}
	var stored *MarketplaceEntry
	if data, _ := json.Marshal(m.Entry("merged")); json.Unmarshal(data, &stored) != nil {
		t.Fatal("an entry cannot be stored")
	}
	if plugin, found := ReadPlugin(dir+"/all/merged", "p", Operator, stored); plugin.Version != "2" || len(found.Servers) != 1 {
		t.Errorf("%+v, %+v", plugin, found)
	}
	if _, err := ReadMarketplace(dir + "/all"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a folder without one gave %v", err)
	}
}

func TestInstalledPluginsLoadIfTheyAreOn(t *testing.T) {
	files := map[string]string{
		".claude/settings.json": `{"enabledPlugins": {"on@m": true, "muted@m": false, "off@m": true}}`, ".claude/plugins/marketplaces/m/" + marketplaceFile: aMarketplace,
		".claude/plugins/marketplaces/m/skills/one/SKILL.md": aSkill, ".claude/plugins/cache/m/checker/1/README.md": "", "elsewhere/commands/c.md": "C",
	}
	for _, name := range []string{"on", "muted", "off", "local"} {
		files[".claude/plugins/cache/m/"+name+"/1/commands/c.md"] = "C"
	}
	dir := folderOf(t, files)
	t.Setenv("HOME", dir)
	for _, shape := range []string{`%s`, `[{"scope": "project", "projectPath": "/x", "installPath": "/x"}, %s]`} { // versions 1 and 2
		at := func(path string) string { return fmt.Sprintf(shape, fmt.Sprintf(`{"installPath": %q}`, path)) }
		write(t, dir+"/.claude/"+installedFile, `{"plugins": {"on@m": `+at(`C:\Users\a\.claude\plugins\cache\m\on\1`)+`, "muted@m": `+at(dir+"/.claude/plugins/cache/m/muted/1")+
			`, "off@m": `+at("~/.claude/plugins/cache/m/off/1")+`, "checker@m": `+at("/old/.claude/plugins/cache/m/checker/1")+`, "far@n": `+at("$HOME/elsewhere")+
			`, "gone@m": `+at("/nowhere")+`, "local@m": [{"scope": "local", "projectPath": "/x"}]}}`)
		mustHold(t, ReadPath(dir+"/.claude", ".claude"), "plugin checker, plugin far, plugin off, plugin on, language server checker:go, command far:c, command off:c, command on:c",
			`"muted@m" is left out: enabledPlugins`, `"/nowhere", does not exist`, "only for some project")
	}
	mustHold(t, ReadProject(dir, ".", Repository), "", "enabledPlugins installs nothing")
	write(t, dir+"/.claude/settings.json", `{"enabledPlugins": {"muted@m": false`)
	mustHold(t, ReadPath(dir+"/.claude", ".claude"), "", "which plugins are on cannot be read")
}
