-- Finds the entry that hangs on a viewer's lease.
--
-- KEYS  own lease, the index of leases, the room's entries
-- ARGV  ttl, acked, the viewer's lease, room
-- Returns the entry, or nil

local member = starting_with(KEYS[2], ARGV[3] .. '\t' .. ARGV[4], 1)[1]
return member and redis.call('HGET', KEYS[3], member:match('^[^\t]*\t[^\t]*\t([^\t]*)'))
