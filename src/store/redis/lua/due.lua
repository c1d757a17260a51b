-- Finds what the sweeper must remove, and forgets expired leases that hold nothing.
--
-- KEYS  own lease, deadlines, gateways, the index of leases
-- ARGV  ttl, acked, limit
-- Returns a lease, a tab and a room for each

local deadlines, gateways, leases = unpack(KEYS, 2, 4)
local limit, due = tonumber(ARGV[3]), {}
for _, lease in ipairs(redis.call('ZRANGE', deadlines, '-inf', '(' .. digits(now), 'BYSCORE', 'LIMIT', 0, limit)) do
  if #due == limit then break end
  local rooms = rooms_of(leases, lease, '', limit - #due)
  if #rooms == 0 then
    redis.call('ZREM', deadlines, lease)
    redis.call('HDEL', gateways, lease)
  end
  for _, room in ipairs(rooms) do
    due[#due + 1] = lease .. '\t' .. room
  end
end
return due
