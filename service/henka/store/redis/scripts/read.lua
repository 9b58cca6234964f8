#!lua flags=no-writes
-- Reads a stream for `load` (ARGV: 'load', rows, known token) or for `retained` (ARGV: 'retained',
-- length, start). Returns its token, config, status, snapshot, blocks, journal and long history.
local head, snapshot, long_history, journal, blocks = unpack(KEYS)
local loading, length = ARGV[1] == 'load', tonumber(ARGV[2])

local token, config, status, snapshot_token, newest_end =
  unpack(redis.call('HMGET', head, 'token', 'config', 'status', 'snapshot_token', 'end'))
if not token then return false end

local records, rows = redis.call('LRANGE', journal, 0, -1), {}
local caught_up = loading and ARGV[3] == snapshot_token
for i = 1, #records, 2 do
  rows[#rows + 1] = records[i + 1]
  if loading and records[i] == ARGV[3] then caught_up, rows = true, {} end
end
if caught_up then return {token, config, status, false, {}, rows, ''} end

local found, stop = {}, nil
local position = loading and math.max(newest_end - length, 0) or tonumber(ARGV[3])
while not stop or position < stop do
  local block = redis.call('XRANGE', blocks, string.format('%d', position + 1), '+', 'COUNT', 1)[1]
  if not block then break end
  position = tonumber(string.match(block[1], '%d+'))
  stop = stop or position + length
  found[#found + 1] = {position, block[2][2], block[2][4]}
end
if not loading then return {token, config, status, false, found, rows, ''} end
local state, long = unpack(redis.call('MGET', snapshot, long_history))
return {token, config, status, state or '', found, rows, long or ''}
