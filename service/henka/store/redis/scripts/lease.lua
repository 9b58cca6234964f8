#!lua flags=allow-oom
-- Takes or renews a lease for the token ARGV[1], for ARGV[2] ms. Returns 0 if another token has it.
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
