package dispatcher

import (
	"context"
	"encoding/json"
	"log/slog"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

// ackWait is how long a partition stands still after its dispatcher dies.
const ackWait = 3 * time.Second

// Dispatcher moves requests from JetStream into sessions' inboxes.
type Dispatcher struct {
	Bus       *Bus
	Store     storage.Store
	Directory *Directory
	Trail     *audit.Trail
	Log       *slog.Logger
	// CommandsOff, if set, names the commands that an admin has switched off.
	CommandsOff func(context.Context, storage.Records) ([]wire.CommandName, error)
}

// Run takes requests and sweeps until ctx ends.
func (d *Dispatcher) Run(ctx context.Context) error {
	var consuming []jetstream.ConsumeContext
	defer func() { finishTaking(consuming) }()
	for len(consuming) < partitions && ctx.Err() == nil {
		c, err := d.consume(ctx, len(consuming))
		if err == nil {
			consuming = append(consuming, c)
		} else if ctx.Err() == nil {
			d.Log.Error("cannot take requests from NATS yet; trying again", "error", err)
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}
	d.sweep(ctx)
	return nil
}

// finishTaking admits what was already fetched, which would otherwise hold up
// its partition for ackWait.
func finishTaking(consuming []jetstream.ConsumeContext) {
	for _, c := range consuming {
		c.Drain()
	}
	patience := time.After(ackWait)
	for _, c := range consuming {
		select {
		case <-c.Closed():
		case <-patience:
			return
		}
	}
}

func (d *Dispatcher) consume(ctx context.Context, partition int) (jetstream.ConsumeContext, error) {
	consumer, err := d.Bus.consumer(ctx, jetstream.ConsumerConfig{
		Durable:       "dispatch-" + strconv.Itoa(partition),
		FilterSubject: requestSubject(partition),
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       ackWait,
		MaxAckPending: 1, // keeps order, however many dispatchers there are
	})
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	return consumer.Consume(func(msg jetstream.Msg) { d.take(ctx, msg) }, jetstream.PullExpiry(10*time.Second))
}

func (d *Dispatcher) take(ctx context.Context, msg jetstream.Msg) {
	var req wire.Request
	data, _ := d.Bus.Redact.JSON(msg.Data()) // the bot that sent it may not know the secrets
	if err := json.Unmarshal(data, &req); err != nil {
		d.Log.Error("dropped a message that is not a request", "subject", msg.Subject(), "error", err)
		_ = msg.Term()
		return
	}
	ctx, cancel := context.WithTimeout(ctx, ackWait)
	defer cancel()
	if err := d.admit(ctx, req); err != nil {
		d.Log.Warn("a request waits for the store", "session", req.Thread.Session(), "error", err)
		_ = msg.NakWithDelay(time.Second)
		return
	}
	_ = msg.Ack() // if this is lost, the inbox drops the repeat
}
