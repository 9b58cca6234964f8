#!lua
-- The first line makes a Redis that is out of memory refuse the script before any write.
local head, snapshot, journal, blocks, lease, names, outbox = unpack(KEYS)
local name, expected, token, status, rows = unpack(ARGV, 1, 5)

if (redis.call('HGET', head, 'token') or '') ~= expected then return 0 end
local holder = redis.call('GET', lease)
if holder then
  if holder ~= token then return 0 end
  redis.call('DEL', lease)
end

if #ARGV == 5 then
  redis.call('RPUSH', journal, token, rows)
  redis.call('HSET', head, 'token', token, 'status', status)
  return 1
end

local config, state, block_end, block_events, first_kept = unpack(ARGV, 6, 10)
if expected == '' then
  redis.call('DEL', blocks)
  redis.call('ZADD', names, 0, name)
end
if rows ~= '' then
  redis.call('XADD', blocks, block_end .. '-0', 'rows', rows, 'events', block_events)
end
redis.call('XTRIM', blocks, 'MINID', first_kept)
redis.call('SET', snapshot, state)
redis.call('DEL', journal)
redis.call('HSET', head, 'token', token, 'snapshot_token', token, 'config', config,
  'status', status, 'end', block_end)
for i = 11, #ARGV, 2 do
  redis.call('XADD', outbox, '*', 'stream', name, 'id', ARGV[i], 'body', ARGV[i + 1])
end
return 1
