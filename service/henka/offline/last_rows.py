"""Judges a series' last rows, which a live detector would hold until more had come.

For each k up to 16, with B the up to 32 values before the last k in the same regime:

    c_k = mean of the last k values - mean of B
    size = |c_k| / max(the RMS of such contrasts in the past, 0.4 times the third largest)

That is the size of `henka_kernels.size.contrast`, at every width, since it is measured only once.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from henka.detection.engines.departures import bits_saved
from henka.detection.pipeline import Pipeline
from henka.detection.reporting.gate import veto_by_settings
from henka.detection.reporting.summary import summarise
from henka.schema.alarms import Alarm, ChannelShare, Regime, severity_of
from henka.schema.observations import column_of
from henka.schema.times import to_datetime
from henka_kernels.findings import CONFIRMING_POINTS
from henka_kernels.robust import clipped_spread
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.size.contrast import MAX_SIZE, PEAK_SHARE, RELATIVE_ROUNDING, RMS_CLIP

MAX_POINTS, BASELINE_POINTS, PAST_POINTS = 16, 32, 512
MIN_PAST_POINTS, MIN_BASELINE_POINTS = 8, 3
YOUTH_POINTS = 8  # with n past values, the threshold is 1 + this / n times as high
HABIT_COUNT = 3
BACK_SPREADS = 3.0  # a newest value that is this far short of the others has gone back
_WIDTHS = np.arange(1, MAX_POINTS + 1)


class Departure(NamedTuple):
    size: float
    points: int
    before: Floats
    after: Floats


def least_size(every: float, channels: int) -> float:
    """Give the size that Gaussian noise reaches about as often as the last rows' allowance."""
    return math.sqrt(2 * math.log(max(every * channels / MAX_POINTS, MAX_POINTS)))


def unconfirmed_alarm(detector: Pipeline, alarms: Sequence[Alarm], least: float) -> Alarm | None:
    """Describe the largest departure in the last rows, unless the detector has raised it."""
    history, found = detector.history, []
    rows = history.rows[-PAST_POINTS:]
    start = history.end - len(rows)
    onsets = [each.onset_index - start for each in alarms if each.kind != "spike"]
    for channel in range(len(detector.channels) or 1):
        values = column_of(rows, channel)
        present = np.flatnonzero(~np.isnan(values))
        if len(present) <= MIN_PAST_POINTS or present[-1] < len(rows) - CONFIRMING_POINTS:
            continue
        if departure := last_departure(values[present], present.searchsorted(onsets), least):
            onset = start + int(present[-departure.points])
            found.append(_alarm(detector, departure, channel, onset))
    raised = max((each.detected_index for each in alarms), default=-1)
    wanted = [
        each
        for each in found
        if each.onset_index > raised and not veto_by_settings(each, detector.settings)
    ]
    return max(wanted, key=lambda each: each.size, default=None)


def last_departure(x: Floats, onsets: Integers, least: float) -> Departure | None:
    """Find the departure of at least this size with which values (n,) end. `onsets` are changes."""
    regime = x[onsets.max(initial=0) :]
    widths = _WIDTHS[: max(min(len(regime) - MIN_BASELINE_POINTS, len(x) - MIN_PAST_POINTS), 0)]
    if not len(widths):
        return None
    baselines = np.minimum(len(regime) - widths, BASELINE_POINTS)
    sums = np.cumsum(regime[::-1][: MAX_POINTS + BASELINE_POINTS] - x[-1])
    recent = sums[widths - 1]
    contrasts = recent / widths - (sums[widths + baselines - 1] - recent) / baselines
    scales = np.sqrt(1 / widths + 1 / baselines)
    best = int(np.argmax(np.abs(contrasts) / scales))
    points, contrast = int(widths[best]), float(contrasts[best])
    spread = clipped_spread(np.diff(x[:-points])) / math.sqrt(2)
    least *= 1 + YOUTH_POINTS / (len(x) - points)
    if abs(contrast) <= max(0.8 * least * spread * scales[best], RELATIVE_ROUNDING * abs(x[-1])):
        return None
    before, after = regime[-points - baselines[best] : -points], regime[-points:]
    if not _goes_on((after - np.median(before)) * np.sign(contrast), spread):
        return None
    usual = _usual_contrast(x[:-points], onsets, points, len(before)) * scales[best]
    size = abs(contrast) / max(usual, abs(contrast) / min(len(x), MAX_SIZE))
    return Departure(float(size), points, before, after) if size >= least else None


def _goes_on(moves: Floats, spread: float) -> bool:
    """Tell whether values' distances from the baseline are more than an outlier that is over."""
    mean = moves.mean()
    is_shared = len(moves) == 1 or np.sort(moves)[:-1].mean() >= mean / 3
    return bool(mean > 0 and is_shared and moves[-1] >= mean - max(BACK_SPREADS * spread, mean / 2))


def _usual_contrast(past: Floats, onsets: Integers, width: int, baseline: int) -> float:
    """Measure the usual contrast in the past, without its changes, in spreads of white noise.

    It is no less than that of single values, which are many more.
    """
    level = np.concatenate([each - np.median(each) for each in np.split(past, onsets) if len(each)])
    sums, usual = np.cumsum(np.append(0.0, level)), 0.0
    limit = RMS_CLIP * clipped_spread(level)
    for k in {1, width}:
        ends = np.arange(k + 1, len(sums))
        counts = np.minimum(ends - k, baseline)
        earlier = (sums[ends - k] - sums[ends - k - counts]) / counts
        sizes = np.abs((sums[ends] - sums[ends - k]) / k - earlier) / np.sqrt(1 / k + 1 / counts)
        if len(sizes):
            usual = max(usual, math.sqrt(np.mean(np.minimum(sizes, limit) ** 2)))
            usual = max(usual, PEAK_SHARE * np.sort(sizes)[-HABIT_COUNT * k :][0])
        sums = np.cumsum(np.append(0.0, np.clip(level, -limit, limit)))
    return float(usual)


def _alarm(detector: Pipeline, departure: Departure, channel: int, onset: int) -> Alarm:
    history, name = detector.history, detector.channels[channel] if detector.channels else None
    before, after = (
        Regime(
            level=float(values.mean()),
            spread=float(values.std(ddof=1)) if len(values) > 1 else 0.0,
            slope=0.0,
            autocorrelation=0.0,
            order=detector.engine.order,
            latent_dimension=detector.engine.latent_dimension,
        )
        for values in (departure.before, departure.after)
    )
    last, onset_time = history.end - 1, to_datetime(history.time_at(onset))
    return Alarm(
        id=str(last),
        revision=0,
        onset_index=onset,
        onset_time=onset_time,
        detected_index=last,
        detected_time=to_datetime(history.newest_time),
        revised_index=last,
        kind="spike" if departure.points < CONFIRMING_POINTS else "level",
        direction="up" if after.level > before.level else "down",
        size=departure.size,
        severity=severity_of(departure.size),
        evidence_bits=bits_saved(departure.size, departure.points),
        before=before,
        after=after,
        channels=[] if name is None else [ChannelShare(name=name, share=1.0)],
        summary=summarise("level", before, after, onset, onset_time, name),
    )
