#!lua flags=no-writes
-- with journal.lua
-- Reads a stream for `load` (ARGV: 'load', rows) or for `retained` (ARGV: 'retained', length,
-- start). Returns its token, config, status, snapshot, blocks, journal and long history.
local head, snapshot, long_history, journal, blocks = unpack(KEYS)
local loading, length = ARGV[1] == 'load', tonumber(ARGV[2])
local token, config, status = head_of(head, journal)
if not token then return false end

local found, stop = {}, nil
local position = loading and math.max(redis.call('HGET', head, 'end') - length, 0) or tonumber(ARGV[3])
while not stop or position < stop do
  local after = string.format('%d', position + 1)
  local some = redis.call('XRANGE', blocks, after, '+', 'COUNT', loading and '64' or '1')
  if #some == 0 then break end
  for _, block in ipairs(some) do
    position = tonumber(string.match(block[1], '%d+'))
    stop = stop or position + length
    found[#found + 1] = {position, block[2][2], block[2][4]}
  end
end
if not loading then return {token, config, status, false, found, rows_of(journal), ''} end
local state, long = unpack(redis.call('MGET', snapshot, long_history))
return {token, config, status, state or '', found, rows_of(journal), long or ''}
