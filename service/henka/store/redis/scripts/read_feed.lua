#!lua flags=no-writes
-- Returns the feed's epoch and bounds, and up to ARGV[2] entries from position ARGV[1] on. It stops
-- early once their bodies have ARGV[3] bytes.
local log, marks = unpack(KEYS)
local entries, start, limit, room = {}, ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
while #entries < limit and room > 0 do
  local more = redis.call('XRANGE', log, start, '+', 'COUNT', math.min(limit - #entries, 8))
  if #more == 0 then break end
  for _, entry in ipairs(more) do
    entries[#entries + 1], room = entry, room - #entry[2][8]
  end
  start = '(' .. more[#more][1]
end
return {redis.call('HMGET', marks, 'epoch', 'trimmed', 'newest'), entries}
