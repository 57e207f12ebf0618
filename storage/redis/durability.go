package redis

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	goredis "github.com/redis/go-redis/v9"
)

// Durability says what the servers could lose after acknowledging it, and how
// to prevent that. It is empty when they lose nothing.
func (s *Store) Durability(context.Context) (warning string) {
	s.primaries.Range(func(_, p any) bool {
		if text := p.(*primary).warning.Load(); text != nil {
			warning = cmp.Or(warning, *text)
		}
		return true
	})
	return warning
}

// WarnTo logs Durability now, and again when a restart or a failover changes it.
func (s *Store) WarnTo(ctx context.Context, log *slog.Logger) {
	s.log.Store(log)
	if warning := s.Durability(ctx); warning != "" {
		log.Warn(warning)
	}
}

func (s *Store) checkPersistence(ctx context.Context, p *primary, client *goredis.Client, info map[string]string, unconfirmed bool) error {
	config, err := client.ConfigGet(ctx, "a*").Result() // append* and aof-*; Redis 6 takes one pattern
	if unanswered(err) {
		return err
	}
	// INFO says that the file is off for as long as the server is loading it.
	warning := durability(info["aof_enabled"] == "1" || config["appendonly"] == "yes", config["appendfsync"], unconfirmed)
	// These versions replay a script's writes with the default user's rights, and
	// drop them if it has none, as after the usual "user default off".
	if info["aof_enabled"] == "1" && olderThan(info, 8, 8) && cmp.Or(s.options.Username, "default") != "default" {
		const remedy = `; write that user's line as "user default off ~* +@all", which still lets nobody log in`
		answer, err := client.Do(ctx, "ACL", "DRYRUN", "default", "HSET", formatKey, "field", "value").Text()
		if err != nil {
			warning = cmp.Or(warning, "Redis does not say whether its default user may write, without which a restart drops Wilco's data"+remedy)
		} else if answer != "OK" {
			return unfitError("its default user may not write, so this version would drop Wilco's data when it restarts" + remedy)
		}
	}
	if config["aof-load-truncated"] != "no" {
		if err := shedTornWrite(ctx, client, info); unanswered(err) || goredis.IsLoadingError(err) {
			return err
		} else if err != nil {
			warning = cmp.Or(warning, "Redis refuses BGREWRITEAOF, without which a write that a crash cut short can come back, in part, "+
				"at the restart after next; allow Wilco's user +bgrewriteaof, or set aof-load-truncated no")
		}
	}
	was := p.warning.Swap(&warning)
	if log := s.log.Load(); log != nil && warning != "" && (was == nil || *was != warning) {
		log.Warn(warning)
	}
	return nil
}

func unanswered(err error) bool {
	_, answered := errors.AsType[goredis.Error](err)
	return err != nil && !answered
}

// shedTornWrite has a server rewrite its append-only file once after it starts.
// One that was killed while logging a script ignores that script as it loads, but
// leaves its first commands in the file, and its next start would run them.
func shedTornWrite(ctx context.Context, client *goredis.Client, info map[string]string) error {
	if info["aof_enabled"] != "1" || info["aof_last_rewrite_time_sec"] != "-1" {
		return nil
	}
	err := client.BgRewriteAOF(ctx).Err()
	if goredis.HasErrorPrefix(err, "Background append only file rewriting already in progress") {
		return nil
	}
	return err
}

func durability(appendOnly bool, appendfsync string, unconfirmed bool) string {
	const (
		loss   = "accepted requests, votes and the record of commands that already ran"
		remedy = "; set appendonly yes and appendfsync always"
	)
	switch {
	case !appendOnly:
		return "Redis has its append-only file off, so a crash loses everything since its last snapshot, including " + loss + remedy
	case appendfsync == "everysec":
		return "Redis has appendfsync everysec, so a power cut loses the last second or two of " + loss + remedy
	case appendfsync == "no":
		return "Redis has appendfsync no, so a power cut loses the last half minute or so of " + loss + remedy
	case unconfirmed:
		return "Redis has more replicas than must confirm a write, so a failover may lose the latest " + loss + "; remove replicas from REDIS_URL"
	case appendfsync != "always":
		return "Redis does not say how often it flushes to disk, so a power cut may lose the latest " + loss + remedy
	}
	return ""
}
