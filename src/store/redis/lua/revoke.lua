-- Adds revocations, and publishes them. After the channel come, for each, when it is forgotten and its JSON.

local revocations = next_key()
local version_key = next_key()
local channel = next_arg()

local old_version = as_version(redis.call('GET', version_key))
local new_version = version_after(old_version)
local lines = {old_version .. '\t' .. new_version}
for forget_at in next_arg do
  local revocation = next_arg()
  redis.call('ZADD', revocations, forget_at, revocation)
  lines[#lines + 1] = revocation
end

local last_forgotten_at = digits(tonumber(redis.call('ZRANGE', revocations, -1, -1, 'WITHSCORES')[2]))
redis.call('ZREMRANGEBYSCORE', revocations, '-inf', '(' .. digits(now))
redis.call('PEXPIREAT', revocations, last_forgotten_at)
redis.call('SET', version_key, new_version, 'PXAT', last_forgotten_at)
redis.call('SPUBLISH', channel, table.concat(lines, '\30'))
