#!lua
-- with journal.lua
-- Writes one piece of a checkpoint that is to follow. Returns 0 if that can no longer apply.
-- The field `pending` names the pending checkpoint. `store/pieces.py` has the rules.
local head, journal, lease, pieces = unpack(KEYS)
local expected, token, owner, is_first, unborn_seconds, field, piece = unpack(ARGV)
local current = token_of(head, journal)
if not has_way(lease, token) or (current and current ~= expected) then return 0 end
local pending = redis.call('HGET', pieces, 'pending')
if pending ~= owner then
  if is_first == '0' then return 0 end
  for _, old in ipairs(redis.call('HKEYS', pieces)) do
    if string.match(old, '^%x+') == pending then redis.call('HDEL', pieces, old) end
  end
end
redis.call('HSET', pieces, 'pending', owner, field, piece)
if not current then redis.call('EXPIRE', pieces, unborn_seconds) end
return 1
