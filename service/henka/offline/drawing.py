"""Draws series and their alarms."""

import io
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from henka.detection.trace import Trace
from henka.schema.alarms import Alarm, by_severity
from henka.schema.durations import counted
from henka.schema.model import Latent, Model
from henka.schema.observations import is_timed
from henka.tables.row_names import shown_name
from henka.tables.table import Series

SERIES_COLOUR, ALARM_COLOUR, SHADE_COLOUR = "#23558c", "#c8372d", "#eef1f5"
INFO_COLOUR = "#7c8594"
MAX_LABELLED_ALARMS = 24
MAX_TICKS = 32
MAX_PANELS, QUIET_PANELS = 24, 6
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a column's name must not start a formula
    "date.converter": "concise",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "agg.path.chunksize": 10_000,
}


class Drawing(Figure):
    """A figure that shows itself in a notebook. A plain one does so only once pyplot has drawn."""

    def _repr_png_(self) -> bytes:
        return as_png(self)


def draw_one(
    series: Series,
    alarms: Sequence[Alarm],
    source: str,
    axis: str | None = None,
    trace: Trace | None = None,
    model: Model | None = None,
) -> Figure:
    """Draw a series with its alarms and, given a trace, its latent dimension and model."""
    height = 11 if trace else 4.5 if len(series.columns) == 1 else 7
    with rc_context(_STYLE):
        figure = Drawing(figsize=(12, height), dpi=120, layout="constrained")
        if trace:
            panels = figure.subplot_mosaic("xxx;kkk;BBC", height_ratios=(5, 1, 4))
            axes, lowest = panels["x"], panels["k"]
            x = _draw_series(axes, series)
            _draw_dimension(
                lowest, axes, x, list(zip(trace.indices, trace.latent_dimension, strict=True))
            )
            _draw_heat_maps(panels["B"], panels["C"], model.latent if model else None)
        else:
            axes = lowest = figure.subplots()
            x = _draw_series(axes, series)
        _mark_alarms(axes, x, alarms)
        _label_alarms(axes, x, alarms)
        _name_axes(axes, lowest, series, axis)
        _title(figure, source, counted(len(alarms), "alarm"))
    return figure


def draw_many(series: Sequence[Series], alarms: Sequence[Alarm], source: str) -> Figure:
    """Draw a panel for each series that changed, the most severe first. If none did, draw a few."""
    changed: dict[str | None, list[Alarm]] = defaultdict(list)
    for alarm in by_severity(alarms):
        changed[alarm.stream].append(alarm)
    named: dict[str | None, Series] = {each.name: each for each in series}
    shown = [named[name] for name in changed][:MAX_PANELS] or list(series[:QUIET_PANELS])
    across = 1 if len(shown) <= 3 else 2 if len(shown) <= 12 else 3
    down = -(-len(shown) // across)
    with rc_context(_STYLE | {"font.size": 8}):
        figure = Drawing(figsize=(12, 0.6 + 1.9 * down), dpi=120, layout="constrained")
        for place, each in enumerate(shown, 1):
            axes, own = figure.add_subplot(down, across, place), changed.get(each.name, [])
            x = _draw_series(axes, each, ticks=12 // across)
            _mark_alarms(axes, x, sorted(own, key=lambda alarm: alarm.onset_index))
            what = (
                textwrap.shorten(own[0].summary.partition("; too")[0], 170 // across) if own else ""
            )
            axes.set_title(f"{shown_name(each.name)}\n{what}", loc="left", fontsize=8)
        rest = f"; the {len(shown)} most severe" * (len(changed) > len(shown))
        _title(figure, source, f"{len(changed):,} of {len(series):,} series changed{rest}")
    return figure


def draw_sequence(
    series: Series, sequence: list[int], what: str, axis: str | None, title: str
) -> Figure:
    """Draw a series, and below it the order or latent dimension at each index."""
    with rc_context(_STYLE):
        figure = Drawing(
            figsize=(12, 8 if series.columns[1:] else 5.5), dpi=120, layout="constrained"
        )
        axes, lower = figure.subplots(2, height_ratios=(3, 1))
        _draw_dimension(lower, axes, _draw_series(axes, series), list(enumerate(sequence)))
        _name_axes(axes, lower, series, axis)
        lower.set(ylabel=what.replace(" ", "\n"))
        _title(figure, "", title)
    return figure


def save(figure: Figure, target: Path | io.BytesIO) -> None:
    """Write a figure. Its ticks are made only now, and a name may have letters that no font has."""
    with rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure.savefig(target)


def as_png(figure: Figure) -> bytes:
    save(figure, out := io.BytesIO())
    return out.getvalue()


def _title(figure: Figure, source: str, text: str) -> None:
    """Head a figure, with one legend for the marks of all its panels."""
    figure.suptitle(f"{source}: {text}" if source else text, x=0.01, ha="left", fontsize=12)
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    if marks := {label: handle for each in pairs for handle, label in each}:
        figure.legend(marks.values(), marks, loc="outside upper right", ncols=6, frameon=False)


def _name_axes(axes: Axes, lowest: Axes, series: Series, axis: str | None) -> None:
    lowest.set(xlabel=axis if is_timed(series.rows) or series.row_names else "index")
    if len(series.columns) == 1:
        axes.set(ylabel=series.columns[0])


def _draw_series(axes: Axes, series: Series, ticks: int = 10) -> Any:
    """Draw a series along its names, its times or its indices, and return the rows' places."""
    rows, names = series.rows, series.row_names
    x = (
        rows["time"].astype("datetime64[us]")
        if is_timed(rows) and not names
        else np.arange(len(rows))
    )
    if len(series.columns) == 1:
        _draw_line(axes, x, rows["value"])
    else:
        _draw_channels(axes, x, rows["value"], series.columns)
    if names:
        shown = [shown_name(name)[:12] for name in names]
        axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=True))
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda i, _: shown[int(i)] if 0 <= i < len(x) else "")
        )
    axes.margins(x=0.01)
    return x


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


def _label_alarms(axes: Axes, x: Any, alarms: Sequence[Alarm]) -> None:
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
