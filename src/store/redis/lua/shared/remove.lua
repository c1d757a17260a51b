-- Removes entries from the room, and keeps their tombstones.

local chunk = next_arg()
local max_tombstones = tonumber(next_arg())

local any_removed = false

local function supersedes(new, old)
  return not old.kicked and (new.kicked or new.owner_epoch > old.owner_epoch)
end

local function remove(tombstone)
  local entry, old = lookup(tombstone.id)
  if entry and not ends(tombstone, entry) then return end
  if old and not supersedes(tombstone, old) then return end

  redis.call('ZADD', tombstone_ages, digits(now), tombstone.id)
  redis.call('HSET', tombstones, tombstone.id, tombstone.line)
  redis.call('HDEL', entries, tombstone.id)
  if entry then unindex(entry) end
  accepted[#accepted + 1] = tombstone.line
  any_removed = true
end

local function forget_tombstones(ids)
  for _, id in ipairs(ids) do
    redis.call('HDEL', tombstones, id)
    redis.call('ZREM', tombstone_ages, id)
  end
end

-- Follows the removals. It forgets tombstones that are too old, and then the oldest of too many.
local function prune_tombstones()
  if not any_removed then return end
  local too_old = digits(now - tombstone_life)
  forget_tombstones(redis.call('ZRANGE', tombstone_ages, '-inf', too_old, 'BYSCORE', 'LIMIT', 0, chunk))
  forget_tombstones(redis.call('ZRANGE', tombstone_ages, 0, -max_tombstones - 1))
  redis.call('PEXPIRE', tombstones, tombstone_life)
  redis.call('PEXPIRE', tombstone_ages, tombstone_life)
end
