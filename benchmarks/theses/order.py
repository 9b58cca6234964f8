"""Sakurai's experiments: order recovery, code lengths beside their bounds, and costs."""

import math
import time
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import henka
from benchmarks.report import table
from benchmarks.scenarios import ORDER_REGIMES, Values, autoregression
from henka.detection.budget import Budget
from henka.schema.settings import DEFAULT_EVERY
from henka_kernels import exact
from henka_kernels.order.tracker import Tracker

ORDERS, REGIME = 5, 200
ALPHA = 1 / (4 * REGIME)
EXACT = {
    "Switching": lambda x: exact.switching_dms(exact.whole_past_code_lengths(x, ORDERS)),
    "Switching, Algorithm 1": lambda x: exact.switching_dms(_shared(x)),
    "Resetting, frequency": lambda x: exact.resetting_dms_by_frequency(_restarted(x)),
    "Resetting, Shamir-Merhav": lambda x: exact.resetting_dms(_restarted(x)),
    "Resetting, Willems": lambda x: exact.resetting_dms(_restarted(x), exact.willems),
}
LIVE = {"Live": "any", "Live, adjacent orders": "adjacent"}
# Every change of "stepwise" moves the order by one, as the thesis assumes.
REGIMES = {"stepwise": [[0.8], [1.1, -0.6], [0.3, -0.4, 0.5], [-0.2, 0.6]], **ORDER_REGIMES}


def _restarted(x: Values):
    return exact.restarted_code_lengths(x, ORDERS)


def _shared(x: Values) -> Values:
    return exact.fixed_share_code_lengths(_restarted(x), ALPHA)


def _series(name: str, seed: int, regime: int = REGIME) -> tuple[Values, np.ndarray]:
    values = autoregression(seed, *((regime, coefficients) for coefficients in REGIMES[name]))
    return values, np.repeat([len(each) for each in REGIMES[name]], regime)


def _live(x: Values, transitions: str) -> tuple[np.ndarray, float]:
    """The order as reported at each point. It does not code its first three values."""
    detector = henka.Detector(max_order=ORDERS - 1, order_transitions=transitions, period="off")
    path = []
    for value in x:
        detector.update(value)
        path.append(detector.order)
    bits = min(candidate.code_length for candidate in detector.model().frontier)
    return np.array(path), bits * math.log(2) + exact.whole_past_code_lengths(x[:3], 1).sum()


def _bounds(x: Values, paths: dict[str, np.ndarray]) -> dict[str, float]:
    """Each bound holds for every path, so this takes the least over the paths that were found."""
    length, restarted = len(x), list(_restarted(x))
    whole, shared = exact.whole_past_code_lengths(x, ORDERS), _shared(x)
    each = []
    for path in paths.values():
        changed = np.diff(path, prepend=path[0]) != 0
        starts, m = np.maximum.accumulate(np.arange(length) * changed), int(changed.sum())
        reset = sum(restarted[t][starts[t], path[t]] for t in range(length))
        switching = exact.switching_overhead(length, ORDERS, m)
        each.append(
            [
                whole[range(length), path].sum() + switching,
                shared[range(length), path].sum() + switching,
                reset + exact.resetting_overhead(length, ORDERS, m),
            ]
        )
    names = "Switching", "Switching, Algorithm 1", "Resetting, Shamir-Merhav"
    return dict(zip(names, np.min(each, axis=0), strict=True))


def _theorem_3(x: Values) -> tuple[float, float]:
    """Algorithm 1 at the highest order alone, and its bound at the true segments."""
    restarted = list(_restarted(x))
    data = sum(restarted[t][t - t % REGIME, -1] for t in range(len(x)))
    return _shared(x)[:, -1].sum(), data + exact.fixed_share_overhead(len(x), 3, ALPHA)


def _run(case: tuple[str, int]) -> dict[str, tuple[np.ndarray | None, float, float]]:
    x, _ = _series(*case)
    found = {name: method(x) for name, method in EXACT.items()}
    bounds = _bounds(x, {name: path for name, (path, _) in found.items()})
    found |= {name: _live(x, transitions) for name, transitions in LIVE.items()}
    results = {name: (*each, bounds.get(name, math.nan)) for name, each in found.items()}
    return results | {"Algorithm 1 alone, order 4": (None, *_theorem_3(x))}


def recovery(seeds: range, pool: Executor, picture: Path) -> str:
    rows, figure = [], Figure(figsize=(11, 8), layout="constrained")
    panels = figure.subplots(len(EXACT) + len(LIVE), len(REGIMES), sharex=True, sharey=True)
    for column, regimes in zip(panels.T, REGIMES, strict=True):
        runs, truth = (
            list(pool.map(_run, [(regimes, seed) for seed in seeds])),
            _series(regimes, 0)[1],
        )
        for name in runs[0]:
            paths, nats, bounds = zip(*(run[name] for run in runs), strict=True)
            right = "" if paths[0] is None else f"{np.mean(np.array(paths) == truth):.2f}"
            bits, bound = (f"{np.mean(each) / math.log(2):,.1f}" for each in (nats, bounds))
            rows.append([regimes, name, right, bits, bound.replace("nan", "")])
        for axes, name in zip(column, runs[0], strict=False):
            for run in runs:
                axes.plot(run[name][0], color="#23558c", alpha=2 / (len(runs) + 2), linewidth=2)
            axes.plot(truth, color="#c8372d", linewidth=1, linestyle="--")
            axes.set_title(f"{regimes}: {name}", fontsize=9, loc="left")
    figure.supxlabel("index"), figure.supylabel("order: each seed in blue, the truth in red")
    figure.savefig(picture, dpi=80)
    return table(["Regimes", "Method", "Order right", "Bits", "Bound"], rows)


def times() -> str:
    lengths, rows = (200, 400, 800, 1600), []
    methods = EXACT | {"Live": lambda x: henka.detect(x, max_order=ORDERS - 1)}
    for name, method in methods.items():
        seconds = []
        for length in lengths:
            x, began = _series("stepwise", 0, length // 4)[0], time.perf_counter()
            method(x)
            seconds.append(time.perf_counter() - began)
        rows.append(
            [name, *(f"{each:.3f}" for each in seconds), f"{seconds[-1] / seconds[-2]:.1f}"]
        )
    return table(["Method", *(f"T = {length:,}" for length in lengths), "Last doubling"], rows)


def frontier(seeds: range) -> str:
    """With a slot for every point, nothing is ever evicted."""
    sizes, rows = (8, 16, 32, 64, 1024), []
    for regimes in REGIMES:
        bits = np.array(
            [[_bits(_series(regimes, seed, 250)[0], size) for size in sizes] for seed in seeds]
        )
        rows.append(
            [regimes, *(f"{cost:z.1f}" for cost in (bits[:, :-1] - bits[:, -1:]).mean(axis=0))]
        )
    return table(["Regimes", *(f"{size} slots" for size in sizes[:-1])], rows)


def _bits(x: Values, slots: int) -> float:
    tracker = Tracker.new(8, slots)
    tracker.replay(x, Budget(DEFAULT_EVERY).tracker)
    return min(candidate.code_length for candidate in tracker.candidates())
