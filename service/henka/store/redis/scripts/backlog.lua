#!lua flags=no-writes
-- Returns up to ARGV[2] of an outbox's entries after its mark. Trimming never removes the marked
-- entry, so if that is gone, a failover lost it, and later entries may have lower IDs. The outbox
-- is then read from its start, and the relay skips the events that the feed already has.
local outbox, mark = KEYS[1], ARGV[1]
local start = #redis.call('XRANGE', outbox, mark, mark) > 0 and '(' .. mark or '-'
return redis.call('XRANGE', outbox, start, '+', 'COUNT', ARGV[2])
