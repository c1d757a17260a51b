-- Returns the entry on a viewer's lease, or nil.

local lease_index = next_key()
local entries = next_key()
local lease = next_arg()
local room = next_arg()

local member = starting_with(lease_index, lease .. '\t' .. room, 1)[1]
return member and redis.call('HGET', entries, id_in(member))
