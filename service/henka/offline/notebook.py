"""Presents alarms as a DataFrame, and as HTML for a notebook."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

from henka.schema.alarms import Alarm, Regime, by_severity
from henka.schema.durations import counted
from henka.schema.incidents import Incident
from henka.tables.table import Series

MAX_ROWS = 20
_FIRST = ("stream", "onset", "detected", "severity", "kind", "direction", "size", "summary")


def alarm_frame(alarms: Sequence[Alarm], series: Mapping[str | None, Series], index: Any) -> Any:
    """Make a row for each alarm, and a column for each of its figures and labels.

    The caller's `index`, if there is one, gives `onset`, `detected` and the table's own index.
    """
    fields = [e for e in Alarm.model_fields if e not in ("labels", "channels", "before", "after")]
    columns = {name: [getattr(each, name) for each in alarms] for name in fields}
    columns["channel"] = [each.channels[0].name if each.channels else None for each in alarms]
    for side in "before", "after":
        for name in Regime.model_fields:
            columns[f"{side}_{name}"] = [getattr(getattr(each, side), name) for each in alarms]
    for name in dict.fromkeys(name for each in alarms for name in each.labels):
        is_taken = name in columns or name in _FIRST
        columns[f"label_{name}" if is_taken else name] = [each.labels.get(name) for each in alarms]
    owners = [series.get(each.stream) or series.get(None) for each in alarms]
    onsets, detections = (list(map(_position, owners, columns[f"{e}_index"])) for e in _FIRST[1:3])
    for name, rows in ("onset", onsets), ("detected", detections):
        columns[name] = rows if index is None else index[rows].to_flat_index()
    frame = pd.DataFrame(columns)[[*_FIRST, *(name for name in columns if name not in _FIRST)]]
    return frame if index is None else frame.set_axis(index[onsets])


def _position(series: Series | None, row: int) -> int:
    """Find where one of a series' rows stood in the caller's table."""
    return row if series is None or series.positions is None else int(series.positions[row])


def as_html(alarms: Sequence[Alarm], incidents: Sequence[Incident], png: bytes | None) -> str:
    """Write the incidents, the drawing, and the most severe alarms."""
    titles = [[each.severity, each.title] for each in incidents]
    lines = [[each.severity, each.stream or "", each.summary] for each in by_severity(alarms)]
    source = f"data:image/png;base64,{b64encode(png or b'').decode()}"
    picture = f'<img alt="The series and its alarms" style="max-width: 100%" src="{source}">'
    parts = _table("incident", titles) * bool(titles), picture * bool(png), _table("alarm", lines)
    # The classes keep a notebook from reading $…$ in a name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(noun: str, rows: list[list[str]]) -> str:
    body = "".join(
        "<tr>" + "".join(f'<td style="text-align: left">{escape(c)}</td>' for c in row) + "</tr>"
        for row in rows[:MAX_ROWS]
    )
    shown = f", of which {MAX_ROWS} are shown" * (len(rows) > MAX_ROWS)
    return f"<p><b>{counted(len(rows), noun)}</b>{shown}</p><table>{body}</table>"
