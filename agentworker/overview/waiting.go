package overview

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

// waitingIndex lists cards by when they expire. A member's name is the JSON of a waiting.
const waitingIndex = "overview:waiting"

// maxWaiting is how many cards are shown at once.
const maxWaiting = 50

type waiting struct {
	Format int          `json:"format"`
	Card   string       `json:"card"`
	Places []wire.Place `json:"places"` // its thread, then the channels that have a copy
}

func waitingName(thread wire.Thread, card *session.Card) string {
	w := waiting{Format: format, Card: card.ID, Places: []wire.Place{{Thread: thread}}}
	if len(card.Requesters) > 0 {
		w.Places[0] = wire.PlaceOf(thread, card.Requesters[0])
	}
	for _, channel := range card.Copies {
		w.Places = append(w.Places, wire.Place{Thread: channel})
	}
	name, _ := json.Marshal(w) // strings always encode
	return string(name)
}

// Await lists a card. It comes before the card is committed, so that no crash
// leaves one waiting unlisted.
func Await(ctx context.Context, records storage.Records, thread wire.Thread, card *session.Card) error {
	return records.Index(ctx, waitingIndex, storage.Member{Name: waitingName(thread, card), At: card.Expires})
}

// unexpired gives the listed cards, the soonest to expire first, and removes the others.
func unexpired(ctx context.Context, records storage.Records) (names []string, _ error) {
	all, err := members(ctx, records, waitingIndex)
	for _, member := range slices.Backward(all) {
		if member.At.After(time.Now()) {
			names = append(names, member.Name)
		} else if err == nil {
			err = records.Unindex(ctx, waitingIndex, member.Name)
		}
	}
	return names, err
}

// Waiting gives the cards that wait where someone can see them, the soonest to
// expire first, each as it was last posted there.
func (r Reader) Waiting(ctx context.Context, sees wire.Sight) (cards []wire.Logged, more bool, _ error) {
	names, err := unexpired(ctx, r.Store)
	if err != nil {
		return nil, false, err
	}
	posted := map[string][]wire.Logged{} // by thread, whose tasks may each have a card
	for _, name := range names {
		var w waiting
		if json.Unmarshal([]byte(name), &w) != nil || w.Format != format {
			continue
		}
		place := slices.IndexFunc(w.Places, sees)
		if place < 0 {
			continue
		} else if len(cards) == maxWaiting {
			return cards, true, nil
		}
		thread := w.Places[0].Thread.Session()
		if _, read := posted[thread]; !read {
			if posted[thread], err = r.latest(ctx, thread, cardKey); err != nil {
				return nil, false, err
			}
		}
		want := cardKey(wire.Post{Thread: w.Places[place].Thread, Card: &wire.Card{ID: w.Card}})
		if i := slices.IndexFunc(posted[thread], func(l wire.Logged) bool { return cardKey(l.Post) == want }); i >= 0 && posted[thread][i].Post.Card.Outcome == wire.Pending {
			cards = append(cards, posted[thread][i])
		}
	}
	return cards, false, nil
}

func cardKey(p wire.Post) string {
	if p.Card == nil {
		return ""
	}
	return p.Card.ID + " " + p.Thread.Session()
}

// Runs gives the latest state of each of a thread's workflows, oldest first.
func (r Reader) Runs(ctx context.Context, thread string) ([]wire.Logged, error) {
	return r.latest(ctx, thread, func(p wire.Post) string {
		if p.Workflow == nil {
			return ""
		}
		return p.Workflow.ID
	})
}

// latest gives a thread's last post for each key but the empty one.
func (r Reader) latest(ctx context.Context, thread string, keyOf func(wire.Post) string) (posts []wire.Logged, _ error) {
	places := map[string]int{}
	for entry, err := range r.entries(ctx, thread, true) {
		if err != nil {
			return nil, err
		}
		logged := wire.Logged{Session: thread, Seq: entry.Seq}
		if json.Unmarshal(entry.Data, &logged.Post) != nil {
			continue
		}
		key := keyOf(logged.Post)
		if i, known := places[key]; known {
			posts[i] = logged
		} else if key != "" {
			places[key], posts = len(posts), append(posts, logged)
		}
	}
	return posts, nil
}
