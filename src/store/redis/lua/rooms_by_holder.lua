-- Lists the rooms in which a user or a lease has entries. Returns {complete, rooms}.

local index = next_key()
local holder = next_arg()
local after = next_arg()
local limit = tonumber(next_arg())

return {has_recovered() and 1 or 0, rooms_of(index, holder, after, limit)}
