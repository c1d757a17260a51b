-- Returns the time. The key goes unused, but sends the script to the home partition wherever a proxy routes by key.

return now
