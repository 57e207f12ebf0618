package catalog

import (
	"cmp"
	"errors"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// role is what a Markdown file's place makes of it.
type role int

const (
	asAgent      role = iota
	asCommand         // or one of pi's prompts
	asSkill           // a SKILL.md
	asFlatSkill       // a file beside the skills' folders, as pi allows
	asTemplate        // in some folder called prompts: a command if it looks like one
	asAnything        // in no telling place
	asMisplaced       // beside the folders that are read
	asAttachment      // in a skill's folder
)

// page is a Markdown file, and then what became of it.
type page struct {
	file string
	role role
	name string // a command's, or the subfolders of a plugin's agent with a colon after each

	agent   *Entry
	skill   *Skill
	remarks []string
	err     error
}

func (r *reader) addPage(file string, as role, name string) {
	if !isMarkdown(file) || !r.take(file) {
		return
	} else if isSkillFile(file) && as != asAgent && as != asMisplaced {
		as = asSkill
	}
	r.pages = append(r.pages, page{file: file, role: as, name: name})
}

func everywhere(string, listing) bool { return true }

// colons names a file by its path below a folder.
func colons(folder, file string) string {
	rest, ok := strings.CutPrefix(file, folder+"/")
	if !ok && folder != "." {
		rest = path.Base(file)
	}
	return strings.ReplaceAll(withoutEnding(rest), "/", ":")
}

func (r *reader) readAgents(start string) {
	r.walk(start, everywhere, func(file string) {
		name := colons(start, file)
		r.addPage(file, asAgent, name[:strings.LastIndex(name, ":")+1])
	})
}

// readSharedAgents reads a .agents folder, in which other kinds have subfolders.
func (r *reader) readSharedAgents(start string) {
	r.walk(start, func(dir string, _ listing) bool {
		return path.Dir(dir) != start || dir == start || !slices.Contains([]string{"skills", "commands", "prompts"}, path.Base(dir))
	}, func(file string) { r.addPage(file, asAgent, "") })
}

func (r *reader) readCommands(start string) {
	named := start
	if strings.HasPrefix(start, "commands/") { // a manifest has picked some
		named = "commands"
	}
	r.walk(start, r.unlessSkill, func(file string) { r.addPage(file, asCommand, colons(named, file)) })
}

// unlessSkill reads a folder that is a skill, and says whether it was something else.
func (r *reader) unlessSkill(dir string, contents listing) bool {
	file := contents.skillFile()
	if file != "" {
		r.addPage(path.Join(dir, file), asSkill, "")
	}
	return file == ""
}

func (r *reader) readSkills(start string) {
	r.walk(start, r.unlessSkill, func(file string) {
		if file == start || path.Dir(file) == start {
			r.addPage(file, asFlatSkill, "")
		} else {
			r.addPage(file, asAttachment, "")
		}
	})
}

// parsePages parses on every core, and keeps the order.
func (r *reader) parsePages() {
	var next atomic.Int64
	var all sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(r.pages)) {
		all.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(r.pages)); i = next.Add(1) - 1 {
				r.pages[i].err = r.parsePage(&r.pages[i])
			}
		})
	}
	all.Wait()
	for _, p := range r.pages {
		switch {
		case p.err != nil:
			r.skip(p.file, p.err)
			continue
		case p.agent != nil:
			r.found.Agents = append(r.found.Agents, *p.agent)
		case p.skill != nil:
			// Installers link one skill into each tool's folder.
			key := p.skill.Name + "\x00" + p.skill.Dir
			if r.skills[key] && p.role == asSkill && p.skill.Dir != "" && !r.survey {
				continue
			}
			r.skills[key] = true
			r.found.Skills = append(r.found.Skills, p.skill)
		}
		r.remark(p.file, p.remarks...)
	}
	r.pages = nil
}

func (r *reader) parsePage(p *page) error {
	if p.role == asAttachment {
		return errors.New("it lies among skills, but is no SKILL.md")
	}
	raw, err := r.contents(p.file)
	if err != nil {
		return err
	}
	d, err := Parse(raw)
	if errors.Is(err, errUnended) && (p.role == asCommand || p.role == asSkill) && !skillLimit.MatchString(d.Body) {
		p.remarks, err = []string{"its frontmatter never ends, so all of it counts as text"}, ErrNoFrontmatter
	}
	bare := errors.Is(err, ErrNoFrontmatter)
	if err != nil && !bare && p.role != asMisplaced {
		return err
	}
	named, stem := d.Field("name").Text != "", withoutEnding(path.Base(p.file))
	switch {
	case p.role == asMisplaced && (named || isSkillFile(p.file)):
		return errors.New("agents are read from agents/ here, and skills from skills/; move it there")
	case p.role == asMisplaced:
		return nil // a README or the like, in a folder where nothing is looked for
	case p.role == asFlatSkill && d.Field("description").Text == "":
		return errors.New("it is no SKILL.md and has no description, so it is not a skill")
	case p.role == asFlatSkill:
		return r.parseSkillPage(p, d, stem)
	case p.role == asSkill:
		return r.parseSkillPage(p, d, filepath.Base(r.absolute(path.Dir(p.file))))
	case p.role == asCommand, p.role == asTemplate && (!bare || placeholder.MatchString(d.Body)),
		p.role == asAnything && !named && d.Field("argument-hint", "allowed-tools").given():
		p.role = asCommand
		return r.parseSkillPage(p, d, cmp.Or(p.name, stem))
	case isSkillFile(p.file):
		return errors.New("it is a skill, not an agent; move its folder into skills/")
	case bare && (p.role != asAgent || r.plugin.Name == ""):
		return err
	case p.role == asAnything && d.Field("about").given():
		return errors.New("it is a template for issues, not an agent")
	}
	return r.parseAgentPage(p, d, stem)
}

func (r *reader) parseAgentPage(p *page, d Document, stem string) error {
	origin, label := r.origin(p.file), d.Field("name").Text
	if origin.Plugin != "" {
		label = cmp.Or(label, stem)
	} else {
		p.name = ""
	}
	a, remarks, err := parseAgent(d, strings.TrimPrefix(label, origin.qualified("")), origin)
	if err != nil {
		return err
	}
	a.Name = origin.qualified(p.name + a.Name)
	p.agent, p.remarks = &Entry{Path: origin.Path, Agent: a, Label: label, Written: d.Field("tools").Words()}, remarks
	if d.Field("tools").Nested {
		p.agent.Written = a.Tools
	}
	return nil
}

// parseSkillPage takes the name that the file's path gives.
func (r *reader) parseSkillPage(p *page, d Document, name string) error {
	origin, dir := r.origin(p.file), ""
	if r.source == Folder && origin.Plugin == "" {
		origin.Root = "" // its own folder is all that it needs
	}
	if p.role != asCommand {
		var why error
		if dir, why = r.shareable(path.Dir(p.file)); why != nil {
			p.remarks = append(p.remarks, "its other files cannot be used: "+why.Error())
		}
	}
	skill, remarks, err := parseSkill(d, name, p.role == asCommand, origin)
	if err != nil {
		return err
	}
	skill.Dir = dir
	for i := range skill.Hooks {
		skill.Hooks[i].Root = cmp.Or(origin.Root, dir, r.root)
	}
	p.skill, p.remarks = skill, append(p.remarks, remarks...)
	return nil
}
