-- The indexes of users and of leases are sorted sets in byte order. Each member names an entry, with tabs between:
--
--   user   room  id
--   lease  room  id  user
--
-- No part holds a control character. So the members that start with some parts lie between those parts followed by a
-- tab, and those parts followed by a newline.

local function starting_with(index, parts, limit)
  return redis.call('ZRANGE', index, '[' .. parts .. '\t', '(' .. parts .. '\n', 'BYLEX', 'LIMIT', 0, limit)
end

local function id_in(member)
  return member:match('^[^\t]*\t[^\t]*\t([^\t]*)')
end

-- The distinct rooms of a user or a lease, from the one past `after`.
local function rooms_of(index, holder, after, limit)
  local rooms = {}
  while #rooms < limit do
    local from = '(' .. holder .. '\t' .. after .. '\n'
    local member = redis.call('ZRANGE', index, from, '(' .. holder .. '\n', 'BYLEX', 'LIMIT', 0, 1)[1]
    if not member then break end
    after = member:match('\t([^\t]*)')
    rooms[#rooms + 1] = after
  end
  return rooms
end
