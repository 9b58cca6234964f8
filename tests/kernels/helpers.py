"""Sizes, state and compilation for tests that call single kernels."""

from functools import cache

import numba

from henka_kernels.mechanisms import switches
from henka_kernels.order.shapes import Size, capacity
from henka_kernels.order.state import Scratch, new_state
from henka_kernels.runtime.compiled import OPTIONS
from henka_kernels.runtime.records import zeroed

# Fewer orders and slots than the arrays have room for, to expose a loop that runs too far.
MAX_ORDER, SLOTS = 4, 11
SIZE = Size(MAX_ORDER + 1, 2 * MAX_ORDER + 2, SLOTS)
ON = switches()  # every mechanism is on


@cache
def compiled(kernel):
    """Compile a kernel by itself, with the options that it has in production."""
    return numba.njit(**OPTIONS)(kernel)


def new_state_and_scratch():
    scratch = zeroed(Scratch, **capacity(MAX_ORDER, SLOTS))
    scratch.on[:] = ON
    return new_state(MAX_ORDER, SLOTS, 0), scratch
