"""The Redis store. `keys` has the layout, and `scripts/` the atomic steps."""
