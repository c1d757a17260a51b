-- Removes the entries that an index lists, whichever gateway owns them.

local deadlines = next_key()
-- The lease that may be left with no entries.
local lease_key = next_key()
local lease = next_arg()

-- Ends up to a chunk of the entries that `index` lists for a user or a lease, and returns how many.
local function evict(index, holder, reason)
  for _, member in ipairs(starting_with(index, holder .. '\t' .. room, chunk)) do
    local id = id_in(member)
    local entry = parse_entry(redis.call('HGET', entries, id))
    if not entry or entry.id ~= id then
      -- The entry is lost or damaged, so only the index can say whose it was.
      redis.call('HDEL', entries, id)
      redis.call('ZREM', user_index, user_member({user = member:match('[^\t]*$'), id = id}))
    elseif index == user_index or entry.lease == holder then
      remove(parse_tombstone(table.concat({'-', id, digits(entry.owner_epoch), reason}, '\t')))
    end
    -- Last, so that a removal which Redis refuses is found again.
    redis.call('ZREM', index, member)
  end

  -- A viewer's lease ends with their entry. A kick's chunk may have stopped short of it.
  if lease:sub(1, 1) == 'v' and #starting_with(lease_index, lease, 1) == 0 then
    redis.call('DEL', lease_key)
    redis.call('ZREM', deadlines, lease)
  end
  prune_tombstones()
  commit('')
  return #accepted
end
