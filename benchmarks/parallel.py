"""Spread the slow parts over two processes."""

from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import TypeVar

from henka.detection.warm_up import compile_kernels
from henka_kernels.mechanisms import MECHANISMS, Mechanism, is_on, switched_off

WORKERS = 2

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map `work` over the items in order, without the mechanisms that are switched off here."""
    compile_kernels()  # once, and not in each worker
    off = [mechanism for mechanism in MECHANISMS if not is_on(mechanism)]
    with ProcessPoolExecutor(WORKERS) as pool:
        return list(pool.map(partial(_without, off, work), items))


def _without(off: list[Mechanism], work: Callable[[Item], Result], item: Item) -> Result:
    with switched_off(*off):
        return work(item)
