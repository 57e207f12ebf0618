package redis

import (
	"context"

	"github.com/wilco/wilco/storage"
)

var _ storage.Quotas = (*Store)(nil)

// Spend implements storage.Quotas, in one round trip.
func (s *Store) Spend(ctx context.Context, quotas []storage.Quota) (full int, err error) {
	var keys []string
	var args []any
	for _, quota := range quotas {
		for _, counter := range quota.Counters {
			keys = append(keys, quotaPrefix+counter)
		}
		args = append(args, len(quota.Counters), quota.Limit, lifetime(quota.TTL))
	}
	if len(keys) == 0 {
		return -1, nil
	}
	return s.run(ctx, spendScript, keys, args...).Int()
}
