package compact

import (
	"fmt"
	"strconv"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
)

// Breakdown says what each part of the next request costs, and how much room is
// left. The history holds a project's guide of that many bytes.
func Breakdown(s *session.State, spec model.Spec, guide int) (lines []string) {
	size := s.Tokens()
	var told, replies, results, images int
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
			lines, rest = append(lines, part.name+": "+Grouped(tokens)), rest-tokens
		}
	}
	if rest > size/50 {
		lines = append(lines, "Thinking, and whatever else the provider counted: "+Grouped(rest))
	}
	return append(lines, describeRoom(spec, size)...)
}

func describeRoom(spec model.Spec, size int64) []string {
	lines := []string{"The model's window is unknown, so I compact when its server refuses a request. An admin can set context_window in wilco.yaml."}
	if window := spec.ContextWindow; window > 0 {
		lines[0] = fmt.Sprintf("That is %d%% of a window of %s. I compact at %s, or on /wilco compact.", size*100/window, Grouped(window), Grouped(Threshold(spec)))
	}
	if cached := spec.Price.Cost(model.Usage{CacheRead: size}); cached != nil {
		lines = append(lines, fmt.Sprintf("Each step reads it for $%.4f from the cache, or $%.4f once that has expired.", *cached, *spec.Price.Cost(model.Usage{CacheWrite: size})))
	}
	return lines
}

// Grouped writes a count with commas between its thousands.
func Grouped(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", Grouped(n/1000), n%1000)
}
