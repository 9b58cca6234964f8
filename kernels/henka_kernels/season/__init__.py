"""Finds a channel's repeating pattern, and detects departures from it. Start at `season.Season`.

    x_t = a + (1 + b) mu(phase) + s(phase) e_t

mu is the shape of a cycle, s the noise scale at each phase, a the level and b the gain. A refit
chooses the period, and fits mu and s (together, the profile) to past points. Between refits, a
Kalman filter tracks slow drift in a and b, and a scan compares window means of the errors e with
thresholds measured on past cycles. Neither thesis treats seasons.

A point is a value with its position on an axis: an observation at its index or time, or for a fast
stream a cell, which is the mean over five minutes. A step is the usual distance between points.
"""
