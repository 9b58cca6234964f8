"""The Redis store. `keys` has the key layout, and `scripts/` the atomic operations, in Lua."""
