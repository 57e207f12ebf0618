package redis

import (
	"cmp"
	"fmt"

	goredis "github.com/redis/go-redis/v9"

	"github.com/wilco/wilco/storage"
)

// Redis does not roll a script back, so each makes all its checks before its
// first write. A script refuses by returning one of these words as an error.
var refusals = map[string]error{
	"HELD":     storage.ErrHeld,
	"FENCED":   storage.ErrFenced,
	"MORE":     storage.ErrMore,
	"CONFLICT": storage.ErrConflict,
	"ACTIVE":   storage.ErrActive,
	"BEHIND":   storage.ErrMoved, // MOVED would be taken for a cluster's redirect
}

func refusalIn(err error) error {
	for word, refusal := range refusals {
		if goredis.HasErrorPrefix(err, word+" wilco") {
			return refusal
		}
	}
	return nil
}

func isRefusal(err error) bool { return refusalIn(err) != nil }

func translate(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(refusalIn(err), fmt.Errorf("redis: %w", err))
}

// Times are microseconds, which Lua's doubles hold exactly until the year 2255.
const prelude = `
local call = redis.call
local function refuse(word) return redis.error_reply(word .. ' wilco') end
local function clock()
	local time = call('TIME')
	return time[1] * 1000000 + time[2]
end
`

// jobScript makes a script whose first keys are those of keys.forJob,
// and whose first argument is the job's name.
func jobScript(body string) *goredis.Script {
	return goredis.NewScript(prelude + `
local job, due, active, tree, name, now = KEYS[1], KEYS[2], KEYS[3], KEYS[4], ARGV[1], clock()

local function holder(key) -- false unless a lease is live
	local lease = call('HMGET', key, 'lease_end', 'holder')
	return lease[1] and tonumber(lease[1]) > now and lease[2]
end
local function fenced(generation)
	local lease = call('HMGET', job, 'lease_end', 'generation')
	return not lease[1] or lease[2] ~= generation
end
local function head() return tonumber(call('HGET', job, 'head') or 0) end
-- WAIT covers only a connection's own writes, and a repeat's first attempt may be unconfirmed.
local function touch() call('HINCRBY', job, 'head', 0) end
local function stamp()
	local thread = string.match(tree, ':tree:(.*)')
	call('ZADD', active, math.max(now, (call('ZSCORE', active, thread) or 0) + 1), thread)
end
local function extend(ttl)
	call('HSET', job, 'lease_end', now + ttl)
	call('ZADD', due, now + ttl, name)
end
` + body)
}

// Keys: inbox, seen. Arguments: key, data. Returns the holder.
var enqueueScript = jobScript(`
local held = holder(job)
if call('SADD', KEYS[6], ARGV[2]) == 1 then
	call('XADD', KEYS[5], call('HINCRBY', job, 'head', 1) .. '-0', '` + plainField + `', ARGV[3])
	if not held then call('ZADD', due, 'LT', now, name) end
	call('SADD', tree, name)
	stamp()
else
	touch()
end
return held or ''
`)

// Keys: the work job, inbox. Arguments: holder, ttl, how many items to return.
// Returns the generation, the length, the note and the items.
var acquireScript = jobScript(`
if holder(job) then return refuse('HELD') end
local generation = call('HINCRBY', job, 'generation', 1)
call('HSET', job, 'holder', ARGV[2], 'appended', 0, 'serial', 0)
if generation == 1 then call('SADD', tree, name) end
extend(ARGV[3])
local items = ARGV[4] == '0' and {} or call('XRANGE', KEYS[6], '-', '+', 'COUNT', ARGV[4])
local claim = {generation, tonumber(call('HGET', KEYS[5], 'length') or 0), call('HGET', job, 'note')}
for _, item in ipairs(items) do
	claim[#claim + 1] = item[1]
	claim[#claim + 1] = item[2][2]
end
return claim
`)

// Arguments: generation, ttl. Returns the head.
var renewScript = jobScript(`
if fenced(ARGV[2]) then return refuse('FENCED') end
extend(ARGV[3])
return head()
`)

// Arguments: generation, seen, the due time or nothing.
var releaseScript = jobScript(`
if fenced(ARGV[2]) then return refuse('FENCED') end
local seen = tonumber(ARGV[3])
if seen >= 0 and head() > seen then return refuse('MORE') end
call('HDEL', job, 'lease_end', 'holder')
if call('HGET', job, 'appended') ~= '0' then stamp() end
if ARGV[4] then call('ZADD', due, ARGV[4], name) else call('ZREM', due, name) end
return 1
`)

