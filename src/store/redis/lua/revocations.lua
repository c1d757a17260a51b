local revocations, version = KEYS[2], KEYS[3]
local limit, after_score, after_member = tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]

local function sorts_after(a, b)
  for i = 1, math.min(#a, #b) do
    if a:byte(i) ~= b:byte(i) then return a:byte(i) > b:byte(i) end
  end
  return #a > #b
end

local function is_past_cursor(rank)
  local member, score = unpack(redis.call('ZRANGE', revocations, rank, rank, 'WITHSCORES'))
  if not member then return true end
  if tonumber(score) ~= after_score then return tonumber(score) > after_score end
  return sorts_after(member, after_member)
end

local page
if after_score < now then
  page = redis.call('ZRANGE', revocations, digits(now), '+inf', 'BYSCORE', 'LIMIT', 0, limit, 'WITHSCORES')
else
  local low, high = 0, 2 ^ 30
  while low < high do
    local middle = math.floor((low + high) / 2)
    if is_past_cursor(middle) then high = middle else low = middle + 1 end
  end
  page = redis.call('ZRANGE', revocations, low, low + limit - 1, 'WITHSCORES')
end
return {digits(tonumber(redis.call('GET', version)) or 0), page}
