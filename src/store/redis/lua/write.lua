-- Changes one room, and publishes what it accepted. Facts are lines, in the format of codec.rs.
--
-- KEYS  own lease, the subject's lease, entries, tombstones, tombstones by age, deadlines,
--       then the indexes of rooms, users and leases
-- ARGV  ttl, acked, roster channel, room, a tombstone's life, chunk, verb, subject lease, detail, then facts
--
-- verb     subject         detail
-- changes  this gateway    1 to say hello
-- repair   this gateway    1 to say hello
-- hold     a viewer        the lease's length
-- release  a viewer
-- kick     a viewer        the user
-- expire   any lease
--
-- Returns how many facts it published, or nil for a refused hold.
-- A repair returns {version, ms until settled, entries, tombstones}.

local subject_key, entries, tombstones, burials, deadlines, rooms, users, leases = unpack(KEYS, 2, 9)
local channel, room, tombstone_life, chunk, verb, subject, detail = unpack(ARGV, 3, 9)
local facts, buried = {}, false

local function parse_put(line)
  local id, turn, revision, lease, user = (line or ''):match('^+\t(%w+)\t(%d+)\t(%d+)\t([^\t]+)\t([^\t]+)\t')
  return id and {id = id, turn = tonumber(turn), revision = tonumber(revision), lease = lease, user = user, line = line}
end

local function parse_gone(line)
  local id, turn, reason = (line or ''):match('^%-\t(%w+)\t(%d+)\t(%a+)')
  return id and {id = id, turn = tonumber(turn), kicked = reason == 'kicked', line = line}
end

-- A line that is damaged counts as no entry.
local function stored(id)
  local entry = parse_put(redis.call('HGET', entries, id))
  return entry and entry.id == id and entry
end

local function ends(tombstone, turn)
  return tombstone and (tombstone.kicked or turn <= tombstone.turn)
end

local function unindex(entry)
  redis.call('ZREM', users, table.concat({entry.user, room, entry.id}, '\t'))
  redis.call('ZREM', leases, table.concat({entry.lease, room, entry.id, entry.user}, '\t'))
end

local function put(new)
  local tombstone = parse_gone(redis.call('HGET', tombstones, new.id))
  local old = stored(new.id)
  local same_owner = old and old.turn == new.turn and old.lease == new.lease
  if ends(tombstone, new.turn) or (old and not same_owner and new.turn <= old.turn) then return end
  if not same_owner or new.revision > old.revision then
    redis.call('HSET', entries, new.id, new.line)
    facts[#facts + 1] = new.line
  end
  if tombstone then redis.call('HDEL', tombstones, new.id) end
  if old and not same_owner then unindex(old) end
  if not same_owner or verb == 'repair' then
    redis.call('ZADD', users, 0, table.concat({new.user, room, new.id}, '\t'))
    redis.call('ZADD', leases, 0, table.concat({new.lease, room, new.id, new.user}, '\t'))
  end
end

local function remove(new)
  local entry = stored(new.id)
  local old = parse_gone(redis.call('HGET', tombstones, new.id))
  if entry and not ends(new, entry.turn) then return end
  if old and (old.kicked or not new.kicked and new.turn <= old.turn) then return end
  redis.call('HDEL', entries, new.id)
  redis.call('HSET', tombstones, new.id, new.line)
  redis.call('ZADD', burials, digits(now), new.id)
  facts[#facts + 1], buried = new.line, true
  if entry then unindex(entry) end
end

-- Ends the entries that an index lists for `holder` in this room.
local function remove_held(index, holder, reason)
  for _, member in ipairs(starting_with(index, holder .. '\t' .. room, chunk)) do
    local id, user = member:match('^[^\t]*\t[^\t]*\t([^\t]*)\t?(.*)')
    local entry = stored(id)
    redis.call('ZREM', index, member)
    if not entry then
      redis.call('HDEL', entries, id)
      redis.call('ZREM', users, table.concat({user, room, id}, '\t'))
    elseif index == users or entry.lease == holder then
      remove(parse_gone(table.concat({'-', id, digits(entry.turn), reason}, '\t')))
    end
  end
  -- A kick's chunk may have ended before the viewer's entry, which then still needs its lease.
  if subject:sub(1, 1) == 'v' and #starting_with(leases, subject, 1) == 0 then
    redis.call('DEL', subject_key)
    redis.call('ZREM', deadlines, subject)
  end
end

local wait, hello = standing(), ''
if verb == 'changes' or verb == 'repair' then
  -- Puts come last. An entry on a lapsed lease would be swept again, or never.
  if not wait and parse_put(ARGV[#ARGV]) then return redis.error_reply('UNSETTLED the lease has lapsed') end
  for i = 10, #ARGV do
    local entry = parse_put(ARGV[i])
    if entry then put(entry) else remove(parse_gone(ARGV[i])) end
  end
  if detail == '1' then hello = subject end
elseif verb == 'hold' then
  local entry, held = parse_put(ARGV[10]), starting_with(leases, subject .. '\t' .. room, 1)[1]
  local held_id = held and held:match('^[^\t]*\t[^\t]*\t([^\t]*)')
  if held_id and held_id ~= entry.id and stored(held_id) then return nil end
  if ends(parse_gone(redis.call('HGET', tombstones, entry.id)), entry.turn) then return nil end
  redis.call('SET', subject_key, 1, 'PXAT', digits(now + detail))
  redis.call('ZADD', deadlines, digits(now + detail), subject)
  redis.call('PEXPIRE', deadlines, KEEP)
  if held_id and held_id ~= entry.id then redis.call('ZREM', leases, held) end
  redis.call('PEXPIRE', entries, KEEP)
  put(entry)
elseif verb == 'release' then
  remove_held(leases, subject, 'closed')
elseif verb == 'kick' then
  remove_held(users, detail, 'kicked')
elseif verb == 'expire' and wait == 0 and redis.call('EXISTS', subject_key) == 0 then
  remove_held(leases, subject, 'expired')
end

if buried then
  for _, id in ipairs(redis.call('ZRANGE', burials, '-inf', digits(now - tombstone_life), 'BYSCORE', 'LIMIT', 0, chunk)) do
    redis.call('HDEL', tombstones, id)
    redis.call('ZREM', burials, id)
  end
  redis.call('PEXPIRE', tombstones, tombstone_life)
  redis.call('PEXPIRE', burials, tombstone_life)
end

-- The version shares the hash with the entries, so that they can only be lost together.
local version = digits(tonumber(redis.call('HGET', entries, 'v')) or 0)
if #facts > 0 or hello ~= '' then
  local before = version
  version = version_after(before)
  redis.call('HSET', entries, 'v', version)
  if redis.call('HLEN', entries) > 1 then
    redis.call('ZADD', rooms, 0, room)
    for _, key in ipairs({entries, rooms, users, leases}) do redis.call('PEXPIRE', key, KEEP) end
  else
    redis.call('ZREM', rooms, room)
    redis.call('PEXPIRE', entries, tombstone_life)
  end
  redis.call('SPUBLISH', channel, table.concat({before, version, hello}, '\t') .. '\30' .. table.concat(facts, '\30'))
elseif verb == 'expire' and redis.call('HLEN', entries) <= 1 then
  redis.call('ZREM', rooms, room)
end

if verb == 'repair' then
  -- It may have written the indexes anew without changing the room.
  for _, key in ipairs({users, leases}) do redis.call('PEXPIRE', key, KEEP) end
  return {version, wait or ttl, redis.call('HVALS', entries), redis.call('HVALS', tombstones)}
end
return #facts
