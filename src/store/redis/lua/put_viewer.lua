-- Puts a viewer with no socket, and renews their lease. Returns how many puts it accepted, or nil if it refuses.

local deadlines = next_key()
local lease_key = next_key()
local deadline = digits(now + next_arg())
local entry = parse_entry(next_arg())

local listed = starting_with(lease_index, entry.lease .. '\t' .. room, 1)[1]
local lists_another = listed and id_in(listed) ~= entry.id
if lists_another and lookup(id_in(listed)) then return nil end
local tombstone = parse_tombstone(redis.call('HGET', tombstones, entry.id))
if tombstone and ends(tombstone, entry) then return nil end

redis.call('SET', lease_key, 1, 'PXAT', deadline)
redis.call('ZADD', deadlines, deadline, entry.lease)
redis.call('PEXPIRE', deadlines, KEEP_MS)
if lists_another then redis.call('ZREM', lease_index, listed) end
redis.call('PEXPIRE', entries, KEEP_MS)
put(entry, false)
commit('')
return #accepted
