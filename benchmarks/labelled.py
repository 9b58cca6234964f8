"""Measure accuracy on the folders of labelled series that `datasets` describes.

A folder with changes is scored by F1 and covering, and one with windows as `paging` does. One with
both, as NAB has, marks anomalies, and its alarms are counted. Henka reads all columns as one
stream. A peer reads each alone, and its onsets within the margin count as one.
"""

from pathlib import Path

import numpy as np

import henka
from benchmarks import datasets, paging
from benchmarks.datasets import HALVES, Series
from benchmarks.detectors import DETECTORS, PEERS, Found, in_each_column, thinned
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from benchmarks.scoring import covering, f1

MARGINS = {"skab": lambda _: 30, "tssb": lambda length: length // 100}  # others: 5 points
THREE_DAYS = 864  # rows of NAB's artificial series, in which alarms are not counted
FAULT_FREE = "anomaly_free"  # SKAB reports this run as a count of alarms, apart from the mean


def evaluate(folders: list[Path]) -> None:
    for folder in folders:
        series = datasets.load(folder)
        if not datasets.has_windows(folder):
            _change_points(folder.name, series)
        elif datasets.has_changes(folder):
            title = f"{folder.name}: windows caught, alarms outside them"
            print_table(title, ["Series", "Windows", *DETECTORS], in_parallel(_anomalies, series))
        else:
            paging.evaluate(folder.name, series)


def scored(series: list[Series]) -> list[Series]:
    """Keep the series that count towards a folder's mean."""
    return [each for each in series if each.name != FAULT_FREE]


def henka_f1(series: Series) -> float:
    return f1(series.labels, _henka_onsets(series), _margin(series))


def _change_points(name: str, series: list[Series]) -> None:
    scores = np.array(in_parallel(_scores, scored(series)))  # (series, detector, measure)
    columns = {"Henka": scores[:, 0]}
    columns |= {half: scores[part, 0] for half, part in HALVES.items() if len(scores[part])}
    columns |= {other: scores[:, i] for i, other in enumerate([*PEERS, "No alarm"], start=1)}
    print_table(
        f"{name}: mean over {len(scores)} series, spikes left aside",
        ["Measure", *columns],
        [
            [measure, *(f"{column[:, i].mean():.3f}" for column in columns.values())]
            for i, measure in enumerate(("F1", "covering"))
        ],
    )
    unchanged = [
        [each.name, len(_henka_onsets(each)), *map(len, _peer_alarms(each))]
        for each in series
        if each.name == FAULT_FREE
    ]
    if unchanged:
        print_table(f"{name}: changes found without a fault", ["Series", *DETECTORS], unchanged)


def _scores(series: Series) -> list[tuple[float, float]]:
    """Return F1 and covering for Henka, for each peer, and for raising no alarm."""
    margin, (length, width) = _margin(series), series.values.shape
    peers = [[onset for _, onset in found] for found in _peer_alarms(series)]
    if width > 1:
        peers = [thinned(onsets, margin) for onsets in peers]
    return [
        (f1(series.labels, onsets, margin), covering(series.labels, onsets, length))
        for onsets in (_henka_onsets(series), *peers, [])
    ]


def _anomalies(series: Series) -> list[object]:
    spans, cells = [range(*window) for window in series.labels], []
    learnt = THREE_DAYS if series.name.startswith("art_") else 0
    ours = [alarm.detected_index for alarm in henka.detect(series.values, series.times).alarms]
    for raised in (ours, *([index for index, _ in found] for found in _peer_alarms(series))):
        alarms = [index for index in raised if index >= learnt]
        caught = sum(any(index in span for index in alarms) for span in spans)
        outside = sum(not any(index in span for span in spans) for index in alarms)
        cells.append(f"{caught}, {outside}")
    return [series.name, len(spans), *cells]


def _margin(series: Series) -> int:
    return MARGINS.get(series.folder, lambda _: 5)(len(series.values))


def _henka_onsets(series: Series) -> list[int]:
    alarms = henka.detect(series.values, series.times).alarms
    return [alarm.onset_index for alarm in alarms if alarm.kind != "spike"]


def _peer_alarms(series: Series) -> list[Found]:
    return [in_each_column(peer, series.values) for peer in PEERS.values()]
