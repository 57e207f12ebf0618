package agentworker

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/wilco/wilco/agentworker/compact"
	"github.com/wilco/wilco/agentworker/model"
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
	head := fmt.Sprintf("The context holds about %s tokens", grouped(size))
	if req.Thread.ID == "" && s.Thread.ID != "" {
		head = "Your latest thread in this channel: " + head
	}
	lines := []string{fmt.Sprintf("%s for %s, which is in the %s tier.", head, ref, spec.Prompt)}

	var guide, told, replies, results, images int
	if text, known := r.guide(); known {
		guide = len(text)
	}
	for _, m := range s.History {
		images += len(m.Images)
		for _, result := range m.Results {
			results, images = results+len(result.Text), images+len(result.Images)
		}
		if m.Role == model.Assistant {
			replies += model.Weight(m)
		} else {
			told += len(m.Text)
		}
	}
	declared, rest := len(s.Prefix.Declared()), size
	for _, part := range []struct {
		name  string
		bytes int
	}{
		{"System prompt", len(s.Prefix.System)},
		{fmt.Sprintf("Tools (%d, and %d more that cost nothing until looked up)", declared, len(s.Prefix.Tools)-declared), s.Prefix.Weight() - len(s.Prefix.System)},
		{"Project guide", guide},
		{"Summary of earlier work", len(s.Context.Summary)},
		{"Messages and reminders", told - guide - len(s.Context.Summary)},
		{"Replies and calls", replies},
		{"Tool results", results},
		{fmt.Sprintf("Images (%d)", images), images * model.ImageBytes},
	} {
		if tokens := int64(part.bytes+model.BytesPerToken-1) / model.BytesPerToken; tokens > 0 {
			lines, rest = append(lines, part.name+": "+grouped(tokens)), rest-tokens
		}
	}
	if rest > size/50 {
		lines = append(lines, "Thinking, and whatever else the provider counted: "+grouped(rest))
	}
	r.answer(req, strings.Join(append(lines, describeRoom(spec, size)...), "\n"))
}

func describeRoom(spec model.Spec, size int64) []string {
	lines := []string{"The model's window is unknown, so I compact when its server refuses a request. An admin can set context_window in wilco.yaml."}
	if window := spec.ContextWindow; window > 0 {
		lines[0] = fmt.Sprintf("That is %d%% of a window of %s. I compact at %s, or on /wilco compact.", size*100/window, grouped(window), grouped(compact.Threshold(spec)))
	}
	if cached := spec.Price.Cost(model.Usage{CacheRead: size}); cached != nil {
		lines = append(lines, fmt.Sprintf("Each step reads it for $%.4f from the cache, or $%.4f once that has expired.", *cached, *spec.Price.Cost(model.Usage{CacheWrite: size})))
	}
	return lines
}

// grouped writes a count with commas between its thousands.
func grouped(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
