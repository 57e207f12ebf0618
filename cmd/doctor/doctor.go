// Package doctor is wilco doctor: it tries everything that an installation
// depends on, with start-up's own checks, and changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/internal/printable"
)

// patience bounds a wait for a server of the installation's own.
const patience = 20 * time.Second

type verdict string

const (
	passed  verdict = "ok"
	unused  verdict = "-" // optional, and not set up
	warning verdict = "warn"
	failed  verdict = "FAIL"
)

type finding struct {
	verdict       verdict
	subject, text string
}

// exam is one group of checks. Groups run at the same time.
type exam struct {
	role     string
	env      config.Env
	config   *config.Config
	valid    bool // or else config is empty
	findings []finding
}

func (e *exam) add(v verdict, subject, text string) {
	e.findings = append(e.findings, finding{v, subject, text})
}

// check records an error, which names its remedy, or else that all is well.
func (e *exam) check(subject string, err error, well string) (ok bool) {
	if err != nil {
		e.add(failed, subject, err.Error())
	} else if well != "" {
		e.add(passed, subject, well)
	}
	return err == nil
}

// Run prints a line for each check of a role (all, bot or worker), and fails if any does.
func Run(ctx context.Context, role string, out io.Writer) error {
	first := &exam{role: role, config: new(config.Config)}
	groups := first.configuration()
	done := make([]chan *exam, len(groups))
	for i, group := range groups {
		done[i] = make(chan *exam, 1)
		go func() {
			e := &exam{role: role, env: first.env, config: first.config, valid: first.valid}
			group(e, ctx)
			done[i] <- e
		}()
	}
	redactor, counts := first.config.Redactor(), map[verdict]int{}
	show := func(e *exam) {
		for _, f := range e.findings {
			counts[f.verdict]++
			fmt.Fprintf(out, "%-4s  %-16s  %s\n", f.verdict, f.subject, printable.Line(redactor.String(f.text)))
		}
	}
	show(first)
	for _, group := range done {
		e := <-group
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		show(e)
	}
	if counts[failed] > 0 {
		return fmt.Errorf("%d of the checks failed; each FAIL above names its fix", counts[failed])
	}
	fmt.Fprintf(out, "\nNothing failed. Warnings: %d.\n", counts[warning])
	return nil
}

type group func(*exam, context.Context)

// configuration reads it, and gives the groups that can then be checked.
func (e *exam) configuration() (groups []group) {
	var err error
	if e.env, err = config.LoadEnv(); !e.check("environment", err, "") {
		return nil
	}
	e.environment()
	e.check("role", config.CheckRole(e.role), "")
	groups = []group{(*exam).listener, (*exam).data, (*exam).store, (*exam).nats}
	if e.role != "worker" {
		groups = append(groups, (*exam).slack, (*exam).discord)
	}
	loaded, err := config.Load(e.env)
	if !e.check("configuration", err, "") {
		e.add(unused, "other checks", "people, the model, the workspace, the catalog and the sandbox wait for a valid configuration")
		return groups
	}
	e.config, e.valid = loaded, true
	if _, err := os.Stat(e.env.ConfigPath); err != nil {
		e.add(unused, "configuration", "there is no "+e.env.ConfigPath+", so the defaults apply; wilco init makes one")
	} else {
		e.add(passed, "configuration", e.env.ConfigPath)
	}
	if e.role != "worker" {
		hooks, _, err := e.config.Webhooks()
		e.check("webhooks", err, counted(len(hooks), "with their secrets"))
	}
	if e.role != "bot" {
		secrets, _, err := e.config.Secrets()
		e.check("secrets", err, counted(len(secrets), "can be read"))
		_, err = tools.NewWeb(e.config.Web())
		e.check("web search", err, "")
		groups = append(groups, (*exam).models, (*exam).workspaces, (*exam).github, (*exam).catalog, (*exam).sandbox)
	}
	return groups
}

// counted is empty for none.
func counted(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n, " ", what)
}

// once reports whether a key is new to seen, and adds it.
func once[K comparable](seen map[K]bool, key K) bool {
	was := seen[key]
	seen[key] = true
	return !was
}

func list(names []string) string { return strings.Join(names, ", ") }
