-- The calling gateway's lease: a hash of its last renewal's sequence number (`beat`), and the time at which its
-- recovery ends (`settles`).

local own_lease = next_key()
local ttl = tonumber(next_arg())
-- A lease with less time left than this has lapsed.
local least_left = tonumber(next_arg())
-- The sequence number of the last renewal that the gateway saw succeed. A lower one in Redis shows a rollback. The
-- gateway passes a huge one when it suspects a rollback for other reasons (rollback.rs).
local acknowledged = tonumber(next_arg())

-- For how many ms the gateway is still recovering, or nil if its lease has lapsed.
local function recovers_in()
  local stored = redis.call('HMGET', own_lease, 'beat', 'settles')
  local sequence = tonumber(stored[1])
  local recovers_at = tonumber(stored[2])
  if sequence and recovers_at and sequence >= acknowledged and redis.call('PTTL', own_lease) >= least_left then
    return math.min(math.max(recovers_at - now, 0), ttl)
  end
end

local function has_recovered()
  return recovers_in() == 0
end
