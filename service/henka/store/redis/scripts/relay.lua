#!lua flags=allow-oom
-- Appends an outbox's events to the feed, unless its mark has moved since they were read.
-- They are committed already, so a full Redis must still deliver them.
local log, marks, alarms, index = unpack(KEYS)
local partition, read_after, read_until = unpack(ARGV, 1, 3)
if (redis.call('HGET', marks, partition) or '0-0') ~= read_after then return 0 end

local clock = redis.call('TIME')
local newest = tonumber(redis.call('HGET', marks, 'newest') or 0)
for i = 4, #ARGV, 3 do
  local stream, id, body = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  newest = math.max(newest + 1, clock[1] * 1000000 + clock[2])
  redis.call('XADD', log, string.format('%d-0', newest), 'stream', stream, 'id', id, 'body', body)
  if redis.call('HSET', alarms, id, stream .. ' ' .. body) == 1 then
    local place = string.format(' %019d ', newest) .. id
    redis.call('ZADD', index, 0, '*' .. place, 0, stream .. place)
  end
end
redis.call('HSET', marks, partition, read_until, 'newest', string.format('%d', newest))
return 1
