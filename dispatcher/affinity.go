package dispatcher

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
)

// roomPatience is how long a worker that may be stalled gets to answer. One
// that is gone costs nothing, since NATS says at once that nobody listens.
const roomPatience = 200 * time.Millisecond

func roomSubject(home string) string { return "wilco.room." + home }

func homeSubject(home string) string { return "wilco.home." + home }

// HasRoom asks whether a runner with a Home would take a job.
func (b *Bus) HasRoom(ctx context.Context, home, job string) bool {
	ctx, cancel := context.WithTimeout(ctx, roomPatience)
	defer cancel()
	reply, err := b.conn.RequestWithContext(ctx, roomSubject(home), []byte(job))
	return err == nil && len(reply.Data) > 0
}

func (r *Runner) answerForRoom(msg *nats.Msg) {
	var yes []byte
	if !r.stopping() && r.HasRoom(string(msg.Data)) {
		yes = []byte("yes")
	}
	_ = msg.Respond(yes)
}

// AlsoAt gives the runner one more Home, until stop. Without it, a job that is
// handed there only waits until it is due.
func (r *Runner) AlsoAt(home string) (stop func()) {
	if r.Bus.shortcut != nil { // there is no other runner to hand it one
		return func() {}
	}
	sub, _ := r.Bus.conn.Subscribe(homeSubject(home), func(msg *nats.Msg) { r.Start(string(msg.Data)) })
	return func() { _ = sub.Unsubscribe() } // a nil subscription only reports an error
}
