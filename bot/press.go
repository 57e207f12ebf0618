package bot

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/lazyre"
)

// maxPress is the longest id that every platform lets a button carry.
const maxPress = 100

var pressPattern = lazyre.New(`^(approve|grant|deny|choose|stop|run|edit|discard):([a-z0-9-]{1,40})((?::[0-9]{1,3})*)$`)

// EncodePress gives the id that a menu or an open form carries, such as
// "choose:q-1:2". A press's Text is typed later, so it is no part of it.
func EncodePress(p wire.Press) string {
	parts := []string{string(p.Action), p.Target}
	for _, option := range p.Options {
		parts = append(parts, strconv.Itoa(option))
	}
	return strings.Join(parts, ":")
}

// DecodePress reverses EncodePress.
func DecodePress(id string) (wire.Press, error) {
	match := pressPattern.FindStringSubmatch(id)
	if match == nil || len(id) > maxPress {
		return wire.Press{}, fmt.Errorf("%q is not one of Wilco's buttons", Clip(id, maxPress))
	}
	press := wire.Press{Action: wire.Action(match[1]), Target: match[2]}
	for _, digits := range strings.Split(match[3], ":")[1:] {
		option, _ := strconv.Atoi(digits) // the pattern has checked it
		press.Options = append(press.Options, option)
	}
	return press, nil
}

// MaxFormText is the most characters that a form takes.
const MaxFormText = 3000

// formPrefix keeps a form's button from ever passing for the press itself.
const formPrefix = "form:"

var forms = map[wire.Action]Form{
	wire.Deny:     {Title: "Deny with reason", Label: "Why, or what Wilco should do instead", Submit: "Deny"},
	wire.EditPlan: {Title: "Edit the plan", Label: "What should change", Submit: "Send"},
	wire.Choose:   {Title: "Other answer", Label: "Your answer", Submit: "Send"},
}

func formButton(label string, press wire.Press) Button {
	return Button{Label: label, Press: press, Form: new(forms[press.Action])}
}

// ID is what the button carries. Give it to FormOf first, then to DecodePress.
func (b Button) ID() string {
	if b.Form != nil {
		return formPrefix + EncodePress(b.Press)
	}
	return EncodePress(b.Press)
}

// FormOf reports whether a button's id opens a form. The form is to carry
// pressID, which DecodePress reads when it is submitted.
func FormOf(id string) (form Form, pressID string, ok bool) {
	pressID, prefixed := strings.CutPrefix(id, formPrefix)
	press, err := DecodePress(pressID)
	form, known := forms[press.Action]
	return form, pressID, prefixed && err == nil && known
}
