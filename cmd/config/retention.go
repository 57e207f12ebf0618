package config

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/retention"
	"github.com/wilco/wilco/internal/lazyre"
)

type retentionSection struct {
	Threads    string `yaml:"threads"`
	Workspaces string `yaml:"workspaces"`
	Grace      string `yaml:"grace"`
	Copies     string `yaml:"copies"`
	Mirrors    string `yaml:"mirrors"`
}

func (c *Config) readRetention() (err error) {
	written, policy := c.file.Retention, &c.Retention
	*policy = retention.Default
	for _, key := range []struct {
		name, text string
		into       *time.Duration
	}{
		{"threads", written.Threads, &policy.Threads},
		{"workspaces", written.Workspaces, &policy.Workspaces},
		{"grace", written.Grace, &policy.Grace},
		{"copies", written.Copies, &policy.Copies},
		{"mirrors", written.Mirrors, &policy.Mirrors},
	} {
		given, err := period(key.text)
		if err != nil {
			return c.src.errorAt("retention."+key.name, err)
		}
		*key.into = cmp.Or(given, *key.into)
	}
	switch {
	case policy.Grace == retention.Forever:
		return c.src.errorAt("retention.grace", errors.New("this needs an end; to keep every workspace, set threads and workspaces to forever"))
	case policy.Workspaces <= policy.Threads:
	case written.Workspaces == "":
		policy.Workspaces = policy.Threads
	case written.Threads == "":
		policy.Threads = policy.Workspaces
	default:
		return c.src.errorAt("retention.workspaces", errors.New("a workspace cannot outlast its thread; lower this, or raise threads"))
	}
	return nil
}

// There is no m: someone who meant months would lose everything within minutes.
var (
	periodPattern = lazyre.New(`^([1-9][0-9]{0,4}) *(s|h|d|seconds?|hours?|days?)$`)
	periodUnits   = map[byte]time.Duration{'s': time.Second, 'h': time.Hour, 'd': 24 * time.Hour}
)

// period gives 0 for no text.
func period(text string) (time.Duration, error) {
	plain := strings.ToLower(strings.TrimSpace(text))
	switch match := periodPattern.FindStringSubmatch(plain); {
	case text == "":
		return 0, nil
	case plain == "forever":
		return retention.Forever, nil
	case match != nil:
		count, _ := strconv.Atoi(match[1]) // five digits at most
		return min(time.Duration(count)*periodUnits[match[2][0]], retention.Forever), nil
	}
	return 0, fmt.Errorf("%q is not a number of days or hours; write it like 90d or 12h, or forever", text)
}
