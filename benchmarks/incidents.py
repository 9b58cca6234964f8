"""Measure incidents: as pages, in a large job, and by their first suspect."""

import copy
import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import henka
from benchmarks import datasets
from benchmarks.paging_score import Tally
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from benchmarks.scenarios import Values
from henka.incidents.grouper import Grouper
from henka.incidents.groups import GROUP_BY, populations_of
from henka.incidents.members import Member
from henka.incidents.replay import members_of, replay
from henka.offline.results import of_stream
from henka.offline.runs import run_series
from henka.schema.observations import make_rows
from henka.schema.settings import parse_settings
from henka.series.targets import DEFAULT_SETTINGS
from henka.tables.table import Series

WEEK_ROWS = 10_080
TIMES = 1.7e9 + 60 * np.arange(3 * WEEK_ROWS)
STREAMS, TRIALS, DROPPED, DROP, WITHIN_ROWS = 1000, 40, 20, 0.3, 5
# Each folder of faults: what parts its columns' names, and how many rows after a fault count.
FAULTS = {"sockshop": ("_", 30), "nezha": ("|", 4)}
TRACELESS_FAULTS = ("return", "exception")


def evaluate(root: Path | None, seed: int) -> None:
    def found(name: str) -> Path | None:
        return next(root.resolve().rglob(name), None) if root else None

    rows = []
    if folder := found("asd"):
        rows += _servers(datasets.load(folder))
    if folder := found("wsd"):
        rows += _large_job([each.values[:, 0] for each in datasets.load(folder)], seed)
    rows += [_first_suspects(folder) for name in FAULTS if (folder := found(name))]
    print_table("Incidents", ["Measure", "Henka"], rows)


def _servers(servers: list[datasets.Series]) -> list[list[str]]:
    """Score each server's metrics as streams that do not page alone."""
    tally = Tally()
    for server, pages in zip(servers, in_parallel(_pages, servers), strict=True):
        tally.add(server.labels, pages, server.times, server.labelled_from)
    figures = f"{tally.f1:.2f}; {tally.unlabelled_per_week:.2f}"
    return [["asd: F1; unlabelled incidents a server-week", figures]]


def _pages(server: datasets.Series) -> list[tuple[int, int]]:
    fleet = henka.detect_each(server.values, server.times, pages_alone=False)
    times = [[e.onset_time.timestamp(), e.opened_time.timestamp()] for e in fleet.incidents]
    return [tuple(pair) for pair in server.times.searchsorted(times).tolist()]


def _large_job(sources: list[Values], seed: int) -> list[list[str]]:
    """Run a job for three weeks. In the last, count its incidents, and try drops on a copy."""
    random = np.random.default_rng(seed)
    streams = []
    for i in range(STREAMS):
        source = sources[i % len(sources)]
        start = random.integers(len(source) - len(TIMES))
        streams.append((i, source[start : start + len(TIMES)]))
    events = _in_order(in_parallel(_events, streams))
    grouper, read, opened, hits = Grouper(GROUP_BY), 0, [], 0
    grouper.populations = populations_of(map(_labels, range(STREAMS)), GROUP_BY)
    heard = np.array([each.heard for each in events])
    for row in np.sort(random.integers(2 * WEEK_ROWS, len(TIMES) - WITHIN_ROWS, TRIALS)):
        start, read = read, heard.searchsorted(TIMES[row])
        opened += [e for e in replay(grouper, events[start:read], TIMES[row] - 1) if not e.revision]
        chosen = [streams[i] for i in random.choice(STREAMS, DROPPED, replace=False)]
        soon = events[read : heard.searchsorted(TIMES[row + WITHIN_ROWS])]
        hits += _notices_drop(copy.deepcopy(grouper), copy.deepcopy(soon), chosen, row)
    opened += [e for e in replay(grouper, events[read:], TIMES[-1]) if not e.revision]
    count = sum(each.opened_time.timestamp() >= TIMES[2 * WEEK_ROWS] for each in opened)
    return [
        [f"A job of {STREAMS:,} streams: incidents in its third week", str(count)],
        [f"A drop in {DROPPED} of them opens one within {WITHIN_ROWS} rows", f"{hits} of {TRIALS}"],
    ]


def _notices_drop(
    grouper: Grouper, others: list[Member], chosen: list[tuple[int, Values]], row: int
) -> bool:
    names, stop = {f"s{i}" for i, _ in chosen}, row + WITHIN_ROWS
    factors = np.where(np.arange(stop) < row, 1, 1 - DROP)
    runs = (_events((i, values[:stop] * factors)) for i, values in chosen)
    dropped = [[each for each in run if each.heard >= TIMES[row]] for run in runs]
    events = _in_order([*dropped, [each for each in others if each.stream not in names]])
    return any(
        not incident.revision and sum(each.stream in names for each in incident.alarms) >= 2
        for incident in replay(grouper, events, TIMES[stop] - 1)
    )


def _events(stream: tuple[int, Values]) -> list[Member]:
    i, values = stream
    settings = DEFAULT_SETTINGS | {"pages_alone": False}
    return stream_events(f"s{i}", values, TIMES[: len(values)], _labels(i), settings)


def stream_events(
    name: str, values: Values, times: Values, labels: dict[str, str], settings: dict[str, Any]
) -> list[Member]:
    """Give the alarms and revisions of one live stream, as a server's grouper would get them."""
    series, parsed = (
        Series(name, [name], make_rows(values, times), labels),
        parse_settings(settings),
    )
    events = [of_stream(e, series) for e in run_series(series, parsed, with_last_rows=False).events]
    return members_of(events, series.rows, parsed.pages_alone)


def _labels(i: int) -> dict[str, str]:
    return {"job": "web", "instance": f"host{i}"}


def _in_order(runs: Iterable[list[Member]]) -> list[Member]:
    return sorted((each for run in runs for each in run), key=lambda each: each.heard)


def _first_suspects(folder: Path) -> list[str]:
    """Judge each fault by the incident that has most alarms just after it."""
    faults = json.loads((folder / "faults.json").read_text())
    faults = [{"series": name} | each for name, each in faults.items()]
    faults = [each for each in faults if each["fault"] not in TRACELESS_FAULTS]
    names, (_, rows) = sorted({each["series"] for each in faults}), FAULTS[folder.name]
    incidents = dict(zip(names, in_parallel(partial(_incidents, folder), names), strict=True))
    right = 0
    for fault in faults:

        def alarms_after(incident: henka.Incident, start: int = fault["index"]) -> int:
            return sum(0 <= each.onset_index - start <= rows for each in incident.alarms)

        best = max(incidents[fault["series"]], key=alarms_after)
        right += bool(alarms_after(best)) and best.suspects[0].value == fault["cause"]
    return [f"{folder.name}: first suspect right", f"{right} of {len(faults)}"]


def _incidents(folder: Path, name: str) -> list[henka.Incident]:
    """Find a recording's incidents. One without times has a row each second."""
    table, (separator, _) = pd.read_csv(folder / f"{name}.csv"), FAULTS[folder.name]
    times = table.pop("timestamp") if "timestamp" in table else 1.7e9 + np.arange(len(table))
    labels = {
        column: dict(zip(("service", "metric"), column.split(separator, 1), strict=True))
        for column in table
    }
    return henka.detect_each(table, times, labels).incidents
