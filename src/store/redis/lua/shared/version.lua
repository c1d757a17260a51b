-- Reads a room's version, or gives nil for a key of another type, which must spoil only its own room.

local function version_of(entries)
  local reply = redis.pcall('HGET', entries, 'v')
  if type(reply) ~= 'table' then return as_version(reply) end
end
