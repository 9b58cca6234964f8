#!lua flags=allow-oom
-- A full Redis must still let webhooks go on.
if ARGV[2] == '' then return redis.call('HDEL', KEYS[1], ARGV[1]) end
return redis.call(ARGV[3], KEYS[1], ARGV[1], ARGV[2])
