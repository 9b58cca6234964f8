#!lua flags=allow-oom
local head, snapshot, long_history, journal, blocks, lease, names, vacancy = unpack(KEYS)
local name, expected, new_vacancy = unpack(ARGV)
local token = redis.call('HGET', head, 'token')
if not token or (expected ~= '' and expected ~= token) then return 0 end
redis.call('ZREM', names, name)
redis.call('DEL', head, snapshot, long_history, journal, blocks, lease)
redis.call('SET', vacancy, new_vacancy)
return 1
