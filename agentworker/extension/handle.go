package extension

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/schema"
)

const (
	maxCalls       = 50
	maxNotices     = 10
	maxNoticeBytes = 2000
	maxStateBytes  = 16 << 10
	maxValueBytes  = 8 << 20
)

// handle runs a handler until it has ended or waits for a call that is not in its
// past. Calls are settled one at a time and in the order made, so the handler takes
// the same course however many of them it is given.
func (m *machine) handle() Step {
	in := m.Input
	if in.Handler >= len(m.handlers) {
		return m.abort("it no longer has this handler")
	} else if err := m.handlers[in.Handler].validate(in.Event); err != nil {
		return Step{Failure: &Failure{Thrown, "The input does not fit the tool's schema: " + clip.Bytes(err.Error(), maxWhyBytes)}}
	}
	m.ended, m.state = false, map[string]json.RawMessage{}
	maps.Copy(m.state, in.State)
	m.seed(in.Seed)
	m.reach(0)
	context, _ := json.Marshal(in.Context) // strings always encode
	err := m.control("run", m.vm.ToValue(in.Handler), m.vm.ToValue(string(in.Event)), m.vm.ToValue(string(context)))
	for i, past := range in.Past {
		if err != nil {
			break
		} else if i == len(m.calls) || m.calls[i].key() != past.Key {
			return m.abort(fmt.Sprintf("when it went on after a wait, its call %d was not the one that it had made before; was the file changed?", i+1))
		}
		m.reach(i + 1)
		result, _ := json.Marshal(past) // likewise
		err = m.control("settle", m.vm.ToValue(i), m.vm.ToValue(string(result)))
	}
	switch next := len(in.Past); {
	case err != nil:
		return Step{Failure: m.explain(err)}
	case m.step.Failure != nil: // calls that it did not wait for are dropped
	case next < len(m.calls):
		m.step.Call, m.step.Key, m.step.Value = &m.calls[next], m.calls[next].key(), Value{}
	case !m.ended:
		return m.abort("it waits for a promise that nothing will settle")
	}
	return m.step
}

func (m *machine) abort(why string) Step {
	return Step{Failure: &Failure{Aborted, m.File + ": " + why}}
}

// reach moves on to the stretch that follows some calls. What the handler did
// before it has had its effect already.
func (m *machine) reach(calls int) {
	m.step.Notices, m.step.Writes, m.step.Reload = nil, nil, false
	if m.now = m.Input.Now; calls < len(m.Input.Past) {
		m.now = m.Input.Past[calls].At
	}
}

func (h handler) validate(input json.RawMessage) error {
	if h.schema == nil {
		return nil
	}
	return schema.Check(h.schema, input)
}

// act serves a running handler.
func (m *machine) act(what, text string) (result string, err error) {
	switch what {
	case "return":
		m.step.Value, err = decode[Value](text, "nothing, {input} or {ask: reason}")
		m.ended = true
	case "ctx.call":
		err = m.addCall(text)
	case "ctx.notify":
		var notice Notice
		if notice, err = decode[Notice](text, "a string"); err == nil && len(m.step.Notices) < maxNotices && strings.TrimSpace(notice.Text) != "" {
			notice.Text = clip.Bytes(notice.Text, maxNoticeBytes)
			m.step.Notices = append(m.step.Notices, notice)
		}
	case "ctx.reload":
		m.step.Reload = true
	case "ctx.state.get":
		result = string(m.state[text])
	case "ctx.state.set":
		err = m.write(text)
	}
	return result, err
}

func (m *machine) addCall(text string) error {
	call, err := decode[Call](text, "a tool's name and an object")
	switch point := m.handlers[m.Input.Handler].point; {
	case err != nil:
		return err
	case slices.Contains([]string{Close, FilterTools}, point):
		return fmt.Errorf("a %s handler cannot make calls", point)
	case !strings.HasPrefix(string(call.Input), "{"):
		return errors.New("a tool's input is an object")
	case len(m.calls) == maxCalls:
		return fmt.Errorf("a handler may make at most %d calls", maxCalls)
	}
	m.calls = append(m.calls, call)
	return nil
}

func (m *machine) write(text string) error {
	entry, err := decode[struct {
		Key   string          `json:"key"`
		Value json.RawMessage `json:"value"`
	}](text, "a string and a value")
	if err != nil {
		return err
	}
	_, had := m.state[entry.Key]
	if entry.Value == nil || string(entry.Value) == "null" {
		if delete(m.state, entry.Key); !had {
			return nil
		}
		entry.Value = json.RawMessage("null")
	} else {
		size := len(entry.Key) + len(entry.Value)
		for key, value := range m.state {
			if key != entry.Key {
				size += len(key) + len(value)
			}
		}
		if size > maxStateBytes {
			return fmt.Errorf("an extension may keep at most %d KiB in a thread", maxStateBytes>>10)
		}
		m.state[entry.Key] = entry.Value
	}
	if m.step.Writes == nil {
		m.step.Writes = map[string]json.RawMessage{}
	}
	m.step.Writes[entry.Key] = entry.Value
	return nil
}
