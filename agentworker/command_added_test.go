package agentworker

import (
	"testing"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/gate"
)

func TestOnlyASlashAndANameMakeAScheduleACommand(t *testing.T) {
	for prompt, want := range map[string][2]string{
		" /ops:log a b\n": {"ops:log", "a b"}, "/Wilco greet a": {"greet", "a"}, "/wilco /greet": {"greet", ""},
		"greet a": {}, "/etc/hosts is wrong": {}, "/wilco": {},
	} {
		if name, args := scheduledCommand(prompt); [2]string{name, args} != want {
			t.Errorf("%q gave %q and %q, want %q", prompt, name, args, want)
		}
	}
	if got := leastRole(session.Heard{Role: gate.Admin, With: []session.Requester{{Role: gate.User}}}); got != gate.User {
		t.Errorf("an admin's schedule that a user steered has the role %s", got)
	}
}
