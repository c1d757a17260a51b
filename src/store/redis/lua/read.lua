-- Reads rooms whose version has changed.
--
-- KEYS  own lease, then each room's entries
-- ARGV  ttl, acked, 1 to renew the rooms' expiry, then the version known of each room
-- Returns {settled, {{position, version, entries} for each room that differs}}

local changed = {}
for i = 2, #KEYS do
  -- A key of another type spoils only its own room.
  local version = redis.pcall('HGET', KEYS[i], 'v')
  local readable = type(version) ~= 'table'
  version = digits(readable and tonumber(version) or 0)
  if version ~= ARGV[i + 2] then
    changed[#changed + 1] = {i - 2, version, ARGV[3] ~= '1' and readable and redis.call('HVALS', KEYS[i]) or {}}
  end
  if ARGV[3] == '1' and readable and redis.call('PTTL', KEYS[i]) < KEEP * 0.75 and redis.call('HLEN', KEYS[i]) > 1 then
    redis.call('PEXPIRE', KEYS[i], KEEP)
  end
end
return {standing() == 0 and 1 or 0, changed}
