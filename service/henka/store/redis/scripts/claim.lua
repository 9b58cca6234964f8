#!lua flags=allow-oom
-- Marks an empty Redis as a Henka store, raises an older format's mark if asked, and gives the mark.
-- No format so far needs more than that: format 2 only adds a key, which may be absent.
local marks, format, epoch, raises = KEYS[1], ARGV[1], ARGV[2], ARGV[3] == '1'
local found = redis.call('HGET', marks, 'format')
redis.call('HSETNX', marks, 'epoch', epoch)
if found and not (raises and tonumber(found) < tonumber(format)) then return found end
redis.call('HSET', marks, 'format', format)
return format
