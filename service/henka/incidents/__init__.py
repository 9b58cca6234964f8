"""Groups alarms into incidents. It does no I/O, so that the server and the library share it."""
