#!lua flags=allow-oom
-- Appends events to the feed, and sets fields of a hash: an outbox's mark, or a collection's
-- records. An empty value deletes its field. If the field `guard` is named and does not hold
-- `expected`, nothing changes and 0 is returned.
-- An outbox's events are already committed, so this must run even when Redis is out of memory.
-- Events from a backup bring their own positions. The others come with position 0, and get one
-- from the clock.
local log, marks, alarms, index, hash, collections = unpack(KEYS)
local guard, expected, collection = unpack(ARGV, 1, 3)
local first_event = 5 + tonumber(ARGV[4])
if guard ~= '' and (redis.call('HGET', hash, guard) or '') ~= expected then return 0 end
if collection ~= '' then redis.call('SADD', collections, collection) end
for i = 5, first_event - 1, 2 do
  if ARGV[i + 1] == '' then
    redis.call('HDEL', hash, ARGV[i])
  else
    redis.call('HSET', hash, ARGV[i], ARGV[i + 1])
  end
end

local clock = redis.call('TIME')
local known = redis.call('HMGET', marks, 'newest', 'trimmed')
local newest = math.max(tonumber(known[1] or 0), tonumber(known[2] or 0))
for i = first_event, #ARGV, 5 do
  local position, stream, id, revision, body = unpack(ARGV, i, i + 4)
  position = tonumber(position)
  if position == 0 then position = math.max(newest + 1, clock[1] * 1000000 + clock[2]) end
  local latest = redis.call('HGET', alarms, id)
  local reached = latest and tonumber(string.match(latest, '^%d+')) or -1
  if position > newest and tonumber(revision) > reached then
    newest = position
    redis.call('XADD', log, string.format('%d-0', newest),
      'stream', stream, 'id', id, 'revision', revision, 'body', body)
    if latest or revision == '0' then
      redis.call('HSET', alarms, id, revision .. ' ' .. stream .. ' ' .. body)
    end
    if revision == '0' then
      local place = string.format(' %019d ', newest) .. id
      redis.call('ZADD', index, 0, '*' .. place, 0, stream .. place)
    end
  end
end
redis.call('HSET', marks, 'newest', string.format('%d', newest))
return 1
