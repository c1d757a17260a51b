-- Reads the rooms whose version has changed. Each key is a room's entries, and each argument the version known of it.
-- Returns {complete, {{position, version, entries} for each room that differs}}.

local changed = {}
local position = 0
for entries in next_key do
  local version = version_of(entries)
  if (version or '0') ~= next_arg() then
    changed[#changed + 1] = {position, version or 0, version and redis.call('HVALS', entries) or {}}
  end
  position = position + 1
end
return {has_recovered() and 1 or 0, changed}
