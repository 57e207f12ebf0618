package agentworker

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"

	"github.com/wilco/wilco/agentworker/scripts"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

// prepareForCard works out what a card would show, and a digest of all that an
// approval of it covers.
func (r *run) prepareForCard(p *pending) (err error) {
	p.preview = tools.Preview{Body: string(p.call.Input), Language: "json"}
	var folder string
	if action, ok := p.tool.(tools.Action); ok {
		if r.bench == nil {
			return errors.New("the workspace is not ready")
		}
		if p.preview, err = action.Preview(r.toolEnv(p)); err != nil {
			return err
		}
		folder = r.state.Workspace.Source + p.preview.Depends
	} else if call, ok := p.tool.(*extensionCall); ok {
		folder = call.extension.Digest // what the tool does is whatever its file says
	}
	upcoming, err := r.previewSchedule(p)
	if err != nil {
		return err
	}
	hash := sha256.New()
	covered := struct {
		Tool, Body string
		Input      json.RawMessage
		Grants     []string
		Needs      []gate.Need
		Folder     string
	}{p.call.Name, p.preview.Body, p.call.Input, p.decision.Grants(), p.decision.Needs, folder}
	if err := json.NewEncoder(hash).Encode(covered); err != nil {
		return err
	}
	if names := p.decision.Scripts; len(names) > 0 {
		p.scripts = scripts.Show(hash, r.bench.Dir, names, r.bench.policy.Unreadable, r.Redact)
	}
	p.digest = hex.EncodeToString(hash.Sum(nil))
	p.preview.Body += upcoming
	return nil
}

// why tells an approver why the call asks, and who wants it if not the model.
func (p *pending) why() string {
	if p.call.By == "" {
		return p.decision.Reason
	}
	return "This comes from " + p.call.By + ". " + p.decision.Reason
}
