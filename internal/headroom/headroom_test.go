package headroom

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Adapt()
	await := func(want uint64) {
		t.Helper()
		pace := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); runtime.GC() {
			if metrics.Read(pace); pace[0].Value.Uint64() == want {
				return
			}
		}
		t.Fatalf("the pace is %d%%, want %d%%", pace[0].Value.Uint64(), want)
	}
	large := make([]byte, 8*least)
	await(leastPercent)
	runtime.KeepAlive(large)
	await(mostPercent)
}
