-- Lists the gateways whose lease is alive.
--
-- KEYS  own lease, deadlines, gateways
-- ARGV  ttl, acked
-- Returns their cards

local cards = {}
for _, id in ipairs(redis.call('HKEYS', KEYS[3])) do
  if (tonumber(redis.call('ZSCORE', KEYS[2], id)) or 0) >= now then
    cards[#cards + 1] = redis.call('HGET', KEYS[3], id)
  end
end
return cards
