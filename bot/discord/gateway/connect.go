package gateway

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/gorilla/websocket"

	"github.com/wilco/wilco/internal/sleep"
)

const (
	dialTimeout = 15 * time.Second
	// steady is how long a connection must last to count as a success.
	steady     = 10 * time.Second
	maxBackoff = 30 * time.Second
	// maxResumes is how many connections in a row may fail before a session is doubted.
	maxResumes = 6

	// Discord resets the token at 1,000 identifies a day, and takes one in 5 s.
	identifiesAnHour = 30
	identifyEvery    = 5 * time.Second
	// spareIdentifies are left for whatever else uses the token.
	spareIdentifies = 20
)

// TokenRemedy says where a working token comes from.
const TokenRemedy = "press Reset Token under Bot at https://discord.com/developers/applications, and set DISCORD_BOT_TOKEN to the new one"

// ContentRemedy says how to let Wilco read replies.
const ContentRemedy = "turn on Message Content Intent under Bot, Privileged Gateway Intents, at https://discord.com/developers/applications, and restart Wilco"

// Discord's close codes.
const (
	closeResumable  = 4000 // ours too, since 1000 would end the session
	closeBadSeq     = 4007
	closeTimedOut   = 4009
	closeDisallowed = 4014
)

var fatalCloses = map[int]Fatal{
	4004:            "Discord refused DISCORD_BOT_TOKEN; " + TokenRemedy,
	4010:            "Discord refused the shard (4010); upgrade Wilco",
	4011:            "the bot is in too many servers for one connection (4011); turn off Public Bot and remove it from those that are not yours",
	4012:            "Discord no longer speaks this gateway version (4012); upgrade Wilco",
	4013:            "Discord does not know the intents that Wilco asks for (4013); upgrade Wilco",
	closeDisallowed: "Discord refused Wilco's intents (4014); " + ContentRemedy,
}

// stayConnected returns when ctx ends, or with a Fatal.
func (h *holder) stayConnected(ctx context.Context) error {
	if mark := h.place.safe(); h.HasContent() && !mark.Content {
		h.place.begin("", "", false) // a session keeps the intents that it began with
	}
	h.backfill(ctx)
	var wait time.Duration
	for failures := 0; ; failures++ {
		c := &connection{holder: h}
		err := c.dial(ctx, failures >= maxResumes)
		if err == nil {
			began := time.Now()
			if err = h.judge(c.listen(ctx)); c.live {
				failures = 0
			}
			if c.live && time.Since(began) > steady {
				wait = 0
			}
		}
		if _, fatal := errors.AsType[Fatal](err); fatal || ctx.Err() != nil {
			return err
		}
		h.note(0, err)
		pause := wait + rand.N(wait/4+1)
		if !errors.Is(err, errAskedToReconnect) {
			h.Log.Warn("reconnecting to Discord", "in", pause.Round(time.Millisecond), "error", err)
		}
		if wait = min(max(2*wait, 250*time.Millisecond), maxBackoff); !sleep.For(ctx, pause) {
			return ctx.Err()
		}
	}
}

// judge acts on the code that Discord closed a connection with.
func (h *holder) judge(err error) error {
	closed, ok := errors.AsType[*websocket.CloseError](err)
	if !ok {
		return err
	}
	fatal, isFatal := fatalCloses[closed.Code]
	if isFatal || closed.Code == closeBadSeq || closed.Code == closeTimedOut {
		h.place.begin("", "", false)
	}
	if closed.Code == closeDisallowed && h.HasContent() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.refused = true
		return errors.New("only mentions and direct messages will work: " + string(fatal))
	}
	if isFatal {
		return fatal
	}
	return err
}

func (h *holder) backfill(ctx context.Context) {
	if since, done := h.place.backfill(); done != nil {
		h.Handler.Backfill(ctx, since, done)
	}
}

// dial connects where the session can be resumed or, with none, to the main
// gateway. A doubtful session is given up, unless all of Discord is out of reach.
func (c *connection) dial(ctx context.Context, doubtful bool) error {
	if _, backlog := c.place.position(); backlog >= maxBacklog {
		return errBacklog
	}
	mark := c.place.safe()
	address := mark.URL
	if address == "" || doubtful {
		gateway, err := c.Locate(ctx)
		if err != nil {
			return err
		}
		if limit := gateway.SessionStartLimit; limit.Total > 0 && limit.Remaining <= spareIdentifies {
			return fmt.Errorf("the token has only %d of its %d daily sessions left, so Wilco waits %s for more; check what else uses it",
				limit.Remaining, limit.Total, (time.Duration(limit.ResetAfter) * time.Millisecond).Round(time.Second))
		}
		address = gateway.URL
		if c.place.begin("", "", false); !sleep.For(ctx, min(time.Until(mark.Identified.Add(identifyEvery)), identifyEvery)) {
			return ctx.Err()
		}
	}
	target, err := url.Parse(address)
	if err != nil {
		return err
	}
	query := target.Query()
	query.Set("v", "10")
	query.Set("encoding", "json")
	target.RawQuery = query.Encode()
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	c.socket, _, err = websocket.DefaultDialer.DialContext(ctx, target.String(), nil)
	return err
}

// spendIdentify counts an identify where every replica and restart sees it.
func (h *holder) spendIdentify(ctx context.Context) error {
	spent, err := h.Store.Add(ctx, "discord:identifies:"+h.App, 1, time.Hour)
	if err != nil {
		return err
	}
	if spent > identifiesAnHour {
		return fmt.Errorf("%d sessions were started within an hour, so Wilco waits for the next, before Discord resets the token", identifiesAnHour)
	}
	h.place.change(func() { h.place.mark.Identified = time.Now() })
	return h.save(ctx)
}
