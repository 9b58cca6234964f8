"""Plots a series and its alarms."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from henka.cli.errors import CommandError
from henka.files.series import Series
from henka.schema.alarms import Alarm
from henka.schema.durations import counted
from henka.schema.model import Latent
from henka.schema.observations import is_timed

SERIES_COLOUR, ALARM_COLOUR, SHADE_COLOUR = "#23558c", "#c8372d", "#eef1f5"
INFO_COLOUR = "#7c8594"
MAX_LABELLED_ALARMS = 24
MAX_TICKS = 32
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a column's name must not start a formula
    "date.converter": "concise",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "agg.path.chunksize": 10_000,
}


def draw(
    series: Series,
    alarms: Sequence[Alarm],
    dimensions: Sequence[tuple[int, int | None]],
    latent: Latent | None,
    path: Path,
) -> None:
    """Plot a series with its alarms and, for several channels, its latent model.

    `dimensions` holds pairs of an index and the latent dimension at that index.
    """
    rows, names, x = series.rows, series.columns, _x_values(series)
    with rc_context(_STYLE):
        figure = Figure(figsize=(12, 4.5 if len(names) == 1 else 11), dpi=120, layout="constrained")
        if len(names) == 1:
            axes = lowest = figure.subplots()
            _draw_line(axes, x, rows["value"])
            axes.set(ylabel=names[0])
        else:
            panels = figure.subplot_mosaic("xxx;kkk;BBC", height_ratios=(5, 1, 4))
            axes, lowest = panels["x"], panels["k"]
            _draw_channels(axes, x, rows["value"], names)
            _draw_dimension(lowest, axes, x, dimensions)
            _draw_heat_maps(panels["B"], panels["C"], latent)
        _mark_alarms(axes, x, alarms)
        lowest.set(xlabel=series.axis if is_timed(rows) else "index")
        axes.margins(x=0.01)
        figure.suptitle(f"{series.source}: {counted(len(alarms), 'alarm')}", x=0.01, ha="left")
        if alarms:
            figure.legend(loc="outside upper right", ncols=6, frameon=False)
        _save(figure, path)


def draw_sequence(series: Series, sequence: list[int], what: str, title: str, path: Path) -> None:
    """Plot a series, and below it the order or latent dimension at each index."""
    rows, names, x = series.rows, series.columns, _x_values(series)
    with rc_context(_STYLE):
        figure = Figure(figsize=(12, 5.5 if len(names) == 1 else 8), dpi=120, layout="constrained")
        axes, lower = figure.subplots(2, height_ratios=(3, 1))
        if len(names) == 1:
            _draw_line(axes, x, rows["value"])
            axes.set(ylabel=names[0])
        else:
            _draw_channels(axes, x, rows["value"], names)
        _draw_dimension(lower, axes, x, list(enumerate(sequence)))
        lower.set(xlabel=series.axis if is_timed(rows) else "index", ylabel=what.replace(" ", "\n"))
        figure.suptitle(title, x=0.01, ha="left")
        _save(figure, path)


def _x_values(series: Series) -> Any:
    rows = series.rows
    return rows["time"].astype("datetime64[us]") if is_timed(rows) else np.arange(len(rows))


def _save(figure: Figure, path: Path) -> None:
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        raise CommandError(f"cannot write the plot: {error}") from None


def _draw_line(axes: Axes, x: Any, values: Any) -> None:
    present = ~np.isnan(values)
    axes.plot(x[present], values[present], color=SERIES_COLOUR, linewidth=0.7)


def _draw_channels(axes: Axes, x: Any, values: Any, names: Sequence[str]) -> None:
    """Draw the channels one above another, each scaled to its own band."""
    for j, column in enumerate(values.T):
        if not np.isnan(column).all():
            low, high = np.nanmin(column), np.nanmax(column)
            _draw_line(axes, x, (column - (low + high) / 2) / ((high - low) or 1) * 0.9 - j)
    axes.set_yticks(*_ticks(names, -1), fontsize=7)


def _draw_dimension(
    axes: Axes, above: Axes, x: Any, dimensions: Sequence[tuple[int, int | None]]
) -> None:
    indices, values = np.array(dimensions, float).T
    axes.sharex(above)
    above.tick_params(labelbottom=False)
    axes.step(x[indices.astype(int)], values, where="post", color=SERIES_COLOUR)
    highest = int(np.nan_to_num(values).max())
    axes.set(ylabel="latent\ndimension", yticks=range(highest + 1), ylim=(-0.3, highest + 0.3))


def _draw_heat_maps(graph: Axes, loadings: Axes, latent: Latent | None) -> None:
    graph.set_title("B: each column's effect on the next row", fontsize=9)
    loadings.set_title("C: loadings on the factors", fontsize=9)
    for axes, matrix in ((graph, latent and latent.B), (loadings, latent and latent.C)):
        if not (latent and matrix and matrix[0]):
            axes.set(xticks=[], yticks=[], frame_on=False)
            axes.text(0.5, 0.5, "none" if latent else "not fitted yet", ha="center")
            continue
        image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        axes.set_yticks(*_ticks(latent.channels), fontsize=7)
        if axes is graph:
            axes.set_xticks(*_ticks(latent.channels), fontsize=7, rotation=90)
            axes.figure.colorbar(image, ax=axes)
        else:
            axes.set_xticks(*_ticks([str(k + 1) for k in range(len(matrix[0]))]))


def _ticks(names: Sequence[str], direction: int = 1) -> tuple[list[int], list[str]]:
    """Return tick positions and labels, thinned to at most `MAX_TICKS`."""
    shown = range(0, len(names), -(-len(names) // MAX_TICKS))
    return [direction * j for j in shown], [names[j][:24] for j in shown]


def _mark_alarms(axes: Axes, x: Any, alarms: Sequence[Alarm]) -> None:
    """Shade every other regime, and mark each alarm. A spike starts no regime. Info is grey."""
    onsets = [alarm.onset_index for alarm in alarms if alarm.kind != "spike"]
    for start, stop in zip(onsets[::2], [*onsets[1::2], len(x) - 1], strict=False):
        axes.axvspan(x[start], x[stop], color=SHADE_COLOUR, zorder=0)
    for colour, remark in (ALARM_COLOUR, ""), (INFO_COLOUR, " (info)"):
        alike = [alarm for alarm in alarms if _colour_of(alarm) == colour]
        _draw_marks(axes, x, alike, colour, remark)
    for i, alarm in enumerate(alarms if len(alarms) <= MAX_LABELLED_ALARMS else ()):
        axes.annotate(
            f"{alarm.kind.removeprefix('latent_')} {alarm.direction or ''}".strip(),
            (x[alarm.onset_index], 1),
            (0, 5 + 11 * (i % 3)),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            color=_colour_of(alarm),
            fontsize=8,
            fontweight="bold" if alarm.severity == "critical" else "normal",
            ha="center",
        )


def _draw_marks(axes: Axes, x: Any, alarms: Sequence[Alarm], colour: str, remark: str) -> None:
    """Draw lines at each change's onset and detection, and a triangle above each spike.

    A line would hide a spike's values. `remark` ends each entry of the legend.
    """
    style: Any = {"transform": axes.get_xaxis_transform(), "color": colour}
    if changes := [alarm for alarm in alarms if alarm.kind != "spike"]:
        onsets = x[[alarm.onset_index for alarm in changes]]
        detections = x[[alarm.detected_index for alarm in changes]]
        axes.vlines(onsets, 0, 1, label=f"onset{remark}", linewidth=1.2, **style)
        axes.vlines(detections, 0, 1, ls=":", label=f"detected{remark}", linewidth=0.8, **style)
    if spikes := [alarm.onset_index for alarm in alarms if alarm.kind == "spike"]:
        axes.plot(x[spikes], [1] * len(spikes), "v", label=f"spike{remark}", clip_on=False, **style)


def _colour_of(alarm: Alarm) -> str:
    return INFO_COLOUR if alarm.severity == "info" else ALARM_COLOUR
