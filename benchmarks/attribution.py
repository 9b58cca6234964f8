"""How well an alarm of a stream with several channels names the channels that changed."""

import json
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import henka
from benchmarks import datasets
from benchmarks.incidents import FAULTS
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table

ONSET, ROWS = 1000, 1200
TIMES = 1.7e9 + 60 * np.arange(ROWS)
WIDTHS = (3, 8, 20)
# The larger step and the smaller, in standard deviations, and how many rows later the larger comes.
STEPS = ((30, 5, 0), (8, 5, 0), (5, 3, 0), (30, 5, 2), (30, 5, 8), (30, 0, 0))


def evaluate(root: Path | None, seeds: range) -> None:
    print_table(
        f"Two of several channels step, {len(seeds)} seeds of each width, alone and correlated",
        ["Steps, and rows between", "Larger leads", "Larger named", "Smaller named", "Others"],
        in_parallel(partial(_steps_row, seeds), STEPS),
    )
    found = {name: next(root.rglob(name), None) for name in ("asd", "sockshop")} if root else {}
    rows = _servers(found["asd"]) if found.get("asd") else []
    rows += _faults(found["sockshop"]) if found.get("sockshop") else []
    print_table("Channels named on real series", ["Measure", "Henka"], rows)


def _steps_row(seeds: range, steps: tuple[int, int, int]) -> list[str]:
    cases = product(WIDTHS, (False, True), seeds)
    *shares, others = np.mean([_named(steps, *case) for case in cases], axis=0)
    return ["{}, {}; {}".format(*steps), *(f"{each:.2f}" for each in (*shares, others))]


def _named(steps: tuple[int, int, int], width: int, is_correlated: bool, seed: int) -> list[int]:
    """Score the names in all the alarms after the onset, as last revised."""
    random, (larger, smaller, lag) = np.random.default_rng([seed, width]), steps
    values = random.normal(size=(ROWS, width))
    values += is_correlated * random.normal(size=(ROWS, 1)) * random.uniform(1, 2, width)
    values /= values.std(axis=0)
    first, second = random.choice(width, 2, replace=False)
    values[ONSET + lag :, first] -= larger
    values[ONSET:, second] += smaller * random.choice([-1, 1])
    alarms = [a for a in henka.detect(values, TIMES).alarms if a.detected_index >= ONSET]
    leads = {int(alarm.channels[0].name) for alarm in alarms}
    named = {int(channel.name) for alarm in alarms for channel in alarm.channels}
    return [first in leads, first in named, second in named, len(named - {first, second})]


def _servers(folder: Path) -> list[list[str]]:
    """Compare the first notable alarm in each labelled incident with the metrics it affected."""
    affected, servers = json.loads((folder / "metrics.json").read_text()), datasets.load(folder)
    leads, right, named, labelled = [], 0, 0, 0
    for server, alarms in zip(servers, in_parallel(_notable, servers), strict=True):
        for incident in affected[server.name]:
            first, last = incident["window"]
            for alarm in [a for a in alarms if first <= a.detected_index <= last][:1]:
                names = [f"m{int(channel.name) + 1:02}" for channel in alarm.channels]
                leads.append(names[0] in incident["metrics"])
                right += len({*names} & {*incident["metrics"]})
                named, labelled = named + len(names), labelled + len(incident["metrics"])
    return [
        ["asd: the leading channel was affected", f"{sum(leads)} of {len(leads)}"],
        ["asd: named channels that were affected", f"{right} of {named}"],
        ["asd: affected channels that were named", f"{right} of {labelled}"],
    ]


def _notable(server: datasets.Series) -> list[henka.Alarm]:
    return [a for a in henka.detect(server.values, server.times).alarms if a.severity != "info"]


def _faults(folder: Path) -> list[list[str]]:
    """Look for the faulty service in the first alarm after each fault."""
    (separator, within), leads, named = FAULTS[folder.name], 0, 0
    faults = json.loads((folder / "faults.json").read_text())
    for name, fault in faults.items():
        alarms = henka.detect(pd.read_csv(folder / f"{name}.csv")).alarms
        for alarm in [a for a in alarms if 0 <= a.detected_index - fault["index"] <= within][:1]:
            services = [channel.name.partition(separator)[0] for channel in alarm.channels]
            leads += services[0] == fault["cause"]
            named += fault["cause"] in services
    figures = f"{leads}; {named} of {len(faults)}"
    return [[f"{folder.name}: the faulty service leads; is named", figures]]
