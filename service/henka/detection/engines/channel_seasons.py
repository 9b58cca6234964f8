"""The seasons of several channels. The joint model reads the residuals of their patterns."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from henka.detection.budget import Budget
from henka.detection.engines.engine import Refit
from henka.detection.engines.seasons import finding_of, past_of, positions, refit_season
from henka.detection.history import History
from henka.schema.observations import Rows
from henka_kernels.findings import Finding
from henka_kernels.mechanisms import Veto
from henka_kernels.runtime.records import Floats
from henka_kernels.season import discovery
from henka_kernels.season.choice import MIN_FIT_POINTS
from henka_kernels.season.pace import DAY, Pace
from henka_kernels.season.scan import season_bits
from henka_kernels.season.season import Season

Seasons = tuple[Season, ...]  # one for each channel

UNMOVED_STRENGTH = 0.5  # a pattern without noise that stays below this had no part in a change


class Deseasoned(NamedTuple):
    seasons: Seasons  # after the rows
    # (rows, channels): a seasonal channel's residuals, or NaN if it has no noise; others' values
    values: Floats
    bits: Floats  # the patterns' joint evidence after each row
    alarmed: bool  # whether a pattern raised an alarm at the last of them


def advance(seasons: Seasons, rows: Rows, start: int, budget: Budget) -> Deseasoned:
    """Read rows from index `start`, and stop at the first alarm of any channel's pattern."""
    values, moved, alarmed = np.array(rows["value"], order="C"), list(seasons), False
    seasonal = [(j, season.pattern) for j, season in enumerate(seasons) if season.pattern]
    bits = np.zeros((len(seasonal), len(rows)))
    for (j, pattern), own_bits in zip(seasonal, bits, strict=True):
        at, threshold = positions(pattern, rows, start), budget.season(len(seasonal))
        after, residuals, alarm = pattern.advance(at, values[:, j], threshold, own_bits)
        if len(residuals) < len(rows):
            return advance(seasons, rows[: len(residuals)], start, budget)
        values[:, j] = np.nan if pattern.is_noiseless else residuals
        moved[j], alarmed = replace(seasons[j], pattern=after), alarmed or alarm
    return Deseasoned(tuple(moved), values, _joint_bits(bits), alarmed)


def evidence_bits(seasons: Seasons) -> float:
    """Give the patterns' joint evidence at the last row."""
    bits = [season_bits(each.pattern.strength) for each in seasons if each.pattern]
    return _joint_bits(np.reshape(bits, (-1, 1))).item()


def _joint_bits(bits: Floats) -> Floats:
    """Take the strongest of k patterns' evidence (k, n), less the log2 k that naming it costs.

    So it meets the stream's threshold just when that pattern meets its own.
    """
    joint: Floats = (bits - math.log2(len(bits) or 1)).max(axis=0, initial=0.0)
    return joint


def strongest_finding(seasons: Seasons, history: History) -> Finding:
    """Make the finding for an alarm at the last row. Channels with half its evidence share it."""
    bits = np.array([season_bits(s.pattern.strength) if s.pattern else 0.0 for s in seasons])
    lead = int(np.argmax(bits.round(6)))
    pattern = seasons[lead].pattern
    assert pattern is not None
    return replace(finding_of(pattern, history, lead), shares=bits * (bits >= bits[lead] / 2))


def explain_by_timing(
    seasons: Seasons, history: History, pace: Pace, finding: Finding
) -> tuple[Seasons, Veto | None]:
    """Try to explain a finding by its leading channel's timing. A clock change applies to all."""
    old = seasons[finding.lead]
    new, veto = old.explain_by_timing(past_of(history, pace, finding.lead), finding.onset)
    moved = [
        season if new.clock == old.clock else season.with_clock_change(new.clock)
        for season in seasons
    ]
    moved[finding.lead] = new
    return tuple(moved), veto


def restarted(seasons: Seasons, history: History) -> Seasons:
    """Restart the patterns after an alarm, whose change any channel may share.

    A pattern without noise would have shown its share plainly. If it did not, it carries on.
    """

    def is_unmoved(season: Season) -> bool:
        pattern = season.pattern
        return bool(pattern and pattern.is_noiseless and pattern.strength < UNMOVED_STRENGTH)

    index, time = history.end - 1, history.newest_time
    return tuple(each if is_unmoved(each) else each.restarted(index, time) for each in seasons)


def refitted(seasons: Seasons, history: History, refit: Refit) -> Seasons:
    """Refit the seasons. One cheap screening of all channels picks those worth a full search."""
    values, pace = history.rows["value"], refit.pace
    if len(values) < MIN_FIT_POINTS:
        return seasons
    passed = np.ones(len(seasons), bool)
    if not (refit.given or refit.known):
        passed = discovery.screen_channels(values, DAY / pace.interval if pace.interval else 0.0)
    return tuple(
        refit_season(season, history, refit, j, passed[j])
        if passed[j] or season.pattern or pace.is_fast
        else season
        for j, season in enumerate(seasons)
    )
