"""A picture of a series and its alarms."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from henka.cli.errors import CommandError
from henka.cli.output import counted
from henka.cli.series import Series
from henka.streams.alarms import Alarm
from henka.streams.observations import is_timed

SERIES, ALARM, SHADE = "#23558c", "#c8372d", "#eef1f5"
MOST_LABELS = 24
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a column's name is a dollar
    "date.converter": "concise",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "agg.path.chunksize": 10_000,
}


def draw(series: Series, alarms: Sequence[Alarm], path: Path) -> None:
    rows = series.rows
    x = rows["time"].astype("datetime64[us]") if is_timed(rows) else np.arange(len(rows))
    with rc_context(_STYLE):
        figure = Figure(figsize=(12, 4.5), dpi=120, layout="constrained")
        axes = figure.subplots()
        present = ~np.isnan(rows["value"])
        axes.plot(x[present], rows["value"][present], color=SERIES, linewidth=0.7)
        _mark(axes, x, alarms)
        axes.set(xlabel=series.axis if is_timed(rows) else "index", ylabel=series.column)
        axes.margins(x=0.01)
        figure.suptitle(f"{series.source}: {counted(len(alarms), 'alarm')}", x=0.01, ha="left")
        if alarms:
            figure.legend(loc="outside upper right", ncols=2, frameon=False)
        try:
            figure.savefig(path)
        except (OSError, ValueError) as error:
            raise CommandError(f"cannot write the plot: {error}") from None


def _mark(axes: Axes, x: Any, alarms: Sequence[Alarm]) -> None:
    """Shade every other regime, and draw each alarm's onset and detection."""
    full_height: Any = {
        "ymin": 0,
        "ymax": 1,
        "transform": axes.get_xaxis_transform(),
        "color": ALARM,
    }
    onsets = [alarm.onset_index for alarm in alarms]
    detections = [alarm.detected_index for alarm in alarms]
    axes.vlines(x[onsets], label="onset", linewidth=1.2, **full_height)
    axes.vlines(x[detections], label="detected", linewidth=0.8, linestyle=":", **full_height)
    for start, stop in zip(onsets[::2], [*onsets[1::2], len(x) - 1], strict=False):
        axes.axvspan(x[start], x[stop], color=SHADE, zorder=0)
    for i, alarm in enumerate(alarms if len(alarms) <= MOST_LABELS else ()):
        axes.annotate(
            f"{alarm.kind} {alarm.direction or ''}".strip(),
            (x[alarm.onset_index], 1),
            (0, 3 + 11 * (i % 3)),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            color=ALARM,
            fontsize=8,
            ha="center",
        )
