package formats

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/wilco/wilco/internal/testredis"
	st "github.com/wilco/wilco/storage/storagetest"
)

func clientOf(t *testing.T, server *testredis.Server) *goredis.Client {
	client := goredis.NewClient(&goredis.Options{Addr: server.Addr(), ReadTimeout: time.Minute})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// dump gives the commands that make every key, one to a line. Unlike Redis's own
// files they load in any version of it, and nothing of Wilco's has a part in them.
func dump(t *testing.T, server *testredis.Server) []byte {
	ctx, client := t.Context(), clientOf(t, server)
	var lines bytes.Buffer
	add := func(command ...string) { st.OK(t, json.NewEncoder(&lines).Encode(command)) }
	for _, key := range slices.Sorted(slices.Values(st.Must(client.Keys(ctx, "*").Result())(t))) {
		switch kind := client.Type(ctx, key).Val(); kind {
		case "none": // it has just expired
		case "string":
			add("SET", key, client.Get(ctx, key).Val())
		case "set":
			add(append([]string{"SADD", key}, slices.Sorted(slices.Values(client.SMembers(ctx, key).Val()))...)...)
		case "hash":
			add(append([]string{"HSET", key}, pairs(client.HGetAll(ctx, key).Val())...)...)
		case "zset":
			for _, member := range client.ZRangeWithScores(ctx, key, 0, -1).Val() {
				add("ZADD", key, strconv.FormatFloat(member.Score, 'f', -1, 64), member.Member.(string))
			}
		case "stream":
			for _, element := range client.XRange(ctx, key, "-", "+").Val() {
				add(append([]string{"XADD", key, element.ID}, pairs(element.Values)...)...)
			}
		default:
			t.Fatalf("%s is a %s, which dump must learn", key, kind)
		}
		if left := client.TTL(ctx, key).Val(); left > 0 {
			add("EXPIRE", key, strconv.Itoa(int(left.Seconds())))
		}
	}
	if bytes.Contains(lines.Bytes(), []byte(`\ufffd`)) {
		t.Fatal("a value is not text, which dump must learn")
	}
	return lines.Bytes()
}

func pairs[V any](fields map[string]V) (flat []string) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(fields))) { // as written: hash, then data
		flat = append(flat, name, any(fields[name]).(string))
	}
	return flat
}

// replay starts a Redis, and runs a dump in it.
func replay(t *testing.T, path string) *testredis.Server {
	server := testredis.Start(t)
	pipe := clientOf(t, server).Pipeline()
	for line := range bytes.Lines(st.Must(os.ReadFile(path))(t)) {
		var command []any
		st.OK(t, json.Unmarshal(line, &command))
		pipe.Do(t.Context(), command...)
	}
	st.Must(pipe.Exec(t.Context()))(t)
	return server
}
