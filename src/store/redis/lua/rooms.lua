-- Lists rooms from an index.
--
-- KEYS  own lease, the index of rooms, users or leases
-- ARGV  ttl, acked, `prefix` or `holder`, the prefix or the holder, the room to start after, limit
-- Returns {settled, rooms}

local index, scope, text, after, limit = KEYS[2], unpack(ARGV, 3, 6)
local rooms
if scope == 'holder' then
  rooms = rooms_of(index, text, after, tonumber(limit))
else
  local from = after == '' and '[' .. text or '(' .. after
  rooms = redis.call('ZRANGE', index, from, '(' .. text .. '\255', 'BYLEX', 'LIMIT', 0, limit)
end
return {standing() == 0 and 1 or 0, rooms}
