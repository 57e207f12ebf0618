package redis

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/wilco/wilco/storage"
)

// All keys of a shard start with the same hash tag, N below. Redis hashes only
// the first pair of braces, so braces in a session's id do no harm.
//
//	wilco:{N}:due            sorted set  job name -> microseconds
//	wilco:{N}:active         sorted set  thread -> microseconds
//	wilco:{N}:tree:THREAD    set         the names of its jobs and its descendants'
//	wilco:{N}:audit          stream      position -> hash, data
//	wilco:{N}:audit-head     hash        length, mark
//	wilco:{N}:job:NAME       hash        generation, holder, lease_end, head, length, appended, serial, note
//	wilco:{N}:inbox:SESSION  stream      position -> item
//	wilco:{N}:keys:SESSION   set         every key ever enqueued
//	wilco:{N}:log:SESSION    stream      position -> entry
//	wilco:{N}:posts:SESSION  stream      a copy of the log's posts, to read them alone
const (
	formatKey     = "wilco:format"
	recordPrefix  = "wilco:record:"  // hash: version, data
	counterPrefix = "wilco:counter:" // integer
	indexPrefix   = "wilco:index:"   // sorted set: name -> milliseconds
	quotaPrefix   = "wilco:{quota}:" // integer; one hash tag, since a script reads several
)

// A stream element has one field, whose name says whether it is a post.
const (
	postField  = "post"
	plainField = "data"
)

func shardPrefix(shard int) string { return "wilco:{" + strconv.Itoa(shard) + "}:" }

func dueKey(shard int) string    { return shardPrefix(shard) + "due" }
func activeKey(shard int) string { return shardPrefix(shard) + "active" }
func chainKey(shard int) string  { return shardPrefix(shard) + "audit" }
func headKey(shard int) string   { return shardPrefix(shard) + "audit-head" }

// keys names the keys of one session.
type keys struct{ prefix, session string }

func keysOf(session string) keys { return keys{shardPrefix(storage.ShardOf(session)), session} }

func (k keys) due() string    { return k.prefix + "due" }
func (k keys) active() string { return k.prefix + "active" }
func (k keys) tree() string   { return k.prefix + "tree:" + storage.ThreadOf(k.session) }
func (k keys) inbox() string  { return k.prefix + "inbox:" + k.session }
func (k keys) seen() string   { return k.prefix + "keys:" + k.session }
func (k keys) log() string    { return k.prefix + "log:" + k.session }
func (k keys) posts() string  { return k.prefix + "posts:" + k.session }

func (k keys) job(lane storage.Lane) string { return k.prefix + "job:" + k.name(lane) }

// forJob gives the keys that every jobScript starts with, and then more.
func (k keys) forJob(lane storage.Lane, more ...string) []string {
	return append([]string{k.job(lane), k.due(), k.active(), k.tree()}, more...)
}

// name identifies a job. The lane is quoted, since either part may hold anything.
func (k keys) name(lane storage.Lane) string { return strconv.Quote(string(lane)) + k.session }

func parseJob(name string) (storage.Job, error) {
	quoted, err := strconv.QuotedPrefix(name)
	if err != nil {
		return storage.Job{}, fmt.Errorf("redis: an index holds %q, which names no job", name)
	}
	lane, err := strconv.Unquote(quoted)
	return storage.Job{Session: strings.TrimPrefix(name, quoted), Lane: storage.Lane(lane)}, err
}
