-- A gateway's write of its own changes. The script's remaining arguments are its removals, and then its puts.

local motion_requester = next_arg()

local LAPSED = 'RECOVERING the lease has lapsed'

-- Puts are refused while the lease has lapsed: their entries would be swept again, or never.
local function has_puts()
  return parse_entry(ARGV[#ARGV]) ~= nil
end

-- Returns the room's version.
local function apply_write(reindex)
  for line in next_arg do
    local entry = parse_entry(line)
    if entry then put(entry, reindex) else remove(parse_tombstone(line)) end
  end
  prune_tombstones()
  return commit(motion_requester)
end
