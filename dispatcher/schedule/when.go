package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a minimal image has no zone files

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
)

const (
	day = 24 * time.Hour
	// MinGap is the least time between two firings of a cron expression.
	MinGap   = 5 * time.Minute
	maxAhead = 5 * 366 * day
)

// When is a cron expression, or else one moment.
type When struct {
	Cron string    `json:"cron,omitempty"`
	At   time.Time `json:"at,omitzero"`
	Zone string    `json:"zone"`
}

// Every checks a cron expression. An empty zone is UTC.
func Every(expression, zone string, now time.Time) (When, error) {
	c, err := parseCron(expression)
	if err != nil {
		return When{}, err
	}
	location, err := loadZone(zone)
	switch {
	case err != nil:
		return When{}, err
	case c.shortestGap() < MinGap:
		return When{}, fmt.Errorf("that would fire again after %.0f minute(s), and the least is %.0f; space it out, as in */15 * * * *", c.shortestGap().Minutes(), MinGap.Minutes())
	case c.next(now, location).IsZero():
		return When{}, errors.New("that day never comes in that month; check the third and fourth fields")
	}
	return When{Cron: strings.ToLower(strings.Join(strings.Fields(expression), " ")), Zone: location.String()}, nil
}

const (
	delayPart   = `(\d{1,5}) ?(seconds?|secs?|minutes?|mins?|hours?|days?|weeks?|[smhdw])`
	delayPhrase = `in(?:\s*` + delayPart + `)+`
)

var (
	delayParts = lazyre.New(delayPart)
	wholeDelay = lazyre.New(`^` + delayPhrase + `$`)
	delayUnits = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': day, 'w': 7 * day}
)

// Once checks one moment: a date and time in a zone, or a delay such as "in 2h".
func Once(text, zone string, now time.Time) (When, error) {
	location, err := loadZone(zone)
	if err != nil {
		return When{}, err
	}
	at, err := moment(strings.ToLower(strings.Join(strings.Fields(text), " ")), location, now)
	switch when := (When{At: at.UTC(), Zone: location.String()}); {
	case err != nil:
		return When{}, err
	case !at.After(now):
		return When{}, fmt.Errorf("%s has passed; it is now %s", when.Show(at), when.Show(now))
	case at.Sub(now) > maxAhead:
		return When{}, errors.New("that is more than five years away; check the date")
	default:
		return when, nil
	}
}

func moment(text string, zone *time.Location, now time.Time) (time.Time, error) {
	if wholeDelay.MatchString(text) {
		for _, part := range delayParts.FindAllStringSubmatch(text, -1) {
			count, _ := strconv.Atoi(part[1]) // five digits at most
			unit := delayUnits[part[2][0]]
			now = now.Add(min(time.Duration(count), 2*maxAhead/unit) * unit)
		}
		return now, nil
	}
	stamp := strings.ToUpper(strings.Replace(text, " ", "T", 1))
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if shown, err := time.Parse(layout, stamp); err == nil {
			return instant(shown, zone), nil
		} else if at, err := time.Parse(layout+"Z07:00", stamp); err == nil {
			return at, nil
		}
	}
	return now, fmt.Errorf("%.40q is not a time; write it like 2031-03-09 14:30, on the 24-hour clock, or like in 2h", text)
}

var zoneWord = lazyre.New(`[a-z]+`)

