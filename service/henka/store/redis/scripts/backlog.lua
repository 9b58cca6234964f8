#!lua flags=no-writes
-- An outbox's entries after the mark. Trimming spares the marked entry, so if that is gone, a
-- failover took it, and later entries may have lower IDs. Then all go again, and the feed sifts.
local outbox, mark = KEYS[1], ARGV[1]
local start = #redis.call('XRANGE', outbox, mark, mark) > 0 and '(' .. mark or '-'
return redis.call('XRANGE', outbox, start, '+', 'COUNT', ARGV[2])
