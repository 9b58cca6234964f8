#!lua flags=allow-oom
-- Removes up to ARGV[2] events at or before position ARGV[1], and the alarms that they raised.
local log, marks, alarms, index = unpack(KEYS)
local entries = redis.call('XRANGE', log, '-', ARGV[1], 'COUNT', ARGV[2])
local position
for _, entry in ipairs(entries) do
  local stream, id = entry[2][2], entry[2][4]
  position = tonumber(string.match(entry[1], '%d+'))
  local place = string.format(' %019d ', position) .. id
  if redis.call('ZREM', index, '*' .. place, stream .. place) > 0 then
    redis.call('HDEL', alarms, id)
  end
end
if position then
  redis.call('XTRIM', log, 'MINID', string.format('%d', position + 1))
  redis.call('HSET', marks, 'trimmed', string.format('%d', position))
end
return #entries
