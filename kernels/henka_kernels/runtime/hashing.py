"""Noise that depends on a count alone, so that a replay repeats it."""

from henka_kernels.runtime.compiled import kernel


@kernel
def uniform(count: int, draw: int) -> float:
    """The number in [-1/2, 1/2) for this count and draw. All of the arithmetic fits 63 bits."""
    bits = count & 0x7FFFFFFF
    for _ in range(3 + draw):
        bits = ((bits ^ (bits >> 15)) * 0x2C1B3C6D + 1) & 0x7FFFFFFF
    return bits / 0x80000000 - 0.5
