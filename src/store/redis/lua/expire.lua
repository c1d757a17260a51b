-- Ends the entries of a lease that has run out. Returns how many.

if not has_recovered() or redis.call('EXISTS', lease_key) == 1 then return 0 end
local count = evict(lease_index, lease, 'expired')

-- Entries that were lost or damaged empty the room with no change to publish.
if count == 0 and not is_occupied() then redis.call('ZREM', room_index, room) end
return count
