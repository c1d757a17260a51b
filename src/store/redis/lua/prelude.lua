-- Starts every script.
--
-- KEYS[1]  this gateway's lease: a hash of its last `beat` and the time at which it `settles`
-- ARGV[1]  a lease's length, in ms
-- ARGV[2]  the last beat that this gateway knows Redis to have accepted

local own_key, ttl, acked = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Every key has an expiry, so Redis cleans itself if no gateway returns. This one outlasts the longest lease.
local KEEP = 2 * 3600 * 1000

-- Lua's own conversion keeps only 14 digits.
local function digits(number)
  return string.format('%.0f', number)
end

-- How many ms until this gateway is settled, or nil if its lease is gone, overdue or rolled back.
local function standing()
  local lease = redis.call('HMGET', own_key, 'beat', 'settles')
  local beat, settles = tonumber(lease[1]), tonumber(lease[2])
  if beat and settles and beat >= acked and redis.call('PTTL', own_key) >= ttl / 2 then
    return math.min(math.max(settles - now, 0), ttl)
  end
end

local function version_after(before)
  return digits(math.max((tonumber(before) or 0) + 1, time[1] * 1000000 + time[2]))
end

-- An index is a sorted set whose members are tab-separated parts, in byte order. No part holds a control
-- character, so all that start with some parts lie between those parts and a tab, and those parts and a newline.
local function starting_with(index, parts, limit)
  return redis.call('ZRANGE', index, '[' .. parts .. '\t', '(' .. parts .. '\n', 'BYLEX', 'LIMIT', 0, limit)
end

-- The distinct rooms of `holder` in an index of holder, room and id.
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

