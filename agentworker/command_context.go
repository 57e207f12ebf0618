package agentworker

import (
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/compact"
	"github.com/wilco/wilco/dispatcher/wire"
)

// showContext says what each part of the next request costs.
func (r *run) showContext(req wire.Request) {
	s := r.state
	ref, err := r.modelIn(req.Thread)
	switch {
	case s.Epochs > 0:
		ref = s.Prefix.Model
	case err == nil:
		s.Prefix = r.prefixIn(req.Thread, ref)
	default:
		r.whisper(req, sentence(err))
		return
	}
	spec, size := r.Models.Spec(ref), s.Tokens()
	head := fmt.Sprintf("The context holds about %s tokens", compact.Grouped(size))
	if req.Thread.ID == "" && s.Thread.ID != "" {
		head = "Your latest thread in this channel: " + head
	}
	head = fmt.Sprintf("%s for %s, which is in the %s tier.\n", head, ref, spec.Prompt)
	var guide int
	if text, known := r.guide(); known {
		guide = len(text)
	}
	r.answer(req, head+strings.Join(compact.Breakdown(&s, spec, guide), "\n"))
}
