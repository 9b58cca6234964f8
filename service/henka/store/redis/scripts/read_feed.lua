#!lua flags=no-writes
local log, marks = unpack(KEYS)
local entries = {}
if ARGV[2] ~= '0' then entries = redis.call('XRANGE', log, ARGV[1], '+', 'COUNT', ARGV[2]) end
return {redis.call('HMGET', marks, 'epoch', 'trimmed', 'newest'), entries}
