-- Returns what each gateway whose lease is alive last said of itself.

local deadlines = next_key()
local gateways = next_key()

local alive = {}
for _, lease in ipairs(redis.call('HKEYS', gateways)) do
  if (tonumber(redis.call('ZSCORE', deadlines, lease)) or 0) >= now then
    alive[#alive + 1] = redis.call('HGET', gateways, lease)
  end
end
return alive
