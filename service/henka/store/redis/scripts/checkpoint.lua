#!lua
-- with journal.lua
-- Applies a checkpoint. Returns 0 if it does not apply, and 1 if it does and has no events. With
-- events, returns the outbox's last IDs before and after adding them. `stage.lua` must have
-- written `piece_count` pieces for it.
local head, snapshot, long_history, journal, blocks, lease, names, vacancy, pieces, outbox =
  unpack(KEYS)
local name, expected, token, status, rows, config, state, block_end, block_events, first_kept,
  sets_long, long, owner, piece_count = unpack(ARGV, 1, 14)

local current = token_of(head, journal)
if not has_way(lease, token) then return 0 end
local pending = redis.call('HGET', pieces, 'pending')
local fields, missing = redis.call('HKEYS', pieces), tonumber(piece_count)
for _, field in ipairs(fields) do
  if string.match(field, '^%x+') == owner then missing = missing - 1 end
end
if missing > 0 then return 0 end
if current then
  if expected ~= current then return 0 end
else
  if expected ~= '' and expected ~= redis.call('GET', vacancy) then return 0 end
  redis.call('DEL', blocks, long_history)
  redis.call('ZADD', names, 0, name)
end

-- Remove the pieces of values that this replaces or trims, and of another's unfinished checkpoint.
for _, field in ipairs(fields) do
  local by, what, stop = string.match(field, '^(%x+) (%a+) (%d+)')
  local is_old = by == pending or what == 'snapshot' or (what == 'long' and sets_long == '1')
  local is_trimmed = (what == 'rows' or what == 'events') and stop + 0 < first_kept + 0
  if not by or is_trimmed or (by ~= owner and is_old) then redis.call('HDEL', pieces, field) end
end
if #fields > 0 then redis.call('PERSIST', pieces) end

if rows ~= '' then
  redis.call('XADD', blocks, block_end .. '-0', 'rows', rows, 'events', block_events)
end
redis.call('XTRIM', blocks, 'MINID', first_kept)
redis.call('SET', snapshot, state)
if long ~= '' then
  redis.call('SET', long_history, long)
elseif sets_long == '1' then
  redis.call('DEL', long_history)
end
redis.call('SET', journal, NO_PATCH .. token .. '+')
redis.call('DEL', lease)
redis.call('HSET', head, 'token', token, 'config', config, 'status', status, 'end', block_end)
if #ARGV == 14 then return 1 end

local before, after = redis.call('XREVRANGE', outbox, '+', '-', 'COUNT', 1)[1], nil
for i = 15, #ARGV, 4 do
  after = redis.call('XADD', outbox, '*',
    'stream', ARGV[i], 'id', ARGV[i + 1], 'revision', ARGV[i + 2], 'body', ARGV[i + 3])
end
return {before and before[1] or '0-0', after}
