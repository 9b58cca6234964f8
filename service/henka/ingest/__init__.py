"""The write path: decide which observations are new, run the detector on them, and commit."""
