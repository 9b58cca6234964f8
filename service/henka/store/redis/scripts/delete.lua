#!lua flags=allow-oom
-- with journal.lua
-- Deletes a stream, and renews its partition's vacancy token. Returns 0 if the stream does not
-- exist, or if an expected token is given and the stream has another.
local head, snapshot, long_history, journal, blocks, lease, names, vacancy, pieces = unpack(KEYS)
local name, expected, new_vacancy = unpack(ARGV)
local token = token_of(head, journal)
if not token or (expected ~= '' and expected ~= token) then return 0 end
redis.call('ZREM', names, name)
redis.call('UNLINK', head, snapshot, long_history, journal, blocks, lease, pieces)
redis.call('SET', vacancy, new_vacancy)
return 1
