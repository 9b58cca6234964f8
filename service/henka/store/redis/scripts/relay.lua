#!lua flags=allow-oom
-- Appends an outbox's events to the feed, or returns 0 if its mark has moved since they were read.
-- They are already committed, so this must run even when Redis is out of memory. Events from a
-- backup have no outbox, and bring their own positions. The others come with position 0, and get
-- one from the clock.
local log, marks, alarms, index = unpack(KEYS)
local partition, read_after, read_until = unpack(ARGV, 1, 3)
if partition ~= '' then
  if (redis.call('HGET', marks, partition) or '0-0') ~= read_after then return 0 end
  redis.call('HSET', marks, partition, read_until)
end

local clock = redis.call('TIME')
local known = redis.call('HMGET', marks, 'newest', 'trimmed')
local newest = math.max(tonumber(known[1] or 0), tonumber(known[2] or 0))
for i = 4, #ARGV, 5 do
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
