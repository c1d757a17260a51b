-- Writes a gateway's own changes. Returns how many it accepted.

if has_puts() and not recovers_in() then return redis.error_reply(LAPSED) end
apply_write(false)
return #accepted