// Keys: log, posts, inbox, the chain, its head, the work job, then each job to wake.
// Arguments: generation, at, consumed, whether there is a note, the note, the
// serial, the name of each job to wake, a field and data for each entry, then the links.
// Returns each woken job's holder.
var commitScript = jobScript(chainLua + `
if fenced(ARGV[2]) then return refuse('FENCED') end
if tonumber(ARGV[7]) < tonumber(call('HGET', job, 'serial') or 0) then return refuse('CONFLICT') end
local log, posts, inbox = KEYS[5], KEYS[6], KEYS[7]
local at, consumed, wakes = tonumber(ARGV[3]), tonumber(ARGV[4]), #KEYS - 10
local count = (own - 7 - wakes) / 2
local function entry(i) return ARGV[6 + wakes + 2 * i], ARGV[7 + wakes + 2 * i] end

local length = tonumber(call('HGET', KEYS[10], 'length') or 0)
local fresh = count == 0 or at == length
if fresh then
	if not extend(KEYS[8], KEYS[9]) then return refuse('BEHIND') end
	for i = 1, count do
		local field, data = entry(i)
		call('XADD', log, (at + i) .. '-0', field, data)
		if field == '` + postField + `' then call('XADD', posts, (at + i) .. '-0', field, data) end
	end
	if count > 0 then call('HSET', job, 'appended', count, 'length', at + count) end
	if ARGV[5] == '1' then call('HSET', job, 'note', ARGV[6]) end
	call('HSET', job, 'serial', ARGV[7])
	if consumed >= head() and consumed > 0 then
		call('DEL', inbox)
	elseif consumed > 0 then
		call('XTRIM', inbox, 'MINID', consumed + 1)
	end
else
	if at + count ~= length or tonumber(call('HGET', job, 'appended')) ~= count then return refuse('CONFLICT') end
	for i, stored in ipairs(call('XRANGE', log, at + 1, '+')) do
		local field, data = entry(i)
		if stored[2][1] ~= field or stored[2][2] ~= data then return refuse('CONFLICT') end
	end
	touch()
end

local holders = {}
for i = 1, wakes do
	local held = holder(KEYS[10 + i])
	if fresh then
		if call('HSET', KEYS[10 + i], 'head', length + count) == 1 then call('SADD', tree, ARGV[7 + i]) end
		if not held then call('ZADD', due, 'LT', now, ARGV[7 + i]) end
	end
	holders[i] = held or ''
end
return holders
`)

// Key: a due index. Arguments: limit, retry. Returns the names it postponed.
var dueScript = goredis.NewScript(prelude + `
local now = clock()
local names = call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, ARGV[1])
for _, name in ipairs(names) do call('ZADD', KEYS[1], now + ARGV[2], name) end
return names
`)

// Key: a record. Arguments: version, data, milliseconds to live.
var swapScript = goredis.NewScript(prelude + `
if (call('HGET', KEYS[1], 'version') or '0') ~= ARGV[1] then return refuse('CONFLICT') end
call('HSET', KEYS[1], 'version', ARGV[1] + 1, 'data', ARGV[2])
if ARGV[3] == '0' then call('PERSIST', KEYS[1]) else call('PEXPIRE', KEYS[1], ARGV[3]) end
return 1
`)

// Key: a counter. Arguments: delta, milliseconds to live. Returns the value as
// text, since a double would round a large one.
var addScript = goredis.NewScript(prelude + `
local created = call('EXISTS', KEYS[1]) == 0
call('INCRBY', KEYS[1], ARGV[1])
local value = call('GET', KEYS[1])
if created and ARGV[2] ~= '0' then call('PEXPIRE', KEYS[1], ARGV[2]) end
return value
`)

// Keys: each quota's counters. Arguments: for each quota, how many counters it has,
// its limit, and milliseconds to live. Returns the index of one that is full, or -1.
var spendScript = goredis.NewScript(prelude + `
local raised, first = {}, 1
for i = 1, #ARGV / 3 do
	local after, limit, spent = first + ARGV[3 * i - 2], tonumber(ARGV[3 * i - 1]), 0
	for _, count in ipairs(call('MGET', unpack(KEYS, first, after - 1))) do spent = spent + (count or 0) end
	if limit > 0 and spent >= limit then return i - 1 end
	raised[i], first = KEYS[first], after
end
for i, key in ipairs(raised) do
	if call('INCR', key) == 1 then call('PEXPIRE', key, ARGV[3 * i]) end
end
return -1
`)

// Key: the format. Argument: the version for a new store. Returns the stored one.
var formatScript = goredis.NewScript(`
local version = redis.call('GET', KEYS[1])
if not version then redis.call('SET', KEYS[1], ARGV[1]) end
return version or ARGV[1]
`)
