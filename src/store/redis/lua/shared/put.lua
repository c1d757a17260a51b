-- Puts entries into the room.

-- The codec ends an entry that has an activity with this, and no other entry can end so.
local UNSTAMPED = ',"activity_version":0}'

local function stamp_activity(line, old)
  if line:sub(-#UNSTAMPED) ~= UNSTAMPED then return line end
  local began = old and old.line:sub(-64):match(',"activity_version":(%d+)}$')
  return line:sub(1, -#'0}' - 1) .. (began or new_version) .. '}'
end

-- `reindex` also indexes an entry that is stored already, in case the indexes were lost.
local function put(new, reindex)
  local old, tombstone = lookup(new.id)
  local same_owner = old and old.owner_epoch == new.owner_epoch and old.lease == new.lease
  if tombstone and ends(tombstone, new) then return end
  if old and not same_owner and new.owner_epoch <= old.owner_epoch then return end

  if not same_owner or new.revision > old.revision then
    local line = stamp_activity(new.line, old)
    redis.call('HSET', entries, new.id, line)
    accepted[#accepted + 1] = line
  end
  if tombstone then redis.call('HDEL', tombstones, new.id) end
  if old and not same_owner then unindex(old) end
  if not same_owner or reindex then
    redis.call('ZADD', user_index, 0, user_member(new))
    redis.call('ZADD', lease_index, 0, lease_member(new))
  end
end
