package slack

import "sync"

// twins spares a mention's second event the work of the first, while that is in
// hand. One that comes later, or to another replica, is dropped by the inbox.
type twins struct{ inHand sync.Map }

type twin struct {
	done  chan struct{}
	taken bool
}

func (t *twin) wasTaken() bool {
	<-t.done
	return t.taken
}

// meet gives the same message's earlier event, if there is one. The caller settles its own.
func (t *twins) meet(in *incoming) (earlier *twin, settle func(taken bool)) {
	if in.message == nil || in.Ambient {
		return nil, func(bool) {}
	}
	own := &twin{done: make(chan struct{})}
	if found, met := t.inHand.LoadOrStore(in.ID, own); met {
		return found.(*twin), func(bool) {}
	}
	return nil, func(taken bool) {
		own.taken = taken
		t.inHand.Delete(in.ID)
		close(own.done)
	}
}
