"""Pseudo-random noise that depends only on a counter, so that a replay reproduces it."""

from henka_kernels.runtime.compiled import kernel


@kernel
def uniform(count: int, draw: int) -> float:
    """Hash `count` to a number that is uniform in [-1/2, 1/2). Each `draw` gives another number.

    All of the arithmetic fits in 63 bits, so Python and compiled code give the same result.
    """
    bits = count & 0x7FFFFFFF
    for _ in range(3 + draw):
        bits = ((bits ^ (bits >> 15)) * 0x2C1B3C6D + 1) & 0x7FFFFFFF
    return bits / 0x80000000 - 0.5
