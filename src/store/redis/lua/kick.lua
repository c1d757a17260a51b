-- Ends a user's entries. Returns how many.

local user = next_arg()

return evict(user_index, user, 'kicked')
