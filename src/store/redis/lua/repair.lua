-- Writes a gateway's own changes, and reads the room. Returns {version, ms of recovery left, entries, tombstones}.

local wait = recovers_in()
if has_puts() and not wait then return redis.error_reply(LAPSED) end
local version = apply_write(true)

-- The write may have made the indexes anew without changing the room.
redis.call('PEXPIRE', user_index, KEEP_MS)
redis.call('PEXPIRE', lease_index, KEEP_MS)
return {version, wait or ttl, redis.call('HVALS', entries), redis.call('HVALS', tombstones)}
