package agentworker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
)

// maxGuideBytes keeps a project's guide from filling the context by itself.
const maxGuideBytes = 64 << 10

var errLinkedGuide = errors.New("it is a link")

// fetchGuide opens a project before the model's first request, since even an
// answer that needs no tool should keep to its conventions.
func (r *run) fetchGuide(ctx context.Context) error {
	if len(r.state.History) > 0 || r.state.Workspace != nil || r.bench != nil || r.settings().Workspace == "" {
		return nil
	}
	problem, err := r.openBench(ctx)
	if problem != nil { // the first tool to need it tries again
		r.notifyOfProblem("I am starting without the project and its conventions. " + sentence(problem))
	}
	return err
}

// readGuide reads the project's guide as it was when the workspace was made.
func (r *run) readGuide() string {
	limit := maxGuideBytes
	if t := r.state.Turn; t != nil && t.Model != nil {
		if window := r.Models.Spec(*t.Model).ContextWindow; window > 0 {
			limit = min(limit, int(window)*model.BytesPerToken/5)
		}
	}
	return prompt.Guide(func(name string) ([]byte, error) {
		data, err := r.bench.BaseFile(name)
		// No copy is kept of a link, so the model reads it through the gate, unless
		// it leads to the other guide.
		if target, notLink := os.Readlink(filepath.Join(r.bench.Dir, name)); errors.Is(err, fs.ErrNotExist) && notLink == nil {
			if target = filepath.Clean(target); target != "AGENTS.md" && target != "CLAUDE.md" {
				err = errLinkedGuide
			}
		}
		return data, err
	}, limit)
}

// guide gives the project's guide, and whether the history holds it.
func (r *run) guide() (text string, told bool) {
	if ws := r.state.Workspace; ws != nil {
		text = ws.Guide
	}
	return text, text == "" || slices.ContainsFunc(r.state.History, func(m model.Message) bool {
		return m.Role == model.User && strings.Contains(m.Text, text)
	})
}
