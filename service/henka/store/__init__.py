"""Storage for streams and alarms. `protocol` defines a store, and `location` selects one."""
