"""Learns how often a stream's observations come: by the server's clock, and by their own times."""

import math

from henka_kernels.runtime.compiled import kernel

FADING = 0.1  # a remembered wait shrinks by this share of the time that passes
STEADY_BEATS = 8.0
MIN_BEAT_SECONDS = 1.0
# Requests of this many rows, closer together than a beat, are the parts of a file.
FILE_ROWS = 100
GAP_STEPS = 1.5  # a longer step has room for a sample that is still to come
YOUNG_ROWS, ALIKE_STEPS = 8, 1.25  # with fewer rows, only steps this alike show a pace
FAILOVER_STEPS, MIN_FAILOVER_SECONDS, UNKNOWN_STEP_SECONDS = 2.5, 10.0, 60.0

Steps = tuple[float, float]  # the two longest recent ones, in seconds, or 0


@kernel
def learn_step(steps: Steps, step: float) -> Steps:
    """Fade the two longest steps by a new one, and rank it among them."""
    longest, second = steps
    usual = second if second else longest
    longest, second = max(longest - FADING * step, 0.0), max(second - FADING * step, 0.0)
    longest, second = max(longest, step), max(second, min(longest, step))
    # An outage wipes out what was known, so keep that until the next step.
    return longest, second if second else min(usual, step)


@kernel
def learn_rhythm(
    rhythm: tuple[float, float, float], wait: float, step: float, rows: int, backfill: bool
) -> tuple[float, float, float]:
    """Learn from a request that came after `wait`, and whose last rows are `step` apart.

    A rhythm is the two longest recent waits in seconds, and for how many usual waits, up to
    `STEADY_BEATS`, the stream has kept coming.
    """
    (longest, second), beats = learn_step((rhythm[0], rhythm[1]), max(wait, step)), rhythm[2]
    is_file = backfill or (rows >= FILE_ROWS and wait < MIN_BEAT_SECONDS)
    if beats < STEADY_BEATS and not is_file:
        beats += min(wait / max(second if second else longest, MIN_BEAT_SECONDS), 1.0)
    return longest, second, beats


@kernel
def usual_step(steps: Steps) -> float:
    """Give the second longest recent step as it was before it last faded, or 0."""
    return steps[1] / (1 - FADING)


@kernel
def gap_seconds(steps: Steps, count: int) -> float:
    """Give the step beyond which a series of `count` rows has a gap: infinite without a pace."""
    longest, second = steps
    is_known = second > 0 and (count >= YOUNG_ROWS or longest <= ALIKE_STEPS * second)
    return GAP_STEPS * usual_step(steps) if is_known else math.inf


@kernel
def failover_seconds(steps: Steps) -> float:
    """Give the lead over a series' last sample with which another replica takes the series over."""
    step = usual_step(steps) if steps[1] else UNKNOWN_STEP_SECONDS
    return max(FAILOVER_STEPS * step, MIN_FAILOVER_SECONDS)
