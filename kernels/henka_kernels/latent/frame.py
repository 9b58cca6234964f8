"""Standardises the channels, and sets aside those that have no noise of their own.

A constant, a copy or a sum of other channels would look like a factor of infinite strength. Each
is described by a linear relation to the modelled channels instead, and `relations` reports a change
when that stops holding. A channel with too few values, with a long gap, or with deterministic
dynamics is set aside without a relation.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.runtime.records import Flags, Floats, Integers

# A channel has no noise of its own if earlier channels, or its own past, leave less than this share
# of its variance unexplained.
MIN_UNEXPLAINED_SHARE = 2e-4
MIN_VALUES = 16  # to judge a channel, or a pair of them
CLIP_MARGIN_RANGES = 10  # in units of the range between a channel's 5th and 95th percentiles
RELATIVE_ROUNDING_ERROR = 1e-13


@dataclass(frozen=True)
class Frame:
    """How each channel is standardised, which are modelled, and the r relations of the others."""

    centre: Floats  # (channels,)
    scale: Floats  # (channels,), signed like the first move, so negating a channel changes nothing
    modelled: Integers  # the indices of the channels in the model (d,)
    relation_channels: Integers  # the indices of the constants, copies and sums (r,)
    # Each of those in terms of the modelled channels, all standardised (d, r). A constant has 0s.
    relation_coefficients: Floats
    relation_tolerances: Floats  # the largest error that keeps each relation, in its scale (r,)

    @classmethod
    def of(cls, raw: Floats) -> Self:
        """Estimate the frame from rows (n, channels), in which missing values are NaN."""
        present = ~np.isnan(raw)
        counts = present.sum(axis=0)
        first = np.nan_to_num(raw[present.argmax(axis=0), np.arange(raw.shape[1])])
        offsets = np.where(present, raw - first, 0.0)
        mean = offsets.sum(axis=0) / np.maximum(counts, 1)
        deviation = np.sqrt((((offsets - mean) * present) ** 2).sum(axis=0) / np.maximum(counts, 1))
        rounding = np.maximum(RELATIVE_ROUNDING_ERROR * np.abs(first), 1e-50)
        usable = (counts >= MIN_VALUES) & (_longest_gap(present) <= len(raw) / 8)
        usable &= (deviation <= rounding) | ~_is_deterministic(raw - first)
        varying = usable & (deviation > rounding)
        first_move = offsets[(offsets != 0).argmax(axis=0), np.arange(raw.shape[1])]
        scale = np.where(varying, np.copysign(deviation, first_move), rounding)
        x = (offsets - mean) * present / scale * varying

        modelled = _independent_channels(x, present, np.flatnonzero(varying))
        usable[modelled] = False
        others = np.flatnonzero(usable)
        # A constant may be off by 100 rounding errors, and a copy or a sum by 0.1 deviations.
        coefficients = np.zeros((len(modelled), len(others)))
        tolerances = np.full(len(others), 100.0)
        for j, channel in enumerate(others.tolist()):
            if varying[channel]:
                coefficients[:, j] = _fit_relation(x, present, modelled, channel)
                tolerances[j] = 0.1
        return cls(first + mean, scale, modelled, others, coefficients, tolerances)

    def rescaled(self, rows: Floats) -> Self:
        """Estimate the modelled channels' centres and scales again, from rows (n, channels)."""
        centre, scale, kept = self.centre.copy(), self.scale.copy(), self.modelled
        centre[kept] = np.nanmean(rows[:, kept], axis=0)
        scale[kept] = np.copysign(np.nanstd(rows[:, kept], axis=0), scale[kept])
        return replace(self, centre=centre, scale=scale)

    def standardise(self, raw: Floats) -> Floats:
        """Select and standardise the modelled channels of rows (n, channels), giving (n, d)."""
        kept = self.modelled
        return np.ascontiguousarray((raw[:, kept] - self.centre[kept]) / self.scale[kept])

    def unstandardise(self, x: Floats) -> Floats:
        """Convert rows (n, d) back to (n, channels), with NaN for the channels set aside."""
        raw = np.full((len(x), len(self.centre)), np.nan)
        raw[:, self.modelled] = x * self.scale[self.modelled] + self.centre[self.modelled]
        return raw

    def broken_relations(self, raw: Floats) -> Floats:
        """Test each relation on each of the rows (n, channels).

        The result (n, r) is 1 where it is broken, 0 where it holds, and NaN where a value that it
        needs is missing.
        """
        x, others = self.standardise(raw), self.relation_channels
        actual = (raw[:, others] - self.centre[others]) / self.scale[others]
        error = actual - np.nan_to_num(x) @ self.relation_coefficients
        unknown = np.isnan(actual) | (np.isnan(x) @ (self.relation_coefficients != 0))
        return np.where(unknown, np.nan, np.abs(error) > self.relation_tolerances)


