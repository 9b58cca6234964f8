#!lua flags=allow-oom
local head, snapshot, journal, blocks, lease, names = unpack(KEYS)
redis.call('ZREM', names, ARGV[1])
redis.call('DEL', snapshot, journal, blocks, lease)
return redis.call('DEL', head)
