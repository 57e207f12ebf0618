package dispatcher

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/wilco/wilco/dispatcher/wire"
)

// Watch calls fn with each hint about a session, one at a time, until stop. fn must not block.
func (b *Bus) Watch(session string, fn func(wire.Live)) (stop func(), err error) {
	if b.shortcut != nil {
		return b.nearby.add(session, fn), nil
	}
	sub, err := b.conn.Subscribe(liveSubject(session), func(msg *nats.Msg) {
		var live wire.Live
		if json.Unmarshal(msg.Data, &live) == nil {
			fn(live)
		}
	})
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, nil
}

// Hint tells a session's watchers, if they happen to be listening.
func (b *Bus) Hint(session string, live wire.Live) {
	if b.shortcut != nil {
		b.nearby.tell(session, live)
	} else if data, err := json.Marshal(live); err == nil {
		_ = b.conn.Publish(liveSubject(session), data)
	}
}

func liveSubject(session string) string { return "wilco.live." + subjectToken(session) }

// watchers stands in for subscriptions where there is only one process.
type watchers struct {
	mu        sync.Mutex
	bySession map[string][]*func(wire.Live)
}

func (w *watchers) add(session string, fn func(wire.Live)) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bySession == nil {
		w.bySession = map[string][]*func(wire.Live){}
	}
	w.bySession[session] = append(w.bySession[session], &fn)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.bySession[session] = slices.DeleteFunc(w.bySession[session], func(other *func(wire.Live)) bool { return other == &fn })
		if len(w.bySession[session]) == 0 {
			delete(w.bySession, session)
		}
	}
}

func (w *watchers) tell(session string, live wire.Live) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, fn := range w.bySession[session] {
		(*fn)(live)
	}
}
