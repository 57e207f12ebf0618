package bot

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
)

// maxTodos keeps a progress view within one message on every platform.
const maxTodos = 10

var phaseNames = map[wire.Phase]string{
	wire.Working: "Working", wire.Waiting: "Waiting",
	wire.Done: "Done in", wire.Stopped: "Stopped after", wire.Failed: "Failed after",
}

func (v *View) progress(p *wire.Progress, now time.Time) {
	if p.Phase.Ended() {
		v.add(Small, summary(p, now))
		return
	}
	line := phaseNames[p.Phase]
	if p.Phase == wire.Working { // nothing would keep a waiting turn's clock going
		line += " · " + duration(now.Sub(p.Started))
	}
	if step := oneLine(p.Step, 200); strings.HasPrefix(step, line) {
		line = step
	} else if step != "" {
		line += " · " + step
	}
	v.add(Plain, line)
	v.add(Plain, taskList(p.Todos))
	v.Buttons = []Button{{Label: "Stop", Press: wire.Press{Action: wire.StopTurn, Target: p.ID}}}
}

// outcome says how and when a turn ended.
func outcome(p *wire.Progress, now time.Time) string {
	return phaseNames[p.Phase] + " " + duration(now.Sub(p.Started))
}

func summary(p *wire.Progress, now time.Time) string {
	parts := []string{outcome(p, now)}
	if p.Model != "" {
		parts = append(parts, oneLine(p.Model, 100))
	}
	if p.Steps > 0 {
		parts = append(parts, count(int64(p.Steps), "step"))
	}
	if p.Tokens > 0 {
		parts = append(parts, count(p.Tokens, "token"))
	}
	switch cost := p.CostUSD; {
	case cost == nil || p.Model == "":
	case *cost > 0 && *cost < 0.01:
		parts = append(parts, "under $0.01")
	default:
		parts = append(parts, fmt.Sprintf("$%.2f", *cost))
	}
	return strings.Join(parts, " · ")
}

func taskList(todos []wire.Todo) string {
	next := slices.IndexFunc(todos, func(t wire.Todo) bool { return t.Status != "completed" })
	return checklist(len(todos), next, maxTodos, func(i int) string {
		mark := "○ "
		switch todos[i].Status {
		case "completed":
			mark = "✓ "
		case "in_progress":
			mark = "▸ "
		}
		return mark + oneLine(todos[i].Text, 80)
	})
}

// checklist shows a long list from just before its first unfinished line, which
// is at next, or is absent if next is negative.
func checklist(length, next, room int, line func(i int) string) string {
	if next < 0 {
		next = length
	}
	from := max(0, min(next-1, length-room))
	to := min(from+room, length)
	var lines []string
	if from > 0 {
		lines = append(lines, fmt.Sprintf("✓ %d earlier", from))
	}
	for i := from; i < to; i++ {
		lines = append(lines, line(i))
	}
	if to < length {
		lines = append(lines, fmt.Sprintf("○ %d more", length-to))
	}
	return strings.Join(lines, "\n")
}
