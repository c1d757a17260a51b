-- Extends this gateway's lease in one partition, and echoes the beat.
--
-- KEYS  own lease, deadlines, gateways, unsettled, version of the bans, then the indexes
-- ARGV  ttl, acked, echo channel, lease id, beat, head start, time to stay unsettled, card
-- Returns {lapsed, ms until settled, whether a lease has run out, version of the bans}

local deadlines, gateways, unsettled, bans_version = unpack(KEYS, 2, 5)
local channel, id, beat, head_start, recovery, card = unpack(ARGV, 3, 8)

local function anybody_alive()
  for _, other in ipairs(redis.call('HKEYS', gateways)) do
    if (tonumber(redis.call('ZSCORE', deadlines, other)) or 0) >= now + ttl / 2 then return true end
  end
end

local wait, lapsed = standing(), 0
if not wait then
  local inherited = math.max(redis.call('PTTL', unsettled), 0)
  if acked > 0 then
    wait, lapsed = tonumber(recovery), 1
  else
    wait = math.max(inherited, anybody_alive() and 0 or tonumber(head_start))
  end
  if wait > inherited then redis.call('SET', unsettled, 1, 'PX', wait) end
end

-- A renewal that timed out may run after a newer one.
local newest = math.max(tonumber(beat), tonumber(redis.call('HGET', own_key, 'beat')) or 0)
redis.call('HSET', own_key, 'beat', digits(newest), 'settles', digits(now + wait))
redis.call('PEXPIREAT', own_key, digits(now + ttl))
redis.call('ZADD', deadlines, digits(now + ttl), id)
redis.call('HSET', gateways, id, card)
for _, key in ipairs({deadlines, gateways, unpack(KEYS, 6)}) do
  redis.call('PEXPIRE', key, KEEP)
end
redis.call('SPUBLISH', channel, beat)

local due = redis.call('ZRANGE', deadlines, '-inf', '(' .. digits(now), 'BYSCORE', 'LIMIT', 0, 1)
return {lapsed, wait, #due, tonumber(redis.call('GET', bans_version)) or 0, now}
