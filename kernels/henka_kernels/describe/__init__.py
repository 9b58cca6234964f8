"""Describes a change that was found: its onset, its kind, and the figures on either side.

`change.describe` does that for a window of observations, and `seasonal.describe_seasonal` for a
channel with a seasonal pattern. They rest on `baseline.py`, which fits the regime before the
change, and `explain.py`, which chooses the onset and the kind from that fit's residuals.
"""
