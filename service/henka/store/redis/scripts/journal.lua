-- What the scripts that name `journal.lua` in their second line share.
--
-- A journal is a string: its rows, the status patch, the stream's token, and a flag. The flag is +,
-- or - from a lease until the next commit. A stream of format 1 has a list of tokens and rows
-- instead, and its token only in its head.
local NO_PATCH, TRAILER_BYTES = string.rep('\0', 64), 81

local function trailer_of(journal)
  local trailer = redis.pcall('GETRANGE', journal, '-81', '-1')
  return type(trailer) == 'string' and trailer ~= '' and trailer
end

-- Returns false if the stream does not exist.
local function token_of(head, journal)
  local trailer = trailer_of(journal)
  return trailer and string.sub(trailer, 65, 80) or redis.call('HGET', head, 'token')
end

-- Returns the token, config and status, or false three times.
local function head_of(head, journal)
  local token, config, status = unpack(redis.call('HMGET', head, 'token', 'config', 'status'))
  local trailer = token and trailer_of(journal)
  if not trailer then return token, config, status end
  local patch = string.sub(trailer, 1, 64)
  return string.sub(trailer, 65, 80), config, patch == NO_PATCH and status or status .. patch
end

local function rows_of(journal)
  if trailer_of(journal) then return string.sub(redis.call('GET', journal), 1, -1 - TRAILER_BYTES) end
  local records, rows = redis.call('LRANGE', journal, 0, -1), {}
  for i = 2, #records, 2 do rows[#rows + 1] = records[i] end
  return table.concat(rows)
end

-- Returns whether a commit with this token may pass the stream's lease.
local function has_way(lease, token)
  return (redis.call('GET', lease) or token) == token
end
