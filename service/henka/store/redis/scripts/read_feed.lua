#!lua flags=no-writes
-- Returns the feed's epoch and bounds, and up to ARGV[2] entries from position ARGV[1] on.
local log, marks = unpack(KEYS)
local entries = {}
if ARGV[2] ~= '0' then entries = redis.call('XRANGE', log, ARGV[1], '+', 'COUNT', ARGV[2]) end
return {redis.call('HMGET', marks, 'epoch', 'trimmed', 'newest'), entries}
