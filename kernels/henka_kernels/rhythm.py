"""Learns how often a stream's observations come, from the waits between its requests."""

from henka_kernels.runtime.compiled import kernel

FADING = 0.1  # a remembered wait shrinks by this share of the time that passes
STEADY_BEATS = 8.0
MIN_BEAT_SECONDS = 1.0
# Requests of this many rows, closer together than a beat, are the parts of a file.
FILE_ROWS = 100


@kernel
def learn_rhythm(
    rhythm: tuple[float, float, float], wait: float, step: float, rows: int, backfill: bool
) -> tuple[float, float, float]:
    """Learn from a request that came after `wait`, and whose last rows are `step` apart.

    A rhythm is the two longest recent waits in seconds, and for how many usual waits, up to
    `STEADY_BEATS`, the stream has kept coming.
    """
    (longest, second, beats), gap = rhythm, max(wait, step)
    usual = second if second else longest
    longest, second = max(longest - FADING * gap, 0.0), max(second - FADING * gap, 0.0)
    longest, second = max(longest, gap), max(second, min(longest, gap))
    is_file = backfill or (rows >= FILE_ROWS and wait < MIN_BEAT_SECONDS)
    if beats < STEADY_BEATS and not is_file:
        beats += min(wait / max(second if second else longest, MIN_BEAT_SECONDS), 1.0)
    # An outage wipes out what was known, so keep that until the next wait.
    return longest, second if second else min(usual, gap), beats
