"""Runs detectors over whole series, and presents what they find."""
