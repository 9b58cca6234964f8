#!lua flags=allow-oom
-- Sets a bookmark with the command in ARGV[3], or deletes it if its text is empty. This must run
-- even when Redis is out of memory, so that webhooks can advance their cursors.
if ARGV[2] == '' then return redis.call('HDEL', KEYS[1], ARGV[1]) end
return redis.call(ARGV[3], KEYS[1], ARGV[1], ARGV[2])
