-- Lists the occupied rooms that start with a prefix. Returns {complete, rooms}.

local room_index = next_key()
local prefix = next_arg()
local after = next_arg()
local limit = next_arg()

local from = after == '' and '[' .. prefix or '(' .. after
-- UTF-8 never holds the byte 255.
local rooms = redis.call('ZRANGE', room_index, from, '(' .. prefix .. '\255', 'BYLEX', 'LIMIT', 0, limit)
return {has_recovered() and 1 or 0, rooms}
