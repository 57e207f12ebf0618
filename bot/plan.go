package bot

import (
	"fmt"
	"slices"

	"github.com/wilco/wilco/dispatcher/wire"
)

// maxPlanLines keeps a checklist with its evidence within one message. The whole
// plan is posted before it.
const maxPlanLines = 8

func (v *View) plan(p *wire.Plan) {
	v.add(Heading, "Plan: "+oneLine(p.Title, 80))
	v.add(Plain, planStatus(p))
	next := slices.IndexFunc(p.Tasks, func(t wire.PlanTask) bool { return t.Evidence == "" })
	v.add(Plain, checklist(len(p.Tasks), next, maxPlanLines, func(i int) string {
		task := p.Tasks[i]
		line := fmt.Sprintf("%d. %s", i+1, oneLine(task.Text, 70))
		switch {
		case task.Checked:
			return "✓ " + line + " — checked: " + oneLine(task.Evidence, 60)
		case task.Evidence != "":
			return "✓ " + line + " — " + oneLine(task.Evidence, 60)
		}
		return "○ " + line
	}))
	if p.Status == wire.Proposed {
		v.Buttons = []Button{
			{Label: "Run", Style: Primary, Press: wire.Press{Action: wire.RunPlan, Target: p.ID}},
			formButton("Edit", wire.Press{Action: wire.EditPlan, Target: p.ID}),
			{Label: "Discard", Style: Danger, Press: wire.Press{Action: wire.DiscardPlan, Target: p.ID}},
		}
	}
}

func planStatus(p *wire.Plan) string {
	switch progress := fmt.Sprintf("%d of %d done.", p.Done(), len(p.Tasks)); p.Status {
	case wire.Proposed:
		return "Nothing has been changed yet. Once it runs, risky steps still ask."
	case wire.Underway:
		return "Run" + by(p.By) + ": " + progress
	case wire.Completed:
		return "✓ Finished: " + progress
	case wire.Discarded:
		return "Discarded" + by(p.By) + "."
	}
	return "Replaced by a later plan."
}
