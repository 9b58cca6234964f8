"""The law of the incumbent's residuals, learnt from the last 512 of them. Not in the thesis.

Residuals are kept as y = asinh(rho), which gives heavy tails wide bins.
"""

from typing import Annotated

import numpy as np

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record, Singles

MEMORY = 512
LEAST_REFERENCE = 256
BANDWIDTH = 0.4


class Memory(Record):
    ring: Annotated[Singles, MEMORY]
    written: int  # since the last alarm
    suspect: int  # how many of the newest came while a change was suspected


@kernel
def remember(memory: Memory, y: float, calm: bool) -> None:
    memory.ring[memory.written % MEMORY] = y
    memory.written += 1
    memory.suspect = 0 if calm else memory.suspect + 1


@kernel
def recall(memory: Memory, age: int) -> float:
    """The residual remembered `age` before the newest."""
    return float(memory.ring[(memory.written - 1 - age) % MEMORY])


@kernel
def compare(memory: Memory, ranked: float, smoothed: float) -> tuple[int, int, float]:
    """Compare with the reference: the memory (512,), less suspect residuals while 256 remain.

    Gives its size n, how many of it lie below `ranked`, and n times its density at `smoothed`:
    sum(max(0, 1 - |y_i - smoothed| / 0.4)) / 0.4.
    """
    held = min(memory.written, MEMORY)
    skipped = min(memory.suspect, max(held - LEAST_REFERENCE, 0))
    # Single precision throughout doubles the vector width.
    newest = np.int32((memory.written - 1) % MEMORY)
    first, stop = np.int32(skipped), np.int32(held)
    rank_at, smooth_at, width = np.float32(ranked), np.float32(smoothed), np.float32(BANDWIDTH)
    zero, one = np.float32(0), np.float32(1)
    below, mass = zero, zero
    for i in range(MEMORY):
        age = np.int32((newest - i) & (MEMORY - 1))
        counts = one if (age >= first) & (age < stop) else zero
        below += counts if memory.ring[i] < rank_at else zero
        mass += counts * max(zero, width - abs(memory.ring[i] - smooth_at))
    return held - skipped, int(below), float(mass) / BANDWIDTH**2


@kernel
def normal_score(below: int, size: int) -> float:
    """The standard normal quantile of p = (below + 1/2) / (size + 1), by Tukey's lambda formula."""
    p = (below + 0.5) / (size + 1)
    return float(4.91 * (p**0.14 - (1.0 - p) ** 0.14))
