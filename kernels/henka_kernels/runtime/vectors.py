"""Arithmetic on vectors inside kernels, where a call to BLAS would cost more than it saves."""

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats


@kernel
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
