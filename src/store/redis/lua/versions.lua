-- Returns the version of each room, and keeps the occupied ones from expiring. Each key is a room's entries.

local versions = {}
for entries in next_key do
  local version = version_of(entries)
  versions[#versions + 1] = version or 0
  if version and redis.call('PTTL', entries) < KEEP_MS * 0.75 and redis.call('HLEN', entries) > 1 then
    redis.call('PEXPIRE', entries, KEEP_MS)
  end
end
return versions
