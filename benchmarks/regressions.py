"""Planted regressions in a benchmark's history: Henka beside Apache Otava.

Otava pins its own NumPy, so it runs in an environment of its own:

    python -m venv otava && otava/bin/pip install apache-otava==0.8.0
    python -m benchmarks.regressions --otava otava/bin
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import henka
from benchmarks.report import print_table

NEAR_COMMITS = 2
PLANTED = 10
TIMED_ROUNDS = 5
Change = tuple[str, int, bool]  # a metric, the first commit of a change, and whether it is a rise

# Reads sets of series as lines of JSON. Writes the seconds that each took, and its changes.
_OTAVA_PROGRAM = """
import json, sys, time
from otava.analysis import compute_change_points
for line in sys.stdin:
    columns, began = json.loads(line), time.perf_counter()
    found = {name: compute_change_points(values)[0] for name, values in columns.items()}
    seconds = time.perf_counter() - began
    changes = [
        (name, int(each.index), bool(each.stats.mean_2 > each.stats.mean_1))
        for name, points in found.items() for each in points
    ]
    print(json.dumps([seconds, changes]), flush=True)
"""


@dataclass(frozen=True)
class Scenario:
    commits: int = 200
    metrics: int = 200
    sizes: tuple[float, float] = (0.08, 1.0)  # of the smallest regression and the largest
    outlier_share: float = 0.0  # of runs that are slower by 3 to 10 standard deviations
    within: int | None = None  # if given, every regression lies in so many last commits

    def make(self, seed: int) -> tuple[pd.DataFrame, dict[str, int]]:
        """Return results with 1 to 4% noise by commit, and each regression's first commit.

        One regression is in the last commit, and one in the three before it.
        """
        random, shape = np.random.default_rng(seed), (self.commits, self.metrics)
        outliers = (random.random(shape) < self.outlier_share) * random.uniform(3, 10, shape)
        noise = random.uniform(0.01, 0.04, self.metrics) * (random.normal(size=shape) + outliers)
        values = 10 ** random.uniform(0, 3, self.metrics) * (1 + noise)
        earliest = self.commits - self.within if self.within else 15
        onsets = [*random.integers(earliest, self.commits - 4, PLANTED - 2)]
        onsets += [self.commits - random.integers(2, 5), self.commits - 1]
        chosen = random.choice(self.metrics, PLANTED, replace=False)
        sizes = random.permutation(np.geomspace(*self.sizes, PLANTED))
        for metric, onset, size in zip(chosen, onsets, sizes, strict=True):
            values[onset:, metric] *= 1 + size
        names = [f"bench_{i}" for i in range(self.metrics)]
        commits = [hashlib.sha1(b"%d" % i).hexdigest()[:7] for i in range(self.commits)]
        frame = pd.DataFrame(values.round(4), pd.Index(commits, name="commit"), names)
        return frame, {names[i]: int(onset) for i, onset in zip(chosen, onsets, strict=True)}


SCENARIOS = {
    "200 commits": Scenario(),
    "1% of runs are outliers": Scenario(outlier_share=0.01),
    "40 commits": Scenario(commits=40),
    "All of 4 to 12%": Scenario(sizes=(0.04, 0.12)),
    "4 to 12%, in the last 20": Scenario(sizes=(0.04, 0.12), within=20),
}


def henka_changes(frame: pd.DataFrame, **settings: str) -> list[Change]:
    return [
        (each.stream, each.onset_index, each.direction == "up" and each.kind in ("level", "spike"))
        for each in henka.detect_each(frame, **settings).alarms
    ]


def score(changes: list[Change], planted: dict[str, int]) -> tuple[int, int, int]:
    """Count the regressions found at their commit, those found near it, and the other changes."""
    errors = {}
    for metric, index, is_rise in changes:
        if is_rise and metric in planted:
            errors[metric] = min(abs(index - planted[metric]), errors.get(metric, sys.maxsize))
    near = sum(each <= NEAR_COMMITS for each in errors.values())
    return sum(each == 0 for each in errors.values()), near, len(changes) - near


def _otava(folder: Path, frames: list[pd.DataFrame]) -> list[tuple[float, list[Change]]]:
    lines = "\n".join(json.dumps(each.to_dict("list")) for each in frames)
    command = [folder / "python", "-c", _OTAVA_PROGRAM]
    done = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def accuracy(otava: Path | None, seeds: range) -> None:
    rows = []
    for title, scenario in SCENARIOS.items():
        frames, truths = zip(*map(scenario.make, seeds), strict=True)
        found = {"Henka": list(map(henka_changes, frames))}
        unnamed = (each.reset_index(drop=True) for each in frames)
        found["Without hindsight"] = [henka_changes(each, spikes="off") for each in unnamed]
        if otava:
            found["Otava"] = [changes for _, changes in _otava(otava, frames)]
        for tool, changes in found.items():
            scores = np.array(list(map(score, changes, truths)))
            met = np.mean((scores[:, 0] == PLANTED) & (scores[:, 2] <= 2))
            rows.append(
                [title, tool, *(f"{each:.2f}" for each in scores.mean(axis=0)), f"{met:.0%}"]
            )
    header = "Set", "Tool", "At the commit", "Within 2", "Other alarms", "All 10, and ≤ 2 others"
    print_table(f"Ten regressions among 200 metrics: means of {len(seeds)} sets", header, rows)


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _commands(frame: pd.DataFrame, otava: Path, folder: Path) -> list[list[object]]:
    """Write the results as each tool reads them, and return both commands."""
    frame.to_csv(folder / "henka.csv")
    times = pd.date_range("2026-01-01", periods=len(frame), freq="h", tz="UTC")
    frame.assign(time=times).to_csv(folder / "otava.csv")
    test = {"type": "csv", "file": str(folder / "otava.csv"), "metrics": list(frame)}
    (config := folder / "otava.yaml").write_text(json.dumps({"tests": {"all": test}}))
    return [
        [Path(sys.executable).with_name("henka"), "detect", folder / "henka.csv", "--each"],
        [otava / "otava", "analyze", "--config-file", config, "--since", "2025-01-01", "all"],
    ]


def speed(otava: Path) -> None:
    rows = []
    for scenario in Scenario(), Scenario(commits=1000), Scenario(metrics=2000):
        frame, rounds = scenario.make(0)[0], []
        henka.detect_each(frame)
        with tempfile.TemporaryDirectory() as folder:
            commands = _commands(frame, otava, Path(folder))
            for _ in range(TIMED_ROUNDS):
                calls = [_seconds(partial(henka.detect_each, frame)), _otava(otava, [frame])[0][0]]
                run = partial(subprocess.run, check=True, capture_output=True)
                rounds.append(calls + [_seconds(partial(run, each)) for each in commands])
        medians, size = np.median(rounds, axis=0), f"{scenario.metrics:,} by {scenario.commits:,}"
        for way, (own, other) in ("Library", medians[:2]), ("Command", medians[2:]):
            rows.append([size, way, f"{own:.2f}", f"{other:.2f}", f"{other / own:.1f}"])
    header = "Metrics by commits", "Through", "Henka, s", "Otava, s", "Times as fast"
    print_table(f"Wall time: medians of {TIMED_ROUNDS} interleaved rounds", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.regressions", description=__doc__)
    parser.add_argument("--otava", type=Path, help="the folder with Otava's python and otava")
    parser.add_argument("--only", choices=("accuracy", "speed"))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=40)
    given = parser.parse_args()
    if given.only != "speed":
        accuracy(given.otava, range(given.first_seed, given.first_seed + given.seeds))
    if given.otava and given.only != "accuracy":
        speed(given.otava)


if __name__ == "__main__":
    main()
