-- Reads the page of revocations after a cursor. Each one's score is the time at which it is forgotten.
-- Returns {version, {revocation, score, revocation, score...}}.

local revocations = next_key()
local version_key = next_key()
local limit = tonumber(next_arg())
local cursor_score = tonumber(next_arg())
local cursor_member = next_arg()

-- Lua's own comparison follows the server's locale, but a sorted set is in byte order.
local function sorts_after(a, b)
  for i = 1, math.min(#a, #b) do
    if a:byte(i) ~= b:byte(i) then return a:byte(i) > b:byte(i) end
  end
  return #a > #b
end

local function is_past_cursor(rank)
  local member, score = unpack(redis.call('ZRANGE', revocations, rank, rank, 'WITHSCORES'))
  if not member then return true end
  if tonumber(score) ~= cursor_score then return tonumber(score) > cursor_score end
  return sorts_after(member, cursor_member)
end

-- Thousands can share a score, and no command starts a range at a member within one. So this is a binary search, over
-- more ranks than there can be revocations.
local function first_rank_past_cursor()
  local low = 0
  local high = 2 ^ 30
  while low < high do
    local middle = math.floor((low + high) / 2)
    if is_past_cursor(middle) then high = middle else low = middle + 1 end
  end
  return low
end

local page
if cursor_score < now then
  page = redis.call('ZRANGE', revocations, digits(now), '+inf', 'BYSCORE', 'LIMIT', 0, limit, 'WITHSCORES')
else
  local first = first_rank_past_cursor()
  page = redis.call('ZRANGE', revocations, first, first + limit - 1, 'WITHSCORES')
end
return {as_version(redis.call('GET', version_key)), page}
