"""The empirical distribution of the incumbent's last 512 residuals. Not in the thesis.

It gives a new residual a rank and a kernel density estimate. Each residual rho is stored as
y = asinh(rho), so that a kernel of fixed width covers a wider range far out in the tails.
"""

from typing import Annotated, Any

import numpy as np

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record, Singles

WINDOW_POINTS = 512  # must be a power of two
MIN_REFERENCE_POINTS = 128
BANDWIDTH = 0.4  # the half-width of the triangular kernel, in units of y


class ResidualWindow(Record):
    """A ring buffer of the latest values of y."""

    ring: Annotated[Singles, WINDOW_POINTS]
    written: int  # the number of residuals since the last alarm
    suspect: int  # how many of the newest came while a change was suspected


@kernel
def push_residual(window: ResidualWindow, y: float, looks_unchanged: bool) -> None:
    window.ring[window.written % WINDOW_POINTS] = y
    window.written += 1
    window.suspect = 0 if looks_unchanged else window.suspect + 1


@kernel
def past_residual(window: ResidualWindow, age: int) -> float:
    """Return the y that was stored `age` observations before the newest."""
    return float(window.ring[(window.written - 1 - age) % WINDOW_POINTS])


@kernel
def rank_and_density(
    window: ResidualWindow, ranked: float, smoothed: float
) -> tuple[int, int, float]:
    """Rank one value among the reference residuals, and estimate their density at another.

    The reference is the window (512,) less its newest, suspect residuals, but it is never cut to
    fewer than 128. Return its size n, the number of its values below `ranked`, and n times its
    density at `smoothed`:

        sum(max(0, 1 - |y_i - smoothed| / 0.4)) / 0.4
    """
    stored = min(window.written, WINDOW_POINTS)
    skipped = min(window.suspect, max(stored - MIN_REFERENCE_POINTS, 0))
    # Single precision throughout doubles the vector width.
    newest = np.int32((window.written - 1) % WINDOW_POINTS)
    first, stop = np.int32(skipped), np.int32(stored)
    rank_at, smooth_at, width = np.float32(ranked), np.float32(smoothed), np.float32(BANDWIDTH)
    zero, one = np.float32(0), np.float32(1)
    below, mass = zero, zero
    for i in range(WINDOW_POINTS):
        age = np.int32((newest - i) & (WINDOW_POINTS - 1))
        included = one if (age >= first) & (age < stop) else zero
        below += included if window.ring[i] < rank_at else zero
        mass += included * max(zero, width - abs(window.ring[i] - smooth_at))
    return stored - skipped, int(below), float(mass) / BANDWIDTH**2


@kernel
def _normal_quantile(p: Any) -> Any:
    """Approximate the standard normal quantile of p, or of each p, by Tukey's lambda formula."""
    return 4.91 * (p**0.14 - (1.0 - p) ** 0.14)


# The window is nearly always full, and a look-up is much cheaper than two powers.
_FULL_WINDOW_SCORES = _normal_quantile((np.arange(WINDOW_POINTS + 1) + 0.5) / (WINDOW_POINTS + 1))


@kernel
def normal_score(below: int, size: int) -> float:
    """Return the normal quantile of p = (below + 1/2) / (size + 1)."""
    if size == WINDOW_POINTS:
        return float(_FULL_WINDOW_SCORES[below])
    return float(_normal_quantile((below + 0.5) / (size + 1)))
