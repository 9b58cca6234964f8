#!lua flags=allow-oom
-- with journal.lua
-- Takes or renews a lease for the token ARGV[1], for ARGV[2] ms. Returns 0 if another token has it.
-- `extend.lua` reads no leases, so this closes the journal to it.
local lease, journal = unpack(KEYS)
if not has_way(lease, ARGV[1]) then return 0 end
redis.call('SET', lease, ARGV[1], 'PX', ARGV[2])
if trailer_of(journal) then redis.call('SETRANGE', journal, redis.call('STRLEN', journal) - 1, '-') end
return 1
