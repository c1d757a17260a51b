-- Adds bans and publishes them or, given none, reads them all.
--
-- KEYS  own lease, bans by when they are forgotten, their version
-- ARGV  ttl, acked, channel, then for each ban when it is forgotten, and its JSON
-- Returns {version, the bans that were read}

local bans, version = KEYS[2], KEYS[3]
local before = digits(tonumber(redis.call('GET', version)) or 0)
if #ARGV == 3 then
  return {before, redis.call('ZRANGE', bans, digits(now), '+inf', 'BYSCORE')}
end

local after = version_after(before)
local lines = {before .. '\t' .. after}
for i = 4, #ARGV, 2 do
  redis.call('ZADD', bans, ARGV[i], ARGV[i + 1])
  lines[#lines + 1] = ARGV[i + 1]
end
local last = digits(tonumber(redis.call('ZRANGE', bans, -1, -1, 'WITHSCORES')[2]))
redis.call('ZREMRANGEBYSCORE', bans, '-inf', '(' .. digits(now))
redis.call('PEXPIREAT', bans, last)
redis.call('SET', version, after, 'PXAT', last)
redis.call('SPUBLISH', ARGV[3], table.concat(lines, '\30'))
return {after, {}}
