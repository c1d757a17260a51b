-- Ends a viewer's lease and entry. Returns how many entries it ended.

return evict(lease_index, lease, 'closed')
