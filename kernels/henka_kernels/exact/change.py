"""Sato's windowed change statistic, and the dimension over time that follows from it.

    Phi_t = L(the 2 h rows around t) - L(the h before t) - L(the h from t on) - 2 h epsilon

L is the smallest DNML over the latent dimensions, or the smallest BIC. Each window also gets the
row before it, to serve as its first lag.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from henka_kernels.exact.criteria import bic, dnml
from henka_kernels.exact.learning import learn
from henka_kernels.runtime.records import Floats, Integers

EPSILON_PER_COLUMN = 0.02  # DNML's default epsilon, in nats for each row and column


@dataclass(frozen=True)
class Statistic:
    """Phi by one criterion, at each of the splits that were tried."""

    at: Integers  # the index of the first row after each split (splits,)
    phi: Floats  # a change is declared where it is positive
    before: Integers  # the dimension chosen for the h rows before each split
    after: Integers  # and for the h rows after it

    def peaks(self) -> list[int]:
        """Return the position in `phi` of the largest value in each run of positive ones."""
        positive = np.flatnonzero(self.phi > 0)
        runs = np.split(positive, np.flatnonzero(np.diff(positive) > 1) + 1)
        return [int(run[np.argmax(self.phi[run])]) for run in runs if len(run)]


def change_statistics(
    x: Floats, dimensions: int, h: int, epsilon: float | None = None, stride: int = 1
) -> tuple[Statistic, Statistic]:
    """Compute Phi by DNML and by BIC, at every `stride`-th split of the rows x (n, d).

    Each window is fitted with 0 to `dimensions` latent variables. The thesis leaves `epsilon` open.
    By default BIC's is 0, and DNML's is just large enough to keep Phi negative on streams without
    a change, at h = 100.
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
    """Return the latent dimension at each row (length,).

    It starts as DNML's choice for the first window. After that, only a peak of DNML's Phi can
    raise it, and only a peak of BIC's can lower it.
    """
    series = np.full(length, by_dnml.before[0])
    rises = [(by_dnml.at[i], by_dnml.after[i], 1) for i in by_dnml.peaks()]
    falls = [(by_bic.at[i], by_bic.after[i], -1) for i in by_bic.peaks()]
    for t, dimension, way in sorted(rises + falls):
        if (dimension - series[t]) * way > 0:
            series[t:] = dimension
    return series
