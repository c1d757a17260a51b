-- Redis's clock, which is the only one that all gateways agree on.

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Versions follow the clock in microseconds, so that none repeats after data is lost.
local function version_after(version)
  return digits(math.max(version + 1, time[1] * 1000000 + time[2]))
end
