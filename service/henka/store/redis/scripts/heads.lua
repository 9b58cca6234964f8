#!lua flags=no-writes
-- with journal.lua
-- Returns the token, config and status of each stream, whose keys are its head and its journal.
local found = {}
for i = 1, #KEYS / 2 do
  found[3 * i - 2], found[3 * i - 1], found[3 * i] = head_of(KEYS[2 * i - 1], KEYS[2 * i])
end
return found
