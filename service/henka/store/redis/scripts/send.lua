#!lua flags=allow-oom
-- Publishes ARGV[1] on the channel KEYS[1] if that has a subscriber here, and returns whether it
-- has. A plain SPUBLISH that returns 0 may still have reached a subscriber on a replica.
if redis.call('PUBSUB', 'SHARDNUMSUB', KEYS[1])[2] == 0 then return 0 end
return redis.call('SPUBLISH', KEYS[1], ARGV[1])