def clipping_bounds(raw: Floats) -> Floats:
    """Return lower and upper limits (2, channels) far outside the bulk of rows (n, channels).

    Without clipping, one extreme value would set a channel's scale. A channel whose 5th and 95th
    percentiles are equal has no limits.
    """
    counts = (~np.isnan(raw)).sum(axis=0)
    low, high = np.take_along_axis(
        np.sort(raw, axis=0), np.array([counts // 20, counts - 1 - counts // 20]), 0
    )
    clipped = (high > low) & is_on(Adjustment.WILD_CLIP)
    margin = CLIP_MARGIN_RANGES * (high - low)
    return np.where(clipped, [low - margin, high + margin], [[-np.inf], [np.inf]])


def _longest_gap(present: Flags) -> Integers:
    """Return the length of each channel's longest run of missing values."""
    rows = np.arange(1, len(present) + 1)[:, None]
    gaps: Integers = (rows - np.maximum.accumulate(rows * present, axis=0)).max(axis=0)
    return gaps


def _is_deterministic(x: Floats) -> Flags:
    """Tell for each channel whether its last value and step predict its next step almost exactly.

    The prediction is a linear regression with an intercept, which fits a counter or a sine wave.
    """
    steps = np.diff(x, axis=0)
    terms = np.array([np.ones_like(steps[1:]), x[1:-1], steps[:-1], steps[1:]])
    terms[:, np.isnan(steps[:-1] + steps[1:])] = 0.0
    gram = np.einsum("atc,btc->cab", terms, terms)
    norms = np.maximum(np.sqrt(np.einsum("caa->ca", gram)), 1e-150)
    gram = gram / norms[:, :, None] / norms[:, None, :]
    with_next = gram[:, :3, 3:]
    coefficients = np.linalg.solve(gram[:, :3, :3] + 1e-9 * np.eye(3), with_next)
    explained = (with_next * coefficients).sum(axis=(1, 2))
    deterministic: Flags = explained > 1 - MIN_UNEXPLAINED_SHARE
    return deterministic


def _independent_channels(x: Floats, present: Flags, candidates: Integers) -> Integers:
    """Return the candidates that are neither a copy nor a linear combination of earlier ones.

    A copy is found by its correlation on the rows that both channels have. Combinations are found
    by a QR decomposition, and only if enough rows are complete.
    """
    x, present = x[:, candidates], present[:, candidates].astype(float)
    shared_rows = np.maximum(present.T @ present, 1)
    sums, squares = x.T @ present, (x * x).T @ present
    products = x.T @ x - sums * sums.T / shared_rows
    scatter = squares - sums**2 / shared_rows
    is_correlated = products**2 > (1 - MIN_UNEXPLAINED_SHARE) * scatter * scatter.T
    copies = is_correlated & (shared_rows >= MIN_VALUES)
    kept = np.flatnonzero(~np.tril(copies & (scatter * scatter.T > 1e-9), -1).any(axis=1))
    complete = x[present[:, kept].all(axis=1)][:, kept]
    if len(complete) >= len(kept) + MIN_VALUES:
        complete = complete - complete.mean(axis=0)
        unexplained = np.diagonal(np.linalg.qr(complete, mode="r")) ** 2
        # The residual must be small against the channel's steps too, or channels that merely share
        # a trend would count as sums.
        step_squares = (np.diff(complete, axis=0) ** 2).sum(axis=0)
        reference = np.minimum((complete**2).sum(axis=0), step_squares)
        kept = kept[unexplained >= MIN_UNEXPLAINED_SHARE * reference]
    return candidates[kept]


def _fit_relation(x: Floats, present: Flags, modelled: Integers, channel: int) -> Floats:
    """Regress a channel on the modelled ones, and return the coefficients (d,).

    The most similar channel is tried alone first, and suffices if it explains 99% of the squares.
    """
    similarity = np.abs(x[:, modelled].T @ x[:, channel])
    coefficients = np.zeros(len(modelled))
    for used in ([int(np.argmax(similarity))], list(range(len(modelled)))):
        rows = present[:, [*modelled[used], channel]].all(axis=1)
        sources, target = x[rows][:, modelled[used]], x[rows, channel]
        coefficients[used] = np.linalg.lstsq(sources, target)[0]
        if ((sources @ coefficients[used] - target) ** 2).sum() <= 0.01 * (target**2).sum():
            break
    return np.where(np.abs(coefficients) > 1e-3, coefficients, 0.0)
