"""Accuracy on the generated scenarios."""

from collections.abc import Callable
from functools import partial

import numpy as np

import henka
from benchmarks import scenarios
from benchmarks.detectors import DETECTORS, PEERS, Found
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from benchmarks.scenarios import CHANGE, CHANGE_AT, HIT_WINDOW, QUIET, QUIET_LENGTH
from benchmarks.traffic import A_MONDAY
from henka.schema.alarms import NOTABLE, is_at_least

SETTLED = 1000
SPIKES_SETTLED = 2000
SPIKE_EVERYS = (50_000, 1_000_000, 100_000_000)
LONG_EVERYS = (10_000, 50_000, 100_000, 1_000_000)
EARLY_STEP, EARLY_AT = "mean_2sd_at_30", 30
LONG_RUN = 4_000_000
WINDOW = range(CHANGE_AT, CHANGE_AT + HIT_WINDOW)


def false_alarms(seeds: range) -> None:
    _print_rates(
        f"False alarms per 10,000 points, {len(seeds)} seeds",
        ["Henka", "Henka after 1,000", *PEERS],
        in_parallel(partial(_untimed_rates, seeds), QUIET),
    )
    timed = partial(timed_rates, seeds)
    by_every = {n: in_parallel(partial(timed, every=n), QUIET) for n in SPIKE_EVERYS}
    default = henka.Settings().false_alarm_every
    spikes = f"Notable spikes after {SPIKES_SETTLED:,}"
    _print_rates(
        f"False alarms per 10,000 points a minute apart, {len(seeds)} seeds",
        ["Changes", spikes],
        by_every.get(default) or in_parallel(timed, QUIET),
    )
    print_table(
        "Mean per 10,000 points a minute apart, by `false_alarm_every`",
        ["Measure", *(f"{n:,}" for n in by_every)],
        [[spikes, *(f"{np.mean(rates, axis=0)[1]:.3f}" for rates in by_every.values())]],
    )


def timed_rates(seeds: range, name: str, every: int | None = None) -> list[float]:
    """Return the rates of changes and of notable spikes, on a quiet scenario with timestamps."""
    times = A_MONDAY + 60.0 * np.arange(QUIET_LENGTH)
    settings = {"false_alarm_every": every} if every else {}
    alarms = [a for s in seeds for a in henka.detect(QUIET[name](s)[0], times, **settings).alarms]
    changed = [a.detected_index for a in alarms if a.kind != "spike"]
    spikes = [
        a.detected_index for a in alarms if a.kind == "spike" and is_at_least(a.severity, NOTABLE)
    ]
    return [rate(changed, seeds), rate(spikes, seeds, SPIKES_SETTLED)]


def quiet_alarms(detect: Callable[[scenarios.Values], Found], name: str, seeds: range) -> list[int]:
    """Pool the indices at which a detector alarms on a quiet scenario."""
    return [index for seed in seeds for index, _ in detect(QUIET[name](seed)[0])]


def rate(indices: list[int], seeds: range, first: int = 0) -> float:
    """Turn the alarms of quiet streams into a rate per 10,000 points, from index `first` on."""
    return sum(index >= first for index in indices) / len(seeds) / (QUIET_LENGTH - first) * 10_000


def _untimed_rates(seeds: range, name: str) -> list[float]:
    ours, *peers = (quiet_alarms(detect, name, seeds) for detect in DETECTORS.values())
    return [rate(ours, seeds), rate(ours, seeds, SETTLED), *(rate(each, seeds) for each in peers)]


def _print_rates(title: str, columns: list[str], rates: list[list[float]]) -> None:
    rows = [*zip(QUIET, rates, strict=True), ("**mean**", np.mean(rates, axis=0))]
    cells = [[name, *(f"{each:.2f}" for each in row)] for name, row in rows]
    print_table(title, ["Scenario", *columns], cells)


