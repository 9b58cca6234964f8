"""Where streams and alarms are kept: `protocol` says what a store does, `location` picks one."""
