#!lua flags=allow-oom
-- Marks an empty Redis as a Henka store, raises an older store's format number if asked, and
-- returns the format number. No migration is needed so far: format 2 reads the keys of format 1.
local marks, format, epoch, raises = KEYS[1], ARGV[1], ARGV[2], ARGV[3] == '1'
local found = redis.call('HGET', marks, 'format')
redis.call('HSETNX', marks, 'epoch', epoch)
if found and not (raises and tonumber(found) < tonumber(format)) then return found end
redis.call('HSET', marks, 'format', format)
return format
