"""Decides which alarms fail a job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from henka.offline.steps import MIN_POINTS
from henka.schema.alarms import Alarm, Severity, by_severity, is_at_least
from henka.schema.durations import counted
from henka.tables.table import Series

FAILED_STATUS = 3


@dataclass(frozen=True)
class Verdict:
    failures: list[Alarm]
    sentence: str


def judge(
    alarms: Sequence[Alarm], series: Sequence[Series], least: Severity, last: int | None
) -> Verdict:
    """Find the alarms that are at least so severe, and began in the `last` rows, if given."""
    ages, counts = _ages_of_names(series), {each.name: len(each.rows) for each in series}

    def is_recent(alarm: Alarm) -> bool:
        count = len(series[0].rows) if alarm.stream is None else counts[alarm.stream]
        age = (
            count - 1 - alarm.onset_index if alarm.onset_label is None else ages[alarm.onset_label]
        )
        return last is None or age < last

    failures = [each for each in alarms if is_at_least(each.severity, least) and is_recent(each)]
    found = f"Failed: {counted(len(failures), 'alarm')}" if failures else "Passed: no alarm"
    span = f" began in the last {counted(last, 'row')}" if last else ""
    short = sum(_values_in(each) < MIN_POINTS for each in series)
    caveat = f" {short:,} series had under {MIN_POINTS} rows, too few to judge." * bool(short)
    return Verdict(by_severity(failures), f"{found} of severity {least} or more{span}.{caveat}")


def _values_in(series: Series) -> int:
    """Count the values of a series' emptiest channel."""
    return int(np.min(np.count_nonzero(~np.isnan(series.rows["value"]), axis=0)))


def _ages_of_names(series: Sequence[Series]) -> Mapping[str, int]:
    """Count the names that follow each in any series, so that a retired benchmark ages too."""
    ages: dict[str, int] = {}
    for names in {id(each.row_names): each.row_names or () for each in series}.values():
        for age, name in enumerate(dict.fromkeys(reversed(names))):
            ages[name] = max(ages.get(name, 0), age)
    return ages
