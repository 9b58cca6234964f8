"""Standardising channels, and setting aside those that have no noise of their own.

A constant, a copy or a sum of other channels would pass for a latent variable of endless strength.
Each is kept as a rule instead, and breaking the rule is a change.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.runtime.records import Flags, Floats, Integers

DEPENDENT = 2e-4  # the share of variance below which a channel is made of earlier ones
LEAST_VALUES = 16
WILD = 10  # times the range of the middle nine tenths
ROUNDING = 1e-13


@dataclass(frozen=True)
class Frame:
    centre: Floats  # (channels,)
    scale: Floats  # (channels,), signed so that negating a channel changes nothing
    modelled: Integers  # (d,)
    ruled: Integers  # (r,); a channel with a long gap or with no noise is in neither
    rules: Floats  # (d, r): each ruled channel in terms of the modelled ones, all standardised
    slack: Floats  # (r,): how far it may stray

    @classmethod
    def of(cls, raw: Floats) -> Self:
        """From rows (n, channels), NaN where missing."""
        present = ~np.isnan(raw)
        counts = present.sum(axis=0)
        first = np.nan_to_num(raw[present.argmax(axis=0), np.arange(raw.shape[1])])
        moves = np.nan_to_num(raw - first)
        mean = moves.sum(axis=0) / np.maximum(counts, 1)
        spread = np.sqrt((((moves - mean) * present) ** 2).sum(axis=0) / np.maximum(counts, 1))
        noise_level = np.maximum(ROUNDING * np.abs(first), 1e-50)
        known = (counts >= LEAST_VALUES) & (_longest_gap(present) <= len(raw) / 8)
        known &= (spread <= noise_level) | ~_is_noiseless(raw - first)
        moving = known & (spread > noise_level)
        first_move = moves[(moves != 0).argmax(axis=0), np.arange(raw.shape[1])]
        scale = np.where(moving, np.copysign(spread, first_move), noise_level)
        x = (moves - mean) * present / scale * moving

        modelled = _independent(x, present, np.flatnonzero(moving))
        ruled = np.setdiff1d(np.flatnonzero(known), modelled)
        rules, slack = np.zeros((len(modelled), len(ruled))), np.full(len(ruled), 100.0)
        for j, channel in enumerate(ruled):
            if moving[channel]:
                rules[:, j], slack[j] = _rule(x, present, modelled, channel), 0.1
        return cls(first + mean, scale, modelled, ruled, rules, slack)

    def rescaled(self, view: Floats) -> Self:
        """For another view (n, channels) of the same modelled channels."""
        centre, scale, kept = self.centre.copy(), self.scale.copy(), self.modelled
        centre[kept] = np.nanmean(view[:, kept], axis=0)
        scale[kept] = np.copysign(np.nanstd(view[:, kept], axis=0), scale[kept])
        return replace(self, centre=centre, scale=scale)

    def standardise(self, raw: Floats) -> Floats:
        """The modelled channels of rows (n, channels), as (n, d)."""
        kept = self.modelled
        return np.ascontiguousarray((raw[:, kept] - self.centre[kept]) / self.scale[kept])

    def restore(self, x: Floats) -> Floats:
        """Rows (n, d) in their own units, with NaN for the other channels."""
        raw = np.full((len(x), len(self.centre)), np.nan)
        raw[:, self.modelled] = x * self.scale[self.modelled] + self.centre[self.modelled]
        return raw

    def broken(self, raw: Floats) -> Floats:
        """For each row and rule (n, r): 1 if it is broken, 0 if kept, NaN if a value is missing."""
        x = self.standardise(raw)
        own = (raw[:, self.ruled] - self.centre[self.ruled]) / self.scale[self.ruled]
        miss = own - np.nan_to_num(x) @ self.rules
        unknown = np.isnan(own) | (np.isnan(x) @ (self.rules != 0))
        return np.where(unknown, np.nan, np.abs(miss) > self.slack)


def bounds_of(raw: Floats) -> Floats:
    """Limits (2, channels) that only a wild value passes. One would set the channel's scale."""
    counts = (~np.isnan(raw)).sum(axis=0)
    low, high = np.take_along_axis(
        np.sort(raw, axis=0), np.array([counts // 20, counts - 1 - counts // 20]), 0
    )
    clipped = (high > low) & is_on(Adjustment.WILD_CLIP)
    return np.where(
        clipped, [low - WILD * (high - low), high + WILD * (high - low)], [[-np.inf], [np.inf]]
    )


def _longest_gap(present: Flags) -> Integers:
    rows = np.arange(1, len(present) + 1)[:, None]
    gaps: Integers = (rows - np.maximum.accumulate(rows * present, axis=0)).max(axis=0)
    return gaps


def _is_noiseless(x: Floats) -> Flags:
    """Whether its last value and move give each channel's next move: a counter, a pure wave."""
    moves = np.diff(x, axis=0)
    terms = np.stack([np.ones_like(moves[1:]), x[1:-1], moves[:-1], moves[1:]], axis=-1)
    terms = np.where(np.isnan(terms).any(axis=-1, keepdims=True), 0.0, terms).transpose(1, 0, 2)
    terms = terms / np.maximum(np.sqrt((terms**2).sum(axis=1, keepdims=True)), 1e-150)
    gram = terms.transpose(0, 2, 1) @ terms
    with_next = gram[:, :3, 3:]
    explained = (with_next * np.linalg.solve(gram[:, :3, :3] + 1e-9 * np.eye(3), with_next)).sum(
        axis=(1, 2)
    )
    noiseless: Flags = explained > 1 - DEPENDENT
    return noiseless


def _independent(x: Floats, present: Flags, candidates: Integers) -> Integers:
    """The channels that neither copy an earlier one nor, if the rows can tell, combine several."""
    x, present = x[:, candidates], present[:, candidates].astype(float)
    shared = np.maximum(present.T @ present, 1)
    sums, squares = x.T @ present, (x * x).T @ present
    products = x.T @ x - sums * sums.T / shared
    spreads = squares - sums**2 / shared
    copies = (products**2 > (1 - DEPENDENT) * spreads * spreads.T) & (shared >= LEAST_VALUES)
    kept = np.flatnonzero(~np.tril(copies & (spreads * spreads.T > 1e-9), -1).any(axis=1))
    whole = x[present[:, kept].all(axis=1)][:, kept]
    if len(whole) >= len(kept) + LEAST_VALUES:
        whole = whole - whole.mean(axis=0)
        own = np.diagonal(np.linalg.qr(whole, mode="r")) ** 2
        # Judged on moves too, or channels that merely share a trend would count as sums.
        steps = (np.diff(whole, axis=0) ** 2).sum(axis=0)
        kept = kept[own >= DEPENDENT * np.minimum((whole**2).sum(axis=0), steps)]
    return candidates[kept]


def _rule(x: Floats, present: Flags, modelled: Integers, channel: int) -> Floats:
    """Its coefficients on the one channel that it copies, or else on all."""
    likeness = np.abs(x[:, modelled].T @ x[:, channel])
    rule = np.zeros(len(modelled))
    for used in ([int(np.argmax(likeness))], list(range(len(modelled)))):
        rows = present[:, [*modelled[used], channel]].all(axis=1)
        sources, target = x[rows][:, modelled[used]], x[rows, channel]
        rule[used] = np.linalg.lstsq(sources, target)[0]
        if ((sources @ rule[used] - target) ** 2).sum() <= 0.01 * (target**2).sum():
            break
    return np.where(np.abs(rule) > 1e-3, rule, 0.0)
