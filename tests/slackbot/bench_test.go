package slackbot

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
)

// BenchmarkCardWait times a card from a session's inbox to the thread, under
// Slack's limits, with 50 threads idle and then busy. Run it with -benchtime 70x:
// cards come a second apart, so that spans a whole minute's budget.
func BenchmarkCardWait(b *testing.B) {
	for _, load := range []string{"idle", "busy"} {
		b.Run(load, func(b *testing.B) {
			r := start(b, fakeslack.Options{RateLimits: true})
			r.replica()
			threads := r.fiftyThreads()
			if load == "busy" {
				r.keepBusy(threads)
			}
			var waits []time.Duration
			for pace := time.Tick(time.Second); b.Loop(); {
				<-pace
				thread, id := threads[len(waits)%len(threads)], fmt.Sprintf("card-%d-of-many", len(waits))
				card := r.card(id, wire.Pending)
				card.Card.ID = id
				began := time.Now()
				r.post(thread, card)
				r.chat.Wait(thread, chat.Text(id))
				waits = append(waits, time.Since(began))
			}
			slices.Sort(waits)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(waits[len(waits)-1].Seconds()*1000, "worst-ms")
			b.ReportMetric(float64(len(r.Calls("chat.postMessage", "chat.update", "chat.startStream", "chat.appendStream"))-len(waits)), "progress-calls")
			b.ReportMetric(float64(len(r.Refusals())), "refusals")
		})
	}
}

// keepBusy has each thread write text five times, and take a step once, a second.
func (r *rig) keepBusy(threads []chat.Thread) {
	const word = "word "
	ticks := 0
	r.every(200*time.Millisecond, func() {
		for i, thread := range threads {
			if (ticks+i)%5 == 0 {
				post := r.progress(wire.Working, 0)
				post.Progress.Step = fmt.Sprint("step ", ticks)
				r.post(thread, post)
			}
			r.Deps.Bus.Hint(address(thread).Session(), wire.Live{Turn: "t1", Text: word, Offset: ticks * len(word)})
		}
		ticks++
	})
}
