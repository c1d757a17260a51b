-- Starts every script.
--
-- KEYS and ARGV are handed out in order: each shared file takes its own first, and the script takes the rest.

local keys_taken = 0
local args_taken = 0

local function next_key()
  keys_taken = keys_taken + 1
  return KEYS[keys_taken]
end

local function next_arg()
  args_taken = args_taken + 1
  return ARGV[args_taken]
end

-- Every key has an expiry, so that Redis cleans itself if no gateway returns. This one outlasts the longest lease.
local KEEP_MS = 2 * 3600 * 1000

-- Writes a whole number in full. Lua's own conversion keeps only 14 digits.
local function digits(number)
  return string.format('%.0f', number)
end

-- Reads a stored version. One that is missing or damaged is 0.
local function as_version(reply)
  return digits(tonumber(reply) or 0)
end