def long_runs(seed: int) -> None:
    random = np.random.default_rng(seed)
    streams = {
        "white noise": random.standard_normal(LONG_RUN),
        "AR(1)": scenarios.autoregression(seed, (LONG_RUN, [0.9])),
        "Student-t(3)": random.standard_t(3, LONG_RUN),
        "Poisson": random.poisson(3.0, LONG_RUN),
        "lognormal": random.lognormal(0.0, 0.5, LONG_RUN),
    }
    counts = in_parallel(_long_counts, streams.values())
    rows = [[name, *row] for name, row in zip(streams, counts, strict=True)]
    print_table(
        "False alarms in four million points, by `false_alarm_every`",
        ["Stream", *(f"{n:,}" for n in LONG_EVERYS)],
        [*rows, ["**allowed**", *(LONG_RUN // n for n in LONG_EVERYS)]],
    )


def _long_counts(values: scenarios.Values) -> list[int]:
    return [len(henka.detect(values, false_alarm_every=n).alarms) for n in LONG_EVERYS]


def changes(seeds: range) -> None:
    print_table(
        f"Changes: hits within {HIT_WINDOW} points and median delay, {len(seeds)} seeds",
        ["Scenario", *DETECTORS, "Ideal delay", "Kind right", "Once revised", "Onset error"],
        in_parallel(partial(_change_row, seeds), [*CHANGE, EARLY_STEP]),
    )


def delays(detect: Callable[[scenarios.Values], Found], name: str, seeds: range) -> list[int]:
    """Return the delay of each hit on a scenario with a change. A miss adds nothing."""
    found = []
    for seed in seeds:
        if name == EARLY_STEP:
            at = EARLY_AT
            values = np.random.default_rng(seed).normal(2.0 * (np.arange(at + HIT_WINDOW) >= at))
        else:
            at, values = CHANGE_AT, CHANGE[name](seed)[0][: WINDOW.stop]
        found += [index - at for index, _ in detect(values) if index >= at][:1]
    return found


def _change_row(seeds: range, name: str) -> list[object]:
    hits = (delays(detect, name, seeds) for detect in DETECTORS.values())
    cells = [
        f"{len(each) / len(seeds):.1%}, {np.median(each):g}" if each else "0%" for each in hits
    ]
    if name == EARLY_STEP:
        return [name, *cells, "", "", "", ""]
    accounts = _accounts([CHANGE[name](seed)[0] for seed in seeds], scenarios.KIND[name])
    return [name, *cells, scenarios.IDEAL_DELAY.get(name, ""), *accounts]


def _accounts(streams: list[scenarios.Values], kind: str) -> list[str]:
    """How often Henka names the kind, at first and at last, and its last onset's median error."""
    firsts, lasts = [], []
    for values in streams:
        events = [e for e in henka.Detector().update(values) if e.detected_index in WINDOW]
        if versions := [event for event in events if event.id == events[0].id]:
            firsts.append(versions[0])
            lasts.append(versions[-1])
    if len(firsts) < len(streams) / 10:
        return ["", "", ""]
    shares = (np.mean([alarm.kind == kind for alarm in alarms]) for alarms in (firsts, lasts))
    error = np.median([abs(alarm.onset_index - CHANGE_AT) for alarm in lasts])
    return [*(f"{share:.0%}" for share in shares), f"{error:g}"]


def order_recovery(seeds: range) -> None:
    rows = []
    for name in scenarios.ORDER_REGIMES:
        right = np.array(in_parallel(partial(_orders_right, name), seeds))
        late = np.arange(right.shape[1]) % scenarios.REGIME_LENGTH >= scenarios.REGIME_LENGTH / 2
        pairs = zip(right.mean(axis=(0, 1)), right[:, late].mean(axis=(0, 1)), strict=True)
        rows.append([name, *(f"{overall:.2f} / {settled:.2f}" for overall, settled in pairs)])
    print_table(
        f"Order right: overall / in each regime's second half, {len(seeds)} seeds",
        ["Regimes", "Reported order", "Switching DMS", "Resetting DMS"],
        rows,
    )


def _orders_right(name: str, seed: int) -> np.ndarray:
    values, truth = scenarios.changing_order(name, seed)
    detector, orders = henka.Detector(), []
    for value in values:
        detector.update(value)
        model = detector.model()
        resetting = min(model.frontier, key=lambda candidate: candidate.code_length).order
        orders.append([model.order, model.switching_order, resetting])
    return np.array(orders) == truth[:, None]