// loadZone forgives letter case. It takes no abbreviation but UTC, since the
// likes of EST ignore daylight saving and the likes of IST are ambiguous.
func loadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	if name == "" || strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	titled := zoneWord.ReplaceAllStringFunc(strings.ToLower(name), func(word string) string { return strings.ToUpper(word[:1]) + word[1:] })
	for _, spelling := range []string{name, titled} {
		if zone, err := time.LoadLocation(spelling); err == nil && strings.Contains(name, "/") {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%.40q is not a time zone that I take; use UTC or an IANA name such as Europe/Berlin or America/New_York", name)
}

// clock gives the function that finds the first firing after a moment, or the zero time.
func (w When) clock() (next func(after time.Time) time.Time, err error) {
	if w.Cron == "" {
		return func(after time.Time) time.Time {
			if w.At.After(after) {
				return w.At
			}
			return time.Time{}
		}, nil
	}
	c, badCron := parseCron(w.Cron)
	zone, badZone := loadZone(w.Zone)
	return func(after time.Time) time.Time { return c.next(after, zone) }, errors.Join(badCron, badZone)
}

// Next gives up to n firings after a moment.
func (w When) Next(after time.Time, n int) (times []time.Time) {
	next, err := w.clock()
	for err == nil && len(times) < n {
		if after = next(after); after.IsZero() {
			break
		}
		times = append(times, after)
	}
	return times
}

// Show writes a moment as the zone's clocks show it.
func (w When) Show(at time.Time) string {
	if zone, err := loadZone(w.Zone); err == nil {
		at = at.In(zone)
	}
	return at.Format("Mon 2006-01-02 15:04 MST")
}

// ShowNext lists up to n firings after a moment.
func (w When) ShowNext(after time.Time, n int) string {
	var shown []string
	for _, at := range w.Next(after, n) {
		shown = append(shown, w.Show(at))
	}
	if shown == nil {
		return "overdue"
	}
	return strings.Join(shown, "; ")
}

func (w When) String() string {
	if w.Cron == "" {
		return fmt.Sprintf("once, on %s (%s)", w.Show(w.At), w.Zone)
	}
	return fmt.Sprintf("cron %s (%s)", w.Cron, w.Zone)
}

const quotes = "\"'`“”‘’"

var (
	leadingOnce = lazyre.New(`(?i)^(?:` + delayPhrase + `|\d{4}-\S+t\S+|\d{4}-\S+\s+\S+(?:\s+[ap]m)?)(?:\s|$)`)
	leadingCron = lazyre.New(`^(?:@\w+|[*\d]\S*(?:\s+\S+){0,4})`)
	// meantAsZone matches what must not be taken for the start of a prompt.
	meantAsZone = lazyre.New(`^((?i:(africa|america|antarctica|arctic|asia|atlantic|australia|brazil|canada|europe|indian|mexico|pacific|etc|us)/\S+|(utc|gmt)([+-]\S+)?|[pmce][sd]?t|cest|bst|ist|jst)|[+-]\d\d:?\d\d|[AENW][A-Z][SD]?T)$`)
)

// Parse reads "WHEN [ZONE] PROMPT", as a person types it.
func Parse(text string, now time.Time) (when When, prompt string, err error) {
	text = strings.TrimSpace(text)
	var lead, rest string
	if inner := strings.TrimLeft(text, quotes); inner != text && strings.ContainsAny(inner, quotes) {
		end := strings.IndexAny(inner, quotes)
		lead, rest = strings.TrimSpace(inner[:end]), strings.TrimLeft(inner[end:], quotes)
	} else {
		if lead = leadingOnce.FindString(text); lead == "" {
			lead = leadingCron.FindString(text)
		}
		rest = text[len(lead):]
	}
	zone, prompt := clip.FirstWord(rest)
	if zone = strings.Trim(zone, quotes+"(),:"); !meantAsZone.MatchString(zone) {
		zone, prompt = "", strings.TrimSpace(rest)
	}
	switch word, _ := clip.FirstWord(prompt); {
	case lead == "":
		err = errors.New("start with the time: a cron expression such as 30 9 * * mon-fri, a date such as 2031-03-09 14:30, or a delay such as in 2h. Or ask me in plain words")
	case leadingOnce.MatchString(lead):
		when, err = Once(lead, zone, now)
	case word == "*" || word == "?":
		err = errors.New("a cron expression has five fields, with none for seconds or years; remove the extra one")
	default:
		when, err = Every(lead, zone, now)
	}
	return when, prompt, err
}
