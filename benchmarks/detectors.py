"""Each detector as a function from values to (detected index, onset index) pairs.

The peers assume a known scale, so they read each value over the standard deviation of those since
their last alarm, from the 20th on, and restart at each alarm. river's run on their defaults.
FOCuS alarms at a log-likelihood ratio of ln 50,000, to match Henka's default.
"""

import math
from collections.abc import Callable
from functools import partial

from changepoint_online import Focus, Gaussian
from river.drift import ADWIN, PageHinkley
from river.stats import Var

import henka
from benchmarks.scenarios import Values

Found = list[tuple[int, int]]
Step = Callable[[float], int | None]  # on an alarm, how many points the new regime holds

WARM_UP = 20
FOCUS_THRESHOLD = math.log(henka.Settings().false_alarm_every)


def _henka(values: Values) -> Found:
    return [(alarm.detected_index, alarm.onset_index) for alarm in henka.detect(values).alarms]


def _adwin() -> Step:
    adwin = ADWIN()

    def step(value: float) -> int | None:
        adwin.update(value)
        return int(adwin.width) if adwin.drift_detected else None

    return step


def _page_hinkley() -> Step:
    test = PageHinkley()

    def step(value: float) -> int | None:
        test.update(value)
        return 1 if test.drift_detected else None

    return step


def _focus() -> Step:
    focus = Focus(Gaussian())

    def step(value: float) -> int | None:
        focus.update(value)
        if focus.statistic() < FOCUS_THRESHOLD:
            return None
        found = focus.changepoint()
        return found["stopping_time"] - found["changepoint"]

    return step


def _standardised(start: Callable[[], Step], values: Values) -> Found:
    found, step, spread, centre = [], start(), Var(), 0.0
    for index, value in enumerate(values.tolist()):
        if math.isnan(value):
            continue
        spread.update(value)
        if spread.n <= WARM_UP:
            centre = spread.mean.get()
        elif (age := step((value - centre) / (math.sqrt(spread.get()) or 1.0))) is not None:
            found.append((index, index + 1 - age))
            step, spread = start(), Var()
    return found


DETECTORS: dict[str, Callable[[Values], Found]] = {
    "Henka": _henka,
    "ADWIN": partial(_standardised, _adwin),
    "PageHinkley": partial(_standardised, _page_hinkley),
    "FOCuS": partial(_standardised, _focus),
}
