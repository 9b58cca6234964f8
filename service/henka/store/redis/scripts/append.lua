#!lua
-- Appends rows to the journals of streams in one partition, and returns 1 or 0 for each: whether it
-- applied. Each stream has three keys and four arguments. The shebang line makes a Redis that is
-- out of memory refuse the script before any write.
local applied = {}
for i = 1, #KEYS / 3 do
  local head, journal, lease = unpack(KEYS, 3 * i - 2, 3 * i)
  local expected, token, status, rows = unpack(ARGV, 4 * i - 3, 4 * i)
  local holder = redis.call('GET', lease)
  applied[i] = 0
  if (holder or token) == token and redis.call('HGET', head, 'token') == expected then
    if holder then redis.call('DEL', lease) end
    redis.call('RPUSH', journal, token, rows)
    redis.call('HSET', head, 'token', token, 'status', status)
    applied[i] = 1
  end
end
return applied
