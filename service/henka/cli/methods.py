"""`henka detect --method`: runs one of the theses' exact algorithms on a whole file."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from henka.cli.errors import CommandError, settings_as_options
from henka.cli.output import print_table, save_figure
from henka.schema.durations import counted
from henka.schema.errors import InvalidInputError
from henka.schema.settings import Settings, parse_settings
from henka.schema.times import format_time, to_datetime
from henka.tables.table import Dataset
from henka_kernels import exact
from henka_kernels.runtime.records import Floats, Integers

# For each method, the most observations that it takes with up to 9 orders, and an exponent p. With
# k > 9 orders, the limit is multiplied by (9 / k)^p.
ROW_LIMITS = {"switching": (5000, 0.5), "switching-shared": (3000, 1.5), "resetting": (3000, 1.5)}
MAX_DNML_ROWS, MAX_DNML_CHANNELS = 3000, 32
HALF_WINDOW_ROWS, STRIDE_ROWS = 100, 20  # of the sliding window for DNML's change statistic


class Segment(BaseModel):
    """A run of observations with the same `value`, which is an order or a latent dimension."""

    start_index: int
    length: int
    value: int


class Outcome(BaseModel):
    """A method's result, as `--json` prints it."""

    method: str
    count: int
    order: int
    latent_dimension: int | None
    code_length_bits: float
    segments: list[Segment]
    sequence: list[int]  # the order or latent dimension at each index
    alarms: tuple[()] = ()


