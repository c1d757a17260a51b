-- Extends the calling gateway's lease, and echoes the renewal's sequence number.
-- Returns {lapsed, ms of recovery left, whether any lease has run out, the revocations' version, the time}.

local deadlines = next_key()
local gateways = next_key()
-- Exists for as long as any gateway is recovering.
local recovery_key = next_key()
local revocations_version = next_key()
local echo_channel = next_arg()
local lease = next_arg()
local sequence = next_arg()
local head_start = tonumber(next_arg())
local recovery = tonumber(next_arg())
local info = next_arg()

local function any_gateway_alive()
  for _, other in ipairs(redis.call('HKEYS', gateways)) do
    if (tonumber(redis.call('ZSCORE', deadlines, other)) or 0) >= now + least_left then return true end
  end
  return false
end

-- Returns how long the recovery lasts.
local function start_recovery()
  local under_way = math.max(redis.call('PTTL', recovery_key), 0)
  local wait = recovery
  if acknowledged == 0 then
    wait = math.max(under_way, any_gateway_alive() and 0 or head_start)
  end
  if wait > under_way then redis.call('SET', recovery_key, 1, 'PX', wait) end
  return wait
end

local wait = recovers_in()
local lapsed = not wait and acknowledged > 0
wait = wait or start_recovery()

-- A renewal that timed out may run after a newer one.
local newest = math.max(tonumber(sequence), tonumber(redis.call('HGET', own_lease, 'beat')) or 0)
redis.call('HSET', own_lease, 'beat', digits(newest), 'settles', digits(now + wait))
redis.call('PEXPIREAT', own_lease, digits(now + ttl))
redis.call('ZADD', deadlines, digits(now + ttl), lease)
redis.call('HSET', gateways, lease, info)
redis.call('PEXPIRE', deadlines, KEEP_MS)
redis.call('PEXPIRE', gateways, KEEP_MS)
for index in next_key do
  redis.call('PEXPIRE', index, KEEP_MS)
end
redis.call('SPUBLISH', echo_channel, sequence)

local expired = redis.call('ZRANGE', deadlines, '-inf', '(' .. digits(now), 'BYSCORE', 'LIMIT', 0, 1)
return {lapsed and 1 or 0, wait, #expired, as_version(redis.call('GET', revocations_version)), now}
