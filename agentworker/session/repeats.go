package session

import "hash/fnv"

const (
	// A cycle of up to longestCycle steps that gives the same results
	// sameResults times running is stuck.
	longestCycle = 3
	sameResults  = 5
	// One step may be polled more often, as long as its result keeps changing.
	sameCalls = 20
)

// footprint sums up one step, without its call ids, which always differ.
type footprint struct{ calls, results uint64 }

func (t *Turn) leaveFootprint() {
	calls, results := fnv.New64a(), fnv.New64a()
	for _, call := range t.OwnCalls() {
		_, _ = calls.Write([]byte(call.Name))
		_, _ = calls.Write(call.Input)
		_, _ = results.Write([]byte(call.Result.Text))
	}
	t.trail = append(t.trail, footprint{calls.Sum64(), results.Sum64()})
	t.trail = t.trail[max(0, len(t.trail)-max(sameCalls, longestCycle*sameResults)):]
}

// Repeating reports whether the model keeps making the same calls to no effect.
func (t *Turn) Repeating() bool {
	for cycle := 1; cycle <= longestCycle; cycle++ {
		if repeats(t.trail, cycle, sameResults, func(a, b footprint) bool { return a == b }) {
			return true
		}
	}
	return repeats(t.trail, 1, sameCalls, func(a, b footprint) bool { return a.calls == b.calls })
}

func repeats(trail []footprint, cycle, times int, same func(a, b footprint) bool) bool {
	start := len(trail) - cycle*times
	if start < 0 {
		return false
	}
	for i := start + cycle; i < len(trail); i++ {
		if !same(trail[i], trail[i-cycle]) {
			return false
		}
	}
	return true
}
