-- The room that a script changes. Entries and tombstones are lines, in the format of codec.rs.

local entries = next_key()
local tombstones = next_key()
local tombstone_ages = next_key()
local room_index = next_key()
local user_index = next_key()
local lease_index = next_key()
local room = next_arg()
local channel = next_arg()
local tombstone_life = next_arg()

-- The version shares its hash with the entries, so that they can only be lost together.
local old_version = as_version(redis.call('HGET', entries, 'v'))
local new_version = version_after(old_version)

-- The lines that this script has accepted, and will publish.
local accepted = {}

local function parse_entry(line)
  local id, epoch, revision, lease, user = (line or ''):match('^+\t(%w+)\t(%d+)\t(%d+)\t([^\t]+)\t([^\t]+)\t')
  if not id then return nil end
  return {
    id = id, owner_epoch = tonumber(epoch), revision = tonumber(revision), lease = lease, user = user, line = line,
  }
end

local function parse_tombstone(line)
  local id, epoch, reason = (line or ''):match('^%-\t(%w+)\t(%d+)\t(%a+)')
  if not id then return nil end
  return {id = id, owner_epoch = tonumber(epoch), kicked = reason == 'kicked', line = line}
end

-- An id has an entry or a tombstone, never both. A damaged line counts as neither.
local function lookup(id)
  local entry = parse_entry(redis.call('HGET', entries, id))
  if entry and entry.id == id then return entry, nil end
  return nil, parse_tombstone(redis.call('HGET', tombstones, id))
end

-- A later owner epoch outlives a tombstone, but nothing outlives a kick.
local function ends(tombstone, entry)
  return tombstone.kicked or entry.owner_epoch <= tombstone.owner_epoch
end

local function user_member(entry)
  return table.concat({entry.user, room, entry.id}, '\t')
end

local function lease_member(entry)
  return table.concat({entry.lease, room, entry.id, entry.user}, '\t')
end

local function unindex(entry)
  redis.call('ZREM', user_index, user_member(entry))
  redis.call('ZREM', lease_index, lease_member(entry))
end

local function is_occupied()
  return redis.call('HLEN', entries) > 1
end

-- Publishes what was accepted as one change, and returns the room's version. `motion_requester` is the lease of a
-- gateway that asks for the others' motion, or empty.
local function commit(motion_requester)
  if #accepted == 0 and motion_requester == '' then return old_version end
  redis.call('HSET', entries, 'v', new_version)
  if is_occupied() then
    redis.call('ZADD', room_index, 0, room)
    for _, key in ipairs({entries, room_index, user_index, lease_index}) do
      redis.call('PEXPIRE', key, KEEP_MS)
    end
  else
    redis.call('ZREM', room_index, room)
    redis.call('PEXPIRE', entries, tombstone_life)
  end
  local head = table.concat({old_version, new_version, motion_requester}, '\t')
  redis.call('SPUBLISH', channel, head .. '\30' .. table.concat(accepted, '\30'))
  return new_version
end
