"""Sato's windowed change statistic, and the dimension over time that follows from it.

    Phi_t = L(the 2 h rows around t) - L(the h before t) - L(the h from t on) - 2 h epsilon

L is the least DNML over the dimensions, or the least BIC. Each window is given the row before it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from henka_kernels.exact.criteria import bic, dnml
from henka_kernels.exact.learning import learn
from henka_kernels.runtime.records import Floats, Integers

EPSILON_PER_COLUMN = 0.02


@dataclass(frozen=True)
class Statistic:
    at: Integers  # the first row after each split (n,)
    phi: Floats  # a change is declared where it is positive
    before: Integers  # the dimension chosen for the h rows on each side
    after: Integers

    def peaks(self) -> list[int]:
        """The position of the largest Phi in each run of positive ones."""
        positive = np.flatnonzero(self.phi > 0)
        runs = np.split(positive, np.flatnonzero(np.diff(positive) > 1) + 1)
        return [int(run[np.argmax(self.phi[run])]) for run in runs if len(run)]


def change_statistics(
    x: Floats, dimensions: int, h: int, epsilon: float | None = None, stride: int = 1
) -> tuple[Statistic, Statistic]:
    """By DNML and by BIC, for rows x (n, d) and up to `dimensions`, at every `stride`-th split.

    The thesis leaves `epsilon` open. Unless it is given, DNML's is just above steady streams' Phi
    at h = 100, and BIC's is 0.
    """
    if len(x) <= 2 * h:
        raise ValueError(f"a half window of {h} needs {2 * h + 1} rows, and there are {len(x)}")

    @cache
    def lengths(start: int, stop: int) -> list[list[float]]:
        fits = learn(x[start - 1 : stop], dimensions)
        return [[criterion(fit) for fit in fits] for criterion in (dnml, bic)]

    margins = (EPSILON_PER_COLUMN * np.shape(x)[1], 0.0) if epsilon is None else (epsilon, epsilon)
    at = np.arange(h + 1, len(x) - h + 1, stride)
    windows = [[lengths(t - h, t + h), lengths(t - h, t), lengths(t, t + h)] for t in at.tolist()]
    by_dnml, by_bic = (
        Statistic(
            at,
            whole.min(axis=1) - left.min(axis=1) - right.min(axis=1) - 2 * h * margin,
            left.argmin(axis=1),
            right.argmin(axis=1),
        )
        for (whole, left, right), margin in zip(
            np.transpose(windows, (2, 1, 0, 3)), margins, strict=True
        )
    )
    return by_dnml, by_bic


def dimension_series(by_dnml: Statistic, by_bic: Statistic, length: int) -> Integers:
    """The dimension at each row (length,). DNML's peaks may raise it, and BIC's may lower it."""
    series = np.full(length, by_dnml.before[0])
    rises = [(by_dnml.at[i], by_dnml.after[i], 1) for i in by_dnml.peaks()]
    falls = [(by_bic.at[i], by_bic.after[i], -1) for i in by_bic.peaks()]
    for t, dimension, way in sorted(rises + falls):
        if (dimension - series[t]) * way > 0:
            series[t:] = dimension
    return series
