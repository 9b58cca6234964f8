"""Measures a departure against the stream's own past, with no model of the noise.

The theses ask whether a change is statistically real. This package asks whether it is large: a
stream that wanders, cycles or often spikes moves a lot anyway, and must move further to matter.

- `contrast.py` gives one channel's size at each observation.
- `departures.py` combines the channels, and follows each large departure until it ends or lasts.
- `scan.py` has `Scan`, the class that the service uses.
- `statistics.py` lets the scan judge changes that are not of the level.
- `habit.py` tells whether the stream has often made the same move before.
"""
