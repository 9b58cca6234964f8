"""Work that would hold Python's lock for long, and the processes that do it for a worker."""
