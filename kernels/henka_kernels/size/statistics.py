"""Series whose mean moves when a stream's slope, noise, dynamics or correlation changes.

They let a scan that sees only levels judge those changes too. Each has one entry for each value.
`first` is the position of the first changed value, which has some on both sides.
"""

import numpy as np

from henka_kernels.runtime.records import Floats

COMPARED_POINTS = 512  # before the change
MAX_LAG = 3
SMALLEST_STEP_SHARE = 0.05  # of the earlier mean step


def steps(x: Floats) -> Floats:
    """Return each value of x (n,) less the one before it, which is 0 for the first."""
    return np.diff(x, prepend=x[:1])


def roughness(x: Floats, first: int) -> Floats:
    """Return the sizes of the steps, or their logarithms if they have shrunk.

    On a linear scale, even a frozen sensor's steps would fall by little more than they vary.
    """
    sizes = np.abs(steps(x))
    usual = sizes[:first][-COMPARED_POINTS:].mean()
    return np.log(sizes / usual + SMALLEST_STEP_SHARE) if sizes[first:].mean() < usual else sizes


def lagged_product(x: Floats, first: int) -> Floats:
    """Multiply each step by an earlier one, at the lag up to 3 whose mean product moved most."""
    moves = steps(x)
    moves /= np.abs(moves).max() or 1.0
    padded = np.concatenate([np.zeros(MAX_LAG), moves])
    products = np.stack([moves * padded[MAX_LAG - lag : -lag] for lag in range(1, MAX_LAG + 1)])
    moved = products[:, first:].mean(axis=1) - products[:, :first][:, -COMPARED_POINTS:].mean(
        axis=1
    )
    return np.asarray(products[np.argmax(np.abs(moved))])


def shared_movement(rows: Floats, first: int) -> Floats:
    """Return the roughness of rows (n, channels) along the direction whose variance moved most.

    Each channel's steps are divided by their earlier mean size, and a missing one counts as 0.
    """
    moves = np.nan_to_num(np.diff(rows, axis=0, prepend=rows[:1]))
    old = slice(max(first - COMPARED_POINTS, 0), first)
    units = np.abs(moves[old]).mean(axis=0)
    moves = (moves / np.where(units > 0, units, np.inf)).clip(-1e6, 1e6)
    before, after = (part.T @ part / len(part) for part in (moves[old], moves[first:]))
    values, vectors = np.linalg.eigh(after - before)
    return roughness(np.cumsum(moves @ vectors[:, np.argmax(np.abs(values))]), first)
