#!lua
-- Extends the journals in KEYS, whose layout `journal.lua` gives. The arguments are the fields of
-- `Extensions`. Returns the positions, from 0, of those that did not apply.
-- This runs for nearly every sample, so it makes only two calls for each.
local ending, records, rows = ARGV[1] .. '+', ARGV[2], ARGV[3]
local call, pcall, unpack, sub = redis.call, redis.pcall, struct.unpack, string.sub
local refused, at, first = {}, 1, 1
for i, journal in ipairs(KEYS) do
  local expected, held, added, patch
  expected, held, added, patch, at = unpack('<c16I4I4c64', records, at)
  if pcall('GETRANGE', journal, '-17', '-1') == expected .. '+' then
    call('SETRANGE', journal, held, sub(rows, first, first + added - 1) .. patch .. ending)
  else
    refused[#refused + 1] = i - 1
  end
  first = first + added
end
return refused
