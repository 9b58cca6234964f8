"""Accuracy and speed beside other detectors. Run `python -m benchmarks --help`."""