def run(
    source: str,
    dataset: Dataset,
    method: str,
    given: dict[str, Any],
    as_json: bool,
    plot: Path | None,
) -> None:
    """Standardise the series, run the method, and show the result.

    The code length is converted back to the series' own units.
    """
    if dataset.series[1:]:
        raise CommandError(f"--method takes one series, and the file has {len(dataset.series):,}")
    (series,) = dataset.series
    settings, values = _settings(method, given), series.rows["value"]
    if (missing := np.isnan(values)).any():
        row = int(np.argwhere(missing)[0][0])
        raise CommandError(f"--method {method} needs every value, and index {row} lacks one")
    x = values - values[0]
    x -= x.mean(axis=0)
    scale = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
    # Scale one channel by its mean absolute first difference, which a level shift barely affects.
    if x.ndim == 1 and len(x) > 1:
        scale = np.maximum(np.abs(np.diff(x)).mean(), 1e-3 * scale)
    x /= np.maximum(scale, 1e-150)
    if method == "dnml":
        _check_dnml_input(x, series.columns)
        sequence, nats = _select_dimensions(x, min(settings.max_latent_dimension, x.shape[1] // 2))
    else:
        sequence, nats = _select_orders(x, method, settings.max_order + 1)
    coded = len(x) - (method == "dnml")  # DNML conditions on the first row, and does not code it
    outcome = Outcome(
        method=method,
        count=len(x),
        order=1 if method == "dnml" else sequence[-1],
        latent_dimension=sequence[-1] if method == "dnml" else None,
        code_length_bits=(nats + coded * np.log(np.maximum(scale, 1e-150)).sum()) / math.log(2),
        segments=[
            Segment(start_index=a, length=b - a, value=sequence[a]) for a, b in _runs(sequence)
        ],
        sequence=sequence.tolist(),
    )
    _show(source, dataset, outcome, as_json, plot)


def _settings(method: str, given: dict[str, Any]) -> Settings:
    """Validate the settings, and refuse any that this method does not use."""
    used = "max_latent_dimension" if method == "dnml" else "max_order"
    unused = [name for name, value in given.items() if value is not None and name != used]
    with settings_as_options():
        if unused:
            raise InvalidInputError(unused[0], f"is for the live detector, not --method {method}")
        return parse_settings(given)


def _select_orders(x: Floats, method: str, orders: int) -> tuple[Integers, float]:
    """Return the autoregressive order at each index, and the total code length in nats."""
    if x.ndim > 1:
        raise CommandError(f"--method {method} reads one column; choose it with --column")
    most, power = ROW_LIMITS[method]
    if len(x) > (limit := int(most * min(9 / orders, 1) ** power)):
        raise CommandError(
            f"--method {method} takes at most {limit:,} observations with --max-order "
            f"{orders - 1}, and there are {len(x):,}. The live detector has no limit."
        )
    if method == "switching":
        return exact.switching_dms(exact.whole_past_code_lengths(x, orders, 1 + x.var()))
    restarted = exact.restarted_code_lengths(x, orders, 1 + x.var())
    if method == "resetting":
        return exact.resetting_dms(restarted)
    return exact.switching_dms(exact.fixed_share_code_lengths(restarted, 1 / (len(x) + 1)))


def _check_dnml_input(x: Floats, names: list[str]) -> None:
    """Refuse a table of the wrong size, or with a constant or collinear column in any window."""
    if (
        not 2 <= len(names) <= MAX_DNML_CHANNELS
        or not 2 * HALF_WINDOW_ROWS < len(x) <= MAX_DNML_ROWS
    ):
        raise CommandError(
            f"--method dnml takes 2 to {MAX_DNML_CHANNELS} columns and "
            f"{2 * HALF_WINDOW_ROWS + 1} to {MAX_DNML_ROWS:,} rows, "
            f"and there are {len(names)} and {len(x):,}"
        )
    for start in range(0, len(x) - HALF_WINDOW_ROWS, STRIDE_ROWS):
        # Each row holds an observation and the one after it.
        window = np.hstack([x[start:][:HALF_WINDOW_ROWS], x[start + 1 :][:HALF_WINDOW_ROWS]])
        window -= window.mean(axis=0)
        residual_norms = np.abs(np.diagonal(np.linalg.qr(window, mode="r")))
        if (degenerate := residual_norms <= 1e-6 * np.linalg.norm(window, axis=0) + 1e-12).any():
            raise CommandError(
                f"--method dnml needs noise in every column, but from index {start}, "
                f"{names[degenerate.argmax() % len(names)]!r} is constant or made of others"
            )


def _select_dimensions(x: Floats, most: int) -> tuple[Integers, float]:
    """Return the latent dimension at each index, and the segments' summed DNML code in nats."""
    statistics = exact.change_statistics(x, most, HALF_WINDOW_ROWS, stride=STRIDE_ROWS)
    series = exact.dimension_series(*statistics, len(x))
    fits = (exact.learn(x[max(a - 1, 0) : b], series[a])[-1] for a, b in _runs(series))
    return series, sum(map(exact.dnml, fits))


def _runs(sequence: Integers) -> list[tuple[int, int]]:
    """Return the start and stop index of each run of equal values."""
    return list(pairwise([0, *(np.flatnonzero(np.diff(sequence)) + 1).tolist(), len(sequence)]))


def _show(
    source: str, dataset: Dataset, outcome: Outcome, as_json: bool, plot: Path | None
) -> None:
    (series,) = dataset.series
    what = "order" if outcome.latent_dimension is None else "latent dimension"
    title = (
        f"{source}: {counted(outcome.count, 'observation')} by {outcome.method}, "
        f"{counted(len(outcome.segments), 'segment')}, {outcome.code_length_bits:,.1f} bits"
    )
    if plot:
        from henka.offline.drawing import draw_sequence  # noqa: PLC0415

        save_figure(draw_sequence(series, outcome.sequence, what, dataset.axis, title), plot)
    if as_json:
        print(outcome.model_dump_json())
        return
    print(title)
    rows = []
    for segment in outcome.segments:
        time = to_datetime(series.rows["time"][segment.start_index])
        figures = map(str, (segment.start_index, segment.length, segment.value))
        rows.append([*figures, format_time(time) if time else ""])
    print_table(("start", "length", what), ("time" * bool(rows[0][-1]),), rows)
