package usage

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// maxListed bounds each list in a report.
const maxListed = 50

// Describe sums up an account's month, and holds it against its budgets.
func (b Budgets) Describe(name string, kind Kind, id string, month []Line, now time.Time) []string {
	lines := []string{describePeriods(name, month, now)}
	for _, balance := range b.Of(kind, id).Balances(kind, id, month, now) {
		if balance.Spent() {
			lines = append(lines, "• The "+balance.Budget()+" is used up")
		} else {
			lines = append(lines, fmt.Sprintf("• %d%% of the %s", int(100*balance.Used/balance.Limit), balance.Budget()))
		}
	}
	return lines
}

func describePeriods(name string, lines []Line, now time.Time) string {
	today, month := Periods(lines, now)
	return fmt.Sprintf("%s today: %s. This month: %s.", name, today, month)
}

// DescribeEveryone sums up the month by person and by model.
func (l *Ledger) DescribeEveryone(ctx context.Context) ([]string, error) {
	now := time.Now()
	month, err := l.Read(ctx, MonthStart(now), now)
	people := listSums(Sum(month, func(k Key) Key { return Key{Person: k.Person} }), func(sum Line) string {
		return fmt.Sprintf("%s (%s)", strings.Join(strings.Fields(sum.Name), " "), sum.Person)
	})
	return append(append([]string{describePeriods("Everyone", month, now)}, people...), ByModel(month)...), err
}

// ByModel has a line for each model.
func ByModel(month []Line) []string {
	return listSums(Sum(month, func(k Key) Key { return Key{Model: k.Model} }), func(sum Line) string { return sum.Model })
}

func listSums(sums []Line, name func(Line) string) (lines []string) {
	for _, sum := range sums[:min(len(sums), maxListed)] {
		lines = append(lines, fmt.Sprintf("• %s this month: %s", name(sum), sum.Totals))
	}
	if more := len(sums) - maxListed; more > 0 {
		lines = append(lines, fmt.Sprintf("• and %d more, who spent less", more))
	}
	return lines
}
