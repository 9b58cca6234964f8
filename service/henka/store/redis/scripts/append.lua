#!lua
-- with journal.lua
-- Appends rows to a stream's journal and replaces its status. Returns 1 if that applied, or else 0.
-- The shebang line makes a Redis that is out of memory refuse the script before any write.
local head, journal, lease = unpack(KEYS)
local expected, token, status, rows = unpack(ARGV)
if not has_way(lease, token) or token_of(head, journal) ~= expected then return 0 end
local ending = rows .. NO_PATCH .. token .. '+'
if trailer_of(journal) then
  redis.call('SETRANGE', journal, redis.call('STRLEN', journal) - TRAILER_BYTES, ending)
else
  redis.call('SET', journal, rows_of(journal) .. ending)
end
redis.call('DEL', lease)
redis.call('HSET', head, 'token', token, 'status', status)
return 1
