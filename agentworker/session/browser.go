package session

import "github.com/wilco/wilco/dispatcher/wire"

// Browser is a thread's browser switch. Its children share it.
type Browser struct {
	On     bool        `json:"on,omitempty"`
	Attach string      `json:"attach,omitempty"` // a DevTools address, or else it is launched
	By     wire.Person `json:"by,omitzero"`
}
