-- Finds the rooms with entries whose lease has run out, and forgets the expired leases that have no entries.
-- Returns a lease, a tab and a room for each.

local deadlines = next_key()
local gateways = next_key()
local lease_index = next_key()
local limit = tonumber(next_arg())

local found = {}
for _, lease in ipairs(redis.call('ZRANGE', deadlines, '-inf', '(' .. digits(now), 'BYSCORE', 'LIMIT', 0, limit)) do
  if #found == limit then break end
  local rooms = rooms_of(lease_index, lease, '', limit - #found)
  if #rooms == 0 then
    redis.call('ZREM', deadlines, lease)
    redis.call('HDEL', gateways, lease)
  end
  for _, room in ipairs(rooms) do
    found[#found + 1] = lease .. '\t' .. room
  end
end
return found
