package bot

import (
	"fmt"
	"strings"

	"github.com/wilco/wilco/dispatcher/wire"
)

// maxOptionButtons and "Other…" make one row on every platform.
const maxOptionButtons = 4

// question, like card, changes only in its last block.
func (v *View) question(q *wire.Question) {
	v.add(Heading, oneLine(q.Header, 100))
	v.add(Plain, q.Text)
	lines := make([]string, len(q.Options))
	labels := make([]string, len(q.Options))
	for i, option := range q.Options {
		if labels[i] = oneLine(option.Label, 70); labels[i] == "" {
			labels[i] = fmt.Sprintf("Option %d", i+1)
		}
		lines[i] = fmt.Sprintf("%d. %s", i+1, option.Label)
		if option.Description != "" {
			lines[i] += " — " + option.Description
		}
	}
	v.add(Plain, strings.Join(lines, "\n"))
	switch q.Outcome {
	case wire.Pending:
		if q.Request != "" {
			v.add(Small, "Choose one.")
			v.Menu = &Menu{Options: labels, Single: true, Press: wire.Press{Action: wire.Choose, Target: q.ID}}
			return
		}
		v.add(Small, "Choose, or type your own answer.")
		v.choices(q, labels)
		v.Buttons = append(v.Buttons, formButton("Other…", wire.Press{Action: wire.Choose, Target: q.ID}))
	case wire.Answered:
		v.add(Plain, "✓ Answered"+by(q.By)+": "+oneLine(q.Answer, 300))
	case wire.Expired:
		v.add(Plain, "Expired with no answer.")
	default:
		v.add(Plain, "Withdrawn"+by(q.By)+".")
	}
}

func (v *View) choices(q *wire.Question, labels []string) {
	press := wire.Press{Action: wire.Choose, Target: q.ID}
	if q.Multi && len(labels) > 0 {
		v.Menu = &Menu{Options: labels, Press: press}
		return
	}
	// Any further options are listed above, and can be typed.
	for i, label := range labels[:min(len(labels), maxOptionButtons)] {
		press.Options = []int{i}
		v.Buttons = append(v.Buttons, Button{Label: label, Press: press})
	}
}
