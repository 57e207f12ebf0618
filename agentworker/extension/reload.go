package extension

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/wilco/wilco/storage"
)

const (
	reloadKey   = "extension-reload"
	reloadEvery = time.Minute
)

// ClaimReload lets one request a minute through, for all extensions on all
// workers. That request may claim again, as it does after a crash.
func ClaimReload(ctx context.Context, records storage.Records, request string) (granted bool, err error) {
	claim := strconv.Quote(request)
	last, err := records.Get(ctx, reloadKey)
	if err != nil || last.Version > 0 {
		return err == nil && string(last.Data) == claim, err
	}
	if err = records.Swap(ctx, reloadKey, 0, []byte(claim), reloadEvery); errors.Is(err, storage.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}
